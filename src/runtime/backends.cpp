#include "runtime/backends.h"

#include <algorithm>

#include "cpu/algorithm.h"
#include "cpu/backend.h"
#include "reference/backend.h"
#include "support/fail.h"

namespace graphopt::runtime {

std::unique_ptr<target::Backend> make_backend(const SessionOptions& options) {
  const std::string& name = options.backend;
  const std::string kind = name.substr(0, name.find(':'));
  if (kind == "cuda" || kind == "opencl") {
    fail(ErrorCode::BackendUnavailable,
         R"(this build of graphopt has no {} backend; it has "cpu" and "reference")", kind);
  }
  if (name != "cpu" && name != "reference") {
    fail(ErrorCode::InvalidArgument, R"(unknown backend {}; there are "cpu" and "reference")", quote(name));
  }
  if (options.precision != Precision::Float32) {
    fail(ErrorCode::Unsupported, "the {} backend offers float32 precision only", name);
  }
  return name == "cpu" ? cpu::make_backend(options) : reference::make_backend();
}

}  // namespace graphopt::runtime

std::vector<std::string> graphopt::available_algorithms() {
  std::vector<std::string> names;
  for (const cpu::Algorithm* algorithm : cpu::algorithms()) {
    if (std::ranges::count(names, algorithm->name) == 0) names.emplace_back(algorithm->name);
  }
  return names;
}
