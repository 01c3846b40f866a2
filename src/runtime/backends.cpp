#include "runtime/backends.h"

#include <algorithm>
#include <atomic>
#include <charconv>

#include "base/fail.h"
#include "cpu/backend.h"
#include "gpu/common/backend.h"
#include "platform/fork.h"
#include "reference/backend.h"
#include "runtime/extension/registry.h"

#ifdef GRAPHOPT_HAS_CUDA
#include "gpu/cuda/driver.h"
#endif
#ifdef GRAPHOPT_HAS_OPENCL
#include "gpu/opencl/driver.h"
#endif

namespace graphopt::runtime {
namespace {

using OpenDriver = std::unique_ptr<gpu::Driver> (*)(int index, const SessionOptions&);

#ifdef GRAPHOPT_HAS_CUDA
constexpr OpenDriver kOpenCuda = cuda::open_driver;
#else
constexpr OpenDriver kOpenCuda = nullptr;
#endif
#ifdef GRAPHOPT_HAS_OPENCL
constexpr OpenDriver kOpenOpenCl = opencl::open_driver;
#else
constexpr OpenDriver kOpenOpenCl = nullptr;
#endif

constexpr std::string_view kHostBackends[] = {"cpu", "reference"};

struct GpuBackend {
  std::string_view name;
  OpenDriver open;  ///< Null if this build lacks it.
  std::string_view build_needs;
  bool has_tf32;
};

constexpr GpuBackend kGpuBackends[] = {{"cuda", kOpenCuda, "the headers of CUDA 13 and cuDNN 9", true},
                                       {"opencl", kOpenOpenCl, "OpenCL's headers", false}};

constexpr uint64_t kNever = UINT64_MAX;

/// The fork_depth() of the process that first opened a GPU's driver.
std::atomic<uint64_t> gpu_owner = kNever;

int device_number(const std::string& backend) {
  const size_t colon = backend.find(':');
  if (colon == std::string::npos) return 0;
  int number = -1;
  const char* end = backend.data() + backend.size();
  if (std::from_chars(backend.data() + colon + 1, end, number).ptr != end || number < 0)
    fail(ErrorCode::InvalidArgument, "the backend {} needs a device's number after its colon",
         quote(backend));
  return number;
}

std::unique_ptr<target::Backend> make_gpu_backend(const GpuBackend& gpu, const SessionOptions& options) {
  const int number = device_number(options.backend);
  if (gpu.open == nullptr) {
    fail(ErrorCode::BackendUnavailable, "this build of graphopt has no {} backend; build it with {}",
         gpu.name, gpu.build_needs);
  }
  if (options.precision == Precision::BFloat16 || (options.precision == Precision::TF32 && !gpu.has_tf32)) {
    fail(ErrorCode::Unsupported, "the {} backend offers float32{} and float16 precision only", gpu.name,
         gpu.has_tf32 ? ", tf32" : "");
  }
  if (is_gpu_left_behind()) refuse_gpu_after_fork();
  gpu_owner = fork_depth();
  std::unique_ptr<gpu::Driver> driver = guarded([&] { return text("the {} backend cannot start", gpu.name); },
                                                [&] { return gpu.open(number, options); });
  return gpu::make_backend(std::move(driver), cpu::make_backend(options), options);
}

}  // namespace

std::vector<std::string_view> built_in_backends() {
  std::vector<std::string_view> names(std::begin(kHostBackends), std::end(kHostBackends));
  for (const GpuBackend& gpu : kGpuBackends) names.push_back(gpu.name);
  return names;
}

bool is_gpu_left_behind() { return gpu_owner < fork_depth(); }

void refuse_gpu_after_fork() {
  fail(ErrorCode::BackendUnavailable,
       "a GPU's driver does not survive fork(); fork before the first GPU session, or start a new program");
}

std::unique_ptr<target::Backend> make_backend(const SessionOptions& options) {
  const std::string& name = options.backend;
  for (const GpuBackend& gpu : kGpuBackends) {
    if (name.substr(0, name.find(':')) == gpu.name) return make_gpu_backend(gpu, options);
  }
  if (auto extension = make_extension_backend(options)) return extension;
  if (std::ranges::count(kHostBackends, name) == 0) {
    fail(ErrorCode::InvalidArgument, "unknown backend {}; there are {}", quote(name),
         join(available_backends(), ", ", quote));
  }
  if (options.precision != Precision::Float32 && options.precision != Precision::BFloat16)
    fail(ErrorCode::Unsupported, "the {} backend offers float32 and bfloat16 precision only", name);
  if (options.precision == Precision::BFloat16 && name == "cpu" && !cpu::has_bfloat16()) {
    fail(
        ErrorCode::Unsupported,
        "this processor has no bfloat16 instructions (AVX512-BF16 or AMX), so that precision would be slower "
        "than float32; the reference backend shows its effect on a model");
  }
  return name == "cpu" ? cpu::make_backend(options) : reference::make_backend();
}

}  // namespace graphopt::runtime

std::vector<std::string> graphopt::available_backends() {
  std::vector<std::string> names(std::begin(runtime::kHostBackends), std::end(runtime::kHostBackends));
  for (const runtime::GpuBackend& gpu : runtime::kGpuBackends) {
    if (gpu.open != nullptr) names.emplace_back(gpu.name);
  }
  for (std::string& name : runtime::extension_backends()) names.push_back(std::move(name));
  return names;
}

std::vector<std::string> graphopt::available_algorithms() { return cpu::algorithm_names(); }
