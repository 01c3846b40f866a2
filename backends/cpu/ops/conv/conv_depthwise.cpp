#include "cpu/ops/conv/conv_depthwise.h"

#include <algorithm>

#include "cpu/microkernels/f32/depthwise_pooling.h"
#include "cpu/ops/conv/conv_kernel.h"
#include "cpu/ops/conv/depthwise.h"
#include "cpu/ops/conv/implicit_gemm_band.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {
namespace {

/// A task is one band of the depthwise results times one panel.
struct ConvDepthwiseBands : ImplicitGemmShape {
  ConvDepthwiseBands(const Convolution& first, const Convolution& second, const KernelContext& context)
      : ImplicitGemmShape(first, context.block_scale), depthwise(second) {
    const Images& middle = first.output;
    const size_t row_floats =
        first.down.stride * first.input.width * first.input.stored_channels() + middle.width * widest_panel();
    const size_t fitting = 2 * slice_floats / row_floats;
    const size_t rows = second.output.height;
    count =
        fitting >= middle.height
            ? 1
            : divide_up(rows, (fitting - std::min(fitting, second.down.reach(1))) / second.down.stride + 1);
    const size_t threads = context.workers.threads();
    if (middle.count * panels.size() < 4 * threads) count = std::min(round_up(count, threads), rows);
    height = std::min(second.down.reach(divide_up(rows, count)), middle.height);
  }

  /// The rows of the intermediate tensor that some output rows read.
  Share middle_rows(Share rows) const {
    const auto within = [&](int64_t row) {
      return static_cast<size_t>(std::clamp<int64_t>(row, 0, static_cast<int64_t>(depthwise.input.height)));
    };
    const int64_t top = depthwise.down.start(rows.begin);
    return {within(top), within(top + static_cast<int64_t>(depthwise.down.reach(rows.size())))};
  }

  size_t tasks() const { return depthwise.output.count * count * panels.size(); }

  Sliding depthwise;
  size_t count;  ///< In each image.
};

class ConvDepthwiseKernel final : public ConvolutionKernelOf<target::Kernel> {
 public:
  ConvDepthwiseKernel(const Convolution& first, const Convolution& second, const KernelContext& context)
      : ConvolutionKernelOf(second, "vector:lowering+depthwise"),
        bands_(first, second, context),
        gemm_(first, bands_, context.workers),
        first_epilogue_(first),
        weights_(prepack_depthwise(second)),
        lanes_(processor().lanes),
        plane_floats_(round_up(bands_.height * first.output.width * lanes_, kLineFloats)),
        thread_floats_(gemm_.scratch_floats() + bands_.widest_panel() / lanes_ * plane_floats_),
        microseconds_(microseconds(
            {product_of(bands_.weight_floats() / lanes_, first.output.count, first.output.pixels())}, 1, 1)) {
    bands_.depthwise.input.block = lanes_;
    info_.prepacked_inputs.insert(info_.prepacked_inputs.end(), first.prepacked_inputs.begin(),
                                  first.prepacked_inputs.end());
  }

  std::optional<BoundKernel> bind(const Operands& /*operands*/) const override {
    return Phase{bands_.tasks(), microseconds_, thread_floats_ * sizeof(float),
                 [this](const KernelCall& call, const Task& task) { run(call, task); }};
  }

 private:
  void run(const KernelCall& call, const Task& task) const {
    const Images& output = bands_.depthwise.output;
    auto* scratch = task.scratch_as<float>();
    float* planes = scratch + gemm_.scratch_floats();
    const size_t number = task.index / bands_.panels.size();
    const size_t panel = task.index % bands_.panels.size();
    const size_t image = number / bands_.count;
    const Share rows(output.height, bands_.count, number % bands_.count);
    const Share middle = bands_.middle_rows(rows);
    if (middle.size() > 0) {
      const float* band = gemm_.band(call.input<float>(0) + image * bands_.sliding.input.image_floats(),
                                     middle, scratch, task.starts_run_of(bands_.panels.size()));
      gemm_.multiply({band, middle.size(), panel, gemm_.weights(panel), first_epilogue_.biases(),
                      first_epilogue_.bind(call, planes), lanes_, plane_floats_},
                     scratch);
    }
    for (size_t vector = 0; vector < bands_.panels[panel].vectors; ++vector) {
      const size_t channel = bands_.panels[panel].first_filter + vector * lanes_;
      channelwise::run(bands_.depthwise, {.reduce = channelwise::Reduce::Weighted,
                                          .input = planes + vector * plane_floats_,
                                          .first_input_row = middle.begin,
                                          .epilogue = epilogue_.bind(call).at(output.offset(image, channel)),
                                          .first_row = rows.begin,
                                          .end_row = rows.end,
                                          .lanes = Lanes::of(output, channel, lanes_),
                                          .weights = reinterpret_cast<const float*>(weights_.get()) +
                                                     channel * bands_.depthwise.taps(),
                                          .bias = epilogue_.biases() + channel});
    }
  }

  ConvDepthwiseBands bands_;
  ImplicitGemmBand gemm_;
  ConvEpilogue first_epilogue_;
  std::shared_ptr<const std::byte> weights_;
  size_t lanes_;
  size_t plane_floats_;
  size_t thread_floats_;
  double microseconds_;
};

}  // namespace

KernelPtr make_conv_depthwise(const Convolution& first, const Convolution& depthwise,
                              const KernelContext& context) {
  return std::make_unique<ConvDepthwiseKernel>(first, depthwise, context);
}

bool conv_depthwise_pays(const Convolution& first, const Convolution& depthwise, Workers workers) {
  const ConvDepthwiseBands bands(first, depthwise, {workers});
  size_t rows = 0;
  for (size_t band = 0; band < bands.count; ++band)
    rows += bands.middle_rows({depthwise.output.height, bands.count, band}).size();
  const Images& middle = first.output;
  const double repeated = std::max(product_of(rows) / product_of(middle.height) - 1, 0.0);
  const double fma_cycles =
      product_of(bands.weight_floats(), middle.pixels()) / product_of(processor().lanes) +
      first.common_work().fma_cycles / product_of(middle.count);
  return microseconds({.fma_cycles = repeated * fma_cycles}, 1, 1) <=
         microseconds({.llc_bytes = product_of(2, middle.image_floats(), sizeof(float))}, 1, 1);
}

}  // namespace graphopt::cpu
