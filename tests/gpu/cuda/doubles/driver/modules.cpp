#include <dlfcn.h>

#include <bit>
#include <cstdint>
#include <deque>

#include "machine.h"

using namespace graphopt::test::doubles;

// NOLINTBEGIN(readability-identifier-naming): cuda.h declares these.
struct CUfunc_st {
  CUmodule module;
  Launcher* launch;
  int arity;
  int pointers;
};

struct CUmod_st {
  void* library;
  std::deque<CUfunc_st> functions;
};
// NOLINTEND(readability-identifier-naming)

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const Call call(__func__);
  call.require_context();
  call.require_no_capture();
  if (call.fails()) return call.status();
  const std::string binary = static_cast<const char*>(image);
  if (!binary.starts_with(kBinaryMark)) return CUDA_ERROR_INVALID_IMAGE;
  void* library = ::dlopen(binary.substr(kBinaryMark.size()).c_str(), RTLD_NOW);
  if (library == nullptr) return CUDA_ERROR_INVALID_IMAGE;
  *module = call.hand_out(new CUmod_st{library}, "module");
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  const Call call(__func__);
  call.require_context();
  call.require_no_capture();
  call.take_back(module, "module");
  return call.status();
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  const Call call(__func__);
  call.require_context();
  if (!call.require_live(module, "module")) return CUDA_ERROR_INVALID_HANDLE;
  if (call.fails()) return call.status();
  const auto find = [&](const char* suffix) {
    return ::dlsym(module->library, (name + std::string(suffix)).c_str());
  };
  if (find("_launch") == nullptr) return CUDA_ERROR_NOT_FOUND;
  module->functions.push_back({module, reinterpret_cast<Launcher*>(find("_launch")),
                               *static_cast<int*>(find("_arity")), *static_cast<int*>(find("_pointers"))});
  *function = &module->functions.back();
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned groups_x, unsigned groups_y, unsigned groups_z,
                        unsigned size_x, unsigned size_y, unsigned size_z, unsigned /*shared_bytes*/,
                        CUstream stream, void** arguments, void** /*extra*/) {
  const Call call(__func__);
  call.require_live(function->module, "module");
  call.require(groups_x > 0 && groups_x <= INT32_MAX && size_x > 0,
               "the grid must not be empty, nor too large");
  call.require(groups_y * groups_z * size_y * size_z == 1, "this double has grids of one dimension only");
  std::vector<void*> pointers;
  for (int i = 0; i < function->pointers; ++i) {
    pointers.push_back(*static_cast<void**>(arguments[i]));
    if (!call.require_device_memory(pointers.back(), 1)) return CUDA_ERROR_INVALID_VALUE;
  }
  for (int i = function->pointers; i < function->arity; ++i)
    pointers.push_back(std::bit_cast<void*>(uintptr_t{*static_cast<uint32_t*>(arguments[i])}));
  if (call.fails()) return call.status();
  enqueue(call, stream, [=, launch = function->launch] {
    if (!launch(pointers.data(), groups_x, size_x))
      machine().violations.emplace_back("a group exceeds its bound");
  });
  return CUDA_SUCCESS;
}
