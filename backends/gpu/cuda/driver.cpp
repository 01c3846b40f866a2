#include "gpu/cuda/driver.h"

#include <algorithm>

#include "base/fail.h"
#include "gpu/cuda/compiler.h"
#include "gpu/cuda/context.h"
#include "gpu/cuda/cublas/gemm.h"
#include "gpu/cuda/cudnn/convolution.h"
#include "gpu/cuda/memory.h"
#include "gpu/cuda/module.h"
#include "gpu/cuda/queue.h"
#include "ir/fused.h"
#include "ops/common/gemm_like.h"
#include "ops/conv/conv.h"
#include "ops/matmul/matmul.h"

namespace graphopt::cuda {
namespace {

constexpr int kFirstWithTf32 = 80;

Replay resolve(Replay requested) {
  if (requested == Replay::OutOfOrder)
    fail(ErrorCode::Unsupported, "CUDA has no out-of-order queue; ask for replay as a graph, or in order");
  return requested == Replay::Automatic ? Replay::Graph : requested;
}

void check_gpu(const Context& context, Precision precision) {
  const Gpu& gpu = context.gpu;
  const std::vector<int> known = known_architectures(context.nvrtc);
  if (std::ranges::count(known, gpu.architecture) == 0) {
    fail(ErrorCode::BackendUnavailable, "cuda:{} ({}) is an sm_{}, and NVRTC {} compiles only for sm_{}",
         gpu.index, gpu.name, gpu.architecture, context.nvrtc.version, join(known, ", sm_"));
  }
  if (precision == Precision::TF32 && gpu.architecture < kFirstWithTf32) {
    fail(ErrorCode::Unsupported, "cuda:{} ({}) is an sm_{}, and TF32 needs sm_{} or later", gpu.index,
         gpu.name, gpu.architecture, kFirstWithTf32);
  }
}

gpu::DriverInfo describe(const Context& context, Replay replay) {
  const Gpu& gpu = context.gpu;
  return {.device = {Device::Kind::Cuda, gpu.index},
          .device_name = gpu.name,
          .environment = text("{}, sm_{}, driver for CUDA {}, NVRTC {}, cuBLASLt {}, cuDNN {}", gpu.name,
                              gpu.architecture, cuda_version_text(context.driver.version),
                              context.nvrtc.version, context.cublas.version, context.cudnn.version),
          .dialect = gpu::Dialect::Cuda,
          .replay = replay};
}

/// With one channel in a group there is nothing for tensor cores to do, and the time goes to memory. The
/// generated kernel passes over it once, where cuDNN would leave most epilogues to a second pass.
bool is_depthwise(const ops::Conv& conv, const ir::Node& node) {
  return conv.group > 1 && node.input(1)->dims()[1] == 1;
}

class Driver final : public gpu::Driver {
 public:
  Driver(ContextPtr context, Precision precision, Replay replay)
      : context_(std::move(context)),
        info_(describe(*context_, replay)),
        convolutions_(std::make_shared<cudnn::Planner>(context_, precision)),
        gemms_(std::make_shared<cublas::Planner>(context_, precision)) {}

  const gpu::DriverInfo& info() const override { return info_; }

  gpu::Memory allocate(size_t bytes, gpu::Access /*access*/) const override {
    return cuda::allocate(*context_, bytes);
  }

  std::shared_ptr<std::byte> allocate_pinned(size_t bytes) const override {
    return cuda::allocate_pinned(*context_, bytes);
  }

  void check_memory(void* handle, size_t bytes) const override {
    cuda::check_memory(*context_, handle, bytes);
  }

  std::unique_ptr<gpu::Module> compile(const std::string& source) const override {
    auto module = load_module(context_, compile_cubin(context_->nvrtc, source, context_->gpu.architecture));
    if (!module) {
      fail(ErrorCode::DeviceError, "the driver refuses what NVRTC compiled ({}); a newer driver is needed",
           info_.environment);
    }
    return module;
  }

  std::unique_ptr<gpu::Module> load(std::string_view binary) const override {
    return load_module(context_, std::string(binary));
  }

  std::unique_ptr<gpu::Queue> make_queue() const override { return cuda::make_queue(context_, info_.replay); }

  bool is_per_thread(void* stream) const override { return stream == CU_STREAM_PER_THREAD; }

  bool has_integer_convolutions() const override { return true; }

  std::vector<gpu::Candidate> library_candidates(const ir::Node& node) const override {
    const ir::Op& op = ir::main_op(node.op());
    if (op.is<ops::MatMul, ops::Gemm>()) return cublas::gemm_candidates(node, gemms_);
    if (const auto* conv = ops::as_conv(op); conv != nullptr && !is_depthwise(*conv, node))
      return cudnn::convolution_candidates(node, *convolutions_);
    return {};
  }

 private:
  ContextPtr context_;
  gpu::DriverInfo info_;
  std::shared_ptr<cudnn::Planner> convolutions_;
  std::shared_ptr<const cublas::Planner> gemms_;
};

}  // namespace

std::unique_ptr<gpu::Driver> open_driver(int index, const SessionOptions& options) {
  return open_driver(index, options, {});
}

std::unique_ptr<gpu::Driver> open_driver(int index, const SessionOptions& options,
                                         const LibraryNames& names) {
  const Replay replay = resolve(options.replay);
  auto context = std::make_shared<const Context>(index, names);
  check_gpu(*context, options.precision);
  return std::make_unique<Driver>(std::move(context), options.precision, replay);
}

}  // namespace graphopt::cuda
