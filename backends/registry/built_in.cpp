#include "registry/built_in.h"

#include "base/fail.h"
#include "cpu/backend.h"
#include "cpu/select/processor.h"
#include "custom/backend.h"
#include "gpu/common/backend.h"
#include "reference/backend.h"

#ifdef GRAPHOPT_HAS_CUDA
#include "gpu/cuda/driver.h"
#endif
#ifdef GRAPHOPT_HAS_OPENCL
#include "gpu/opencl/driver.h"
#endif

// The one file that knows which backends there are, and which of them serve the others as their host.

namespace graphopt::registry {
namespace {

constexpr gpu::Api kCuda{
    .name = "cuda",
#ifdef GRAPHOPT_HAS_CUDA
    .open = cuda::open_driver,
#endif
    .build_needs = "the headers of CUDA 13 and cuDNN 9",
    .has_tf32 = true,
};

constexpr gpu::Api kOpenCl{
    .name = "opencl",
#ifdef GRAPHOPT_HAS_OPENCL
    .open = opencl::open_driver,
#endif
    .build_needs = "OpenCL's headers",
};

void check_host_precision(const SessionOptions& options) {
  if (options.precision != Precision::Float32 && options.precision != Precision::BFloat16)
    fail(ErrorCode::Unsupported, "the {} backend offers float32 and bfloat16 precision only",
         options.backend);
}

std::unique_ptr<target::Backend> make_cpu(const SessionOptions& options) {
  check_host_precision(options);
  if (options.precision == Precision::BFloat16 && !cpu::has_bfloat16()) {
    fail(
        ErrorCode::Unsupported,
        "this processor has no bfloat16 instructions (AVX512-BF16 or AMX), so that precision would be slower "
        "than float32; the reference backend shows its effect on a model");
  }
  return cpu::make_backend(options);
}

std::unique_ptr<target::Backend> make_reference(const SessionOptions& options) {
  check_host_precision(options);
  return reference::make_backend(cpu::describe_processor);
}

Entry gpu_backend(const gpu::Api& api) {
  const auto make = [&api](const SessionOptions& options) {
    std::unique_ptr<gpu::Driver> driver = gpu::open_driver(api, options);
    return gpu::make_backend(std::move(driver), cpu::make_backend(options), options);
  };
  return {{std::string(api.name), Entry::Suffix::DeviceNumber}, make, api.open != nullptr};
}

}  // namespace

std::list<Entry> built_in_backends() {
  return {{{"cpu"}, make_cpu}, {{"reference"}, make_reference}, gpu_backend(kCuda), gpu_backend(kOpenCl)};
}

Entry custom_backend(const std::string& name, BackendFactory factory) {
  auto make = [name, factory = std::move(factory)](const SessionOptions& options) {
    if (options.precision != Precision::Float32)
      fail(ErrorCode::Unsupported, "the {} backend offers float32 precision only", name);
    return custom::make_backend(cpu::make_backend(options), custom::Plugin(name, factory, options));
  };
  return {{name, Entry::Suffix::Any}, std::move(make)};
}

}  // namespace graphopt::registry

std::vector<std::string> graphopt::available_algorithms() { return cpu::algorithm_names(); }
