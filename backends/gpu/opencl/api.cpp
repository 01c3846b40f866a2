#include "gpu/opencl/api.h"

#include "base/fail.h"
#include "gpu/common/shared_library.h"

namespace graphopt::opencl {
namespace {

Api load() {
  const gpu::SharedLibrary loader(
      "libOpenCL.so.1", "install an OpenCL loader (Debian: ocl-icd-libopencl1) and the GPU's driver");
  Api functions{};
#define GRAPHOPT_BIND(name) loader.bind(functions.name, #name);
  GRAPHOPT_OPENCL_FUNCTIONS(GRAPHOPT_BIND)
#undef GRAPHOPT_BIND
  return functions;
}

}  // namespace

const Api& api() {
  static const Api functions = load();
  return functions;
}

std::string describe_status(cl_int status) {
#define GRAPHOPT_NAMED(name) \
  {                          \
    name, #name              \
  }
  static constexpr std::pair<cl_int, std::string_view> kNames[] = {
      GRAPHOPT_NAMED(CL_DEVICE_NOT_AVAILABLE),
      GRAPHOPT_NAMED(CL_COMPILER_NOT_AVAILABLE),
      GRAPHOPT_NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
      GRAPHOPT_NAMED(CL_OUT_OF_RESOURCES),
      GRAPHOPT_NAMED(CL_OUT_OF_HOST_MEMORY),
      GRAPHOPT_NAMED(CL_BUILD_PROGRAM_FAILURE),
      GRAPHOPT_NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
      GRAPHOPT_NAMED(CL_INVALID_VALUE),
      GRAPHOPT_NAMED(CL_INVALID_CONTEXT),
      GRAPHOPT_NAMED(CL_INVALID_COMMAND_QUEUE),
      GRAPHOPT_NAMED(CL_INVALID_MEM_OBJECT),
      GRAPHOPT_NAMED(CL_INVALID_KERNEL_ARGS),
      GRAPHOPT_NAMED(CL_INVALID_WORK_GROUP_SIZE),
      GRAPHOPT_NAMED(CL_INVALID_OPERATION),
      GRAPHOPT_NAMED(CL_INVALID_BUFFER_SIZE)};
#undef GRAPHOPT_NAMED
  for (const auto& [code, name] : kNames) {
    if (code == status) return text("{} ({})", name, status);
  }
  return text("status {}", status);
}

void check(cl_int status, std::string_view action) {
  if (status == CL_SUCCESS) return;
  const bool is_memory = status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
  fail(is_memory ? ErrorCode::OutOfMemory : ErrorCode::DeviceError, "OpenCL cannot {}: {}", action,
       describe_status(status));
}

}  // namespace graphopt::opencl
