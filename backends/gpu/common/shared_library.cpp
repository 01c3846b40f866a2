#include "gpu/common/shared_library.h"

#include <dlfcn.h>

#include "base/fail.h"

namespace graphopt::gpu {

SharedLibrary::SharedLibrary(std::string name, std::string remedy)
    : name_(std::move(name)), remedy_(std::move(remedy)), handle_(::dlopen(name_.c_str(), RTLD_NOW)) {
  if (handle_ != nullptr) return;
  fail(ErrorCode::BackendUnavailable, "cannot open {} ({}); {}", name_, ::dlerror(), remedy_);
}

void* SharedLibrary::find(const char* symbol) const { return ::dlsym(handle_, symbol); }

void* SharedLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) fail(ErrorCode::BackendUnavailable, "{} lacks {}; {}", name_, symbol, remedy_);
  return address;
}

}  // namespace graphopt::gpu
