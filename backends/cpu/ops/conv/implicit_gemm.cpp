#include "cpu/ops/conv/implicit_gemm.h"

#include <algorithm>

#include "cpu/microkernels/f32/gemm.h"
#include "cpu/ops/common/finite_guard.h"
#include "cpu/ops/conv/conv_kernel.h"
#include "cpu/ops/conv/implicit_gemm_band.h"
#include "cpu/ops/conv/naive.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

// Convolution and GEMM with constant weights as an implicit GEMM (im2col): its cost and its tasks. Options
// and reports call this algorithm "lowering".

namespace graphopt::cpu {
namespace {

/// A task is one band of one image times one panel.
struct Bands : ImplicitGemmShape {
  Bands(const Convolution& convolution, const KernelContext& context)
      : ImplicitGemmShape(convolution, context.block_scale) {
    auto& [input, output, down, across] = sliding;
    if (sliding.taps() == 1 && down.stride == 1 && across.stride == 1 && !is_padded()) {
      // A pointwise convolution reads no neighbours, so a band may end at any pixel.
      input.height = output.height = input.pixels();
      input.width = output.width = 1;
    }
    constexpr double kFewestPixels = 64;
    const double fitting =
        product_of(slice_floats) / product_of(down.stride, input.width, input.stored_channels());
    const double rows =
        std::max({fitting, context.block_scale * kFewestPixels / product_of(output.width), 1.0});
    count = divide_up(output.height, static_cast<size_t>(rows));

    // Each band reads all weights. So if those are larger than the image, threads split the panels instead.
    const size_t threads = context.workers.threads();
    if (output.count == 1 && (weight_floats() < input.image_floats() || panels.size() < 2 * threads))
      count = std::min(round_up(count, threads), output.height);
    height = divide_up(output.height, count);
  }

  size_t tasks() const { return sliding.output.count * count * panels.size(); }

  Work work() const {
    const size_t all = sliding.output.count * count;
    Work work{.dram_bytes = product_of(weight_floats(), sizeof(float))};
    for (const Panel& panel : panels)
      work.fma_cycles +=
          product_of(all) * gemm_fma_cycles(height * sliding.output.width, panel.vectors, depth_of(panel));
    if (is_padded())
      work.fma_cycles += 4 * product_of(all, source().image_floats()) / product_of(processor().lanes);
    if (weight_floats() > slice_floats) work.llc_bytes = product_of(all - 1) * work.dram_bytes;
    return work;
  }

  size_t count;  ///< In each image.
};

class ImplicitGemmKernel final : public ConvolutionKernelOf<target::Kernel> {
 public:
  ImplicitGemmKernel(const Convolution& convolution, const Bands& bands, Workers workers, size_t image = 0,
                     std::optional<size_t> gate = {})
      : ConvolutionKernelOf(convolution, gate ? "vector:gate+lowering" : "vector:lowering"),
        gemm_(convolution, bands, workers),
        bands_(bands.count),
        tasks_(bands.tasks()),
        image_(image),
        gate_(gate),
        lanes_(processor().lanes),
        thread_floats_(gemm_.scratch_floats() +
                       (gate ? round_up(convolution.input.channels * bands.widest_panel(), kLineFloats) : 0)),
        microseconds_(microseconds(bands.work(), 1, 1)) {
    if (!convolution.parts.empty()) part_starts_ = {0};
    for (const size_t width : convolution.parts) part_starts_.push_back(part_starts_.back() + width);
  }

  std::optional<BoundKernel> bind(const Operands& /*operands*/) const override {
    return Phase{tasks_, microseconds_, thread_floats_ * sizeof(float),
                 [this](const KernelCall& call, const Task& task) { run(call, task); }};
  }

