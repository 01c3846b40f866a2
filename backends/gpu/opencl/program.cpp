#include "gpu/opencl/program.h"

#include <algorithm>

#include "base/fail.h"

namespace graphopt::opencl {
namespace {

using SharedProgram = std::shared_ptr<std::remove_pointer_t<cl_program>>;

/// A cl_kernel holds its arguments, so each Dispatch makes its own from this.
struct ProgramKernel final : gpu::DeviceKernel {
  ProgramKernel(SharedProgram in, std::string called, const gpu::Grid& over,
                std::span<const uint32_t> extents)
      : program(std::move(in)), name(std::move(called)), grid(over), sizes(extents.begin(), extents.end()) {}

  SharedProgram program;
  std::string name;
  gpu::Grid grid;
  std::vector<uint32_t> sizes;
};

class Program final : public gpu::Module {
 public:
  Program(OwnedProgram program, cl_device_id device) : program_(std::move(program)), device_(device) {}

  gpu::DeviceKernelPtr kernel(const std::string& name, const gpu::Grid& grid,
                              std::span<const uint32_t> sizes) const override {
    return std::make_shared<ProgramKernel>(program_, name, grid, sizes);
  }

  bool fits(const std::string& name, const gpu::Grid& grid) const override {
    const auto kernel =
        create<OwnedKernel>("create a kernel", api().clCreateKernel, program_.get(), name.c_str());
    const auto ask = api().clGetKernelWorkGroupInfo;
    const auto [x, y, z] = grid.group_size;
    return x * y * z <= query<size_t>(ask, kernel.get(), device_, CL_KERNEL_WORK_GROUP_SIZE) &&
           query<cl_ulong>(ask, kernel.get(), device_, CL_KERNEL_LOCAL_MEM_SIZE) <=
               query<cl_ulong>(api().clGetDeviceInfo, device_, CL_DEVICE_LOCAL_MEM_SIZE);
  }

  // The queries answer for each of the program's devices, which in a caller's context may be several.
  std::string binary() const override {
    const auto devices = query_list<cl_device_id>(api().clGetProgramInfo, program_.get(), CL_PROGRAM_DEVICES);
    const auto sizes = query_list<size_t>(api().clGetProgramInfo, program_.get(), CL_PROGRAM_BINARY_SIZES);
    const size_t ours = std::ranges::find(devices, device_) - devices.begin();
    // Not all drivers pass over a null pointer, so each binary gets memory.
    std::vector<std::string> binaries(sizes.size());
    std::vector<char*> pointers;
    pointers.reserve(sizes.size());
    for (size_t i = 0; i < sizes.size(); ++i) pointers.push_back(binaries[i].assign(sizes[i], '\0').data());
    check(api().clGetProgramInfo(program_.get(), CL_PROGRAM_BINARIES, pointers.size() * sizeof(char*),
                                 static_cast<void*>(pointers.data()), nullptr),
          "hand out a program's binary");
    return ours < binaries.size() ? std::move(binaries[ours]) : std::string();
  }

 private:
  SharedProgram program_;
  cl_device_id device_;
};

/// Some drivers print warnings where nobody asked for them.
cl_int build(const Context& context, cl_program program) {
  const bool can_round = (context.float_features & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  const std::string options = text(
      "-cl-std=CL1.2 -w {}", can_round ? "-cl-fp32-correctly-rounded-divide-sqrt" : "-D DIVIDES_ROUGHLY");
  return api().clBuildProgram(program, 1, &context.device, options.c_str(), nullptr, nullptr);
}

}  // namespace

std::unique_ptr<gpu::Module> compile_program(const Context& context, const std::string& source) {
  const char* characters = source.c_str();
  auto program = create<OwnedProgram>("create a program", api().clCreateProgramWithSource,
                                      context.handle.get(), 1, &characters, nullptr);
  const cl_int status = build(context, program.get());
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    constexpr size_t kLongestLog = 2000;
    const std::string log =
        query_text(api().clGetProgramBuildInfo, program.get(), context.device, CL_PROGRAM_BUILD_LOG);
    fail(ErrorCode::DeviceError, "the compiler of {} refuses the generated kernels: {}", context.device_name,
         log.substr(0, kLongestLog));
  }
  check(status, "build a program");
  return std::make_unique<Program>(std::move(program), context.device);
}

std::unique_ptr<gpu::Module> load_program(const Context& context, std::string_view binary) {
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  cl_int status = CL_SUCCESS;
  OwnedProgram program(api().clCreateProgramWithBinary(context.handle.get(), 1, &context.device, &size,
                                                       &bytes, nullptr, &status));
  if (status != CL_SUCCESS || build(context, program.get()) != CL_SUCCESS) return nullptr;
  return std::make_unique<Program>(std::move(program), context.device);
}

Dispatch::Dispatch(const gpu::Command& command) : after(command.after) {
  const auto& compiled = dynamic_cast<const ProgramKernel&>(*command.kernel);
  kernel = create<OwnedKernel>("create a kernel", api().clCreateKernel, compiled.program.get(),
                               compiled.name.c_str());
  local_size = compiled.grid.group_size;
  std::ranges::transform(compiled.grid.groups, local_size, global_size.begin(), std::multiplies{});
  cl_uint index = 0;
  for (const gpu::Argument& argument : command.arguments) {
    const cl_ulong offset = argument.region.offset;
    check(api().clSetKernelArg(kernel.get(), index++, sizeof(void*),
                               static_cast<const void*>(&argument.region.handle)),
          "set a kernel's buffer");
    check(api().clSetKernelArg(kernel.get(), index++, sizeof offset, &offset), "set a kernel's offset");
  }
  for (const cl_uint size : compiled.sizes)
    check(api().clSetKernelArg(kernel.get(), index++, sizeof size, &size), "set a kernel's size");
}

}  // namespace graphopt::opencl