 private:
  void run(const KernelCall& call, const Task& task) const {
    const Images& input = gemm_.shape().sliding.input;
    const Images& output = gemm_.shape().sliding.output;
    const std::vector<Panel>& panels = gemm_.shape().panels;
    const size_t number = task.index / panels.size();
    const size_t panel = task.index % panels.size();
    const size_t image = number / bands_;
    const Share rows(output.height, bands_, number % bands_);
    auto* scratch = task.scratch_as<float>();
    const float* band = gemm_.band(call.input<float>(image_) + image * input.image_floats(), rows, scratch,
                                   task.starts_run_of(panels.size()));
    const float* weights = gemm_.weights(panel);
    if (gate_) {
      float* scaled = scratch + gemm_.scratch_floats();
      gemm::scale({weights, panels[panel].vectors},
                  {call.input<float>(*gate_) + image * input.stored_channels(), input.channels}, scaled);
      weights = scaled;
    }
    ImplicitGemmBand::Part part{band,
                                rows.size(),
                                panel,
                                weights,
                                epilogue_.biases(),
                                epilogue_.bind(call),
                                output.block,
                                output.offset(0, lanes_)};
    if (part_starts_.empty()) {
      part.epilogue =
          part.epilogue.at(output.offset(image, panels[panel].first_filter, rows.begin * output.width));
    } else {
      aim_at_own_output(part, call, image * output.pixels() + rows.begin);
    }
    gemm_.multiply(part, scratch);
  }

  void aim_at_own_output(ImplicitGemmBand::Part& part, const KernelCall& call, size_t row) const {
    const Panel& panel = gemm_.shape().panels[part.panel];
    const size_t width = part_starts_[panel.part + 1] - part_starts_[panel.part];
    const size_t column = panel.first_filter - part_starts_[panel.part];
    const size_t last = std::min(lanes_, width - column - (panel.vectors - 1) * lanes_);
    part.epilogue.data = call.output<float>(panel.part) + row * width + column;
    part.pixel_step = width;
    part.vector_step = lanes_;
    part.last = {last, last};
  }

  ImplicitGemmBand gemm_;
  std::vector<size_t> part_starts_;
  size_t bands_;
  size_t tasks_;
  size_t image_;
  std::optional<size_t> gate_;
  size_t lanes_;
  size_t thread_floats_;
  double microseconds_;
};

std::optional<LayoutOffer> offer_implicit_gemm(const Node& node, Layout region,
                                               const KernelContext& context) {
  const auto problem = as_implicit_gemm(node, region);
  if (!problem) return std::nullopt;
  const Bands bands(*problem, context);
  LayoutOffer offer = problem->offer(
      node, region,
      microseconds(bands.work() += problem->common_work(), bands.tasks(), context.workers.threads()));
  if (problem->input.block == 1) offer.inputs[0] = Layout::Plain;
  return offer;
}

KernelPtr make_implicit_gemm_kernel(const Node& node, const KernelContext& context) {
  return make_implicit_gemm(*as_implicit_gemm(node, node.output()->type().layout()), context);
}

}  // namespace

const KernelDef kImplicitGemm{.algorithm = "lowering",
                              .offer = offer_implicit_gemm,
                              .make = make_implicit_gemm_kernel,
                              .has_blocks = true};

KernelPtr make_implicit_gemm(const Convolution& convolution, const KernelContext& context) {
  KernelPtr kernel =
      std::make_unique<ImplicitGemmKernel>(convolution, Bands(convolution, context), context.workers);
  if (!convolution.mixes_groups()) return kernel;
  // Zero times an infinity of another group would be NaN.
  return guard_finite(std::move(kernel), {0}, make_naive_conv(convolution, context.workers), context.workers);
}

size_t implicit_gemm_scratch_bytes(const Convolution& convolution, const KernelContext& context) {
  const Bands bands(convolution, context);
  return Tasks::threads_for(bands.tasks(), context.workers) *
         (bands.padded_floats() + bands.partial_sum_floats()) * sizeof(float);
}

KernelPtr make_gated_implicit_gemm(const Convolution& convolution, size_t image, size_t gate,
                                   const KernelContext& context) {
  return std::make_unique<ImplicitGemmKernel>(convolution, Bands(convolution, context), context.workers,
                                              image, gate);
}

}  // namespace graphopt::cpu
