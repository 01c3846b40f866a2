#include "cpu/ops/conv/naive.h"

#include <array>

#include "cpu/microkernels/f32/gemm.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/conv/conv_epilogue.h"
#include "platform/memory.h"

namespace graphopt::cpu {
namespace {

class NaiveConvKernel final : public target::Kernel {
 public:
  NaiveConvKernel(const Convolution& convolution, Workers workers)
      : convolution_(convolution),
        epilogue_(convolution),
        weights_(convolution.weights->pinned_tensor()),
        lanes_(processor().lanes),
        threads_(workers.threads()) {
    info_ = convolution.kernel_info("loop:convolution");
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    constexpr double kTermsPerMicrosecond = 700;
    const auto sliding = convolution_.sliding_for(operands);
    if (!sliding) return std::nullopt;
    const size_t pixels = sliding->output.count * sliding->output.pixels();
    const double terms =
        product_of(pixels, sliding->output.channels, convolution_.group_channels(), sliding->taps());
    return split(pixels, terms / kTermsPerMicrosecond, threads_,
                 [this, sizes = *sliding](const KernelCall& call, size_t begin, size_t end) {
                   run(call, sizes, {begin, end});
                 });
  }

 private:
  static constexpr size_t kMostLanes = 16;

  void run(const KernelCall& call, const Sliding& sliding, Share pixels) const {
    const Images& out = sliding.output;
    const Epilogue epilogue = epilogue_.bind(call, out);
    for (size_t i = pixels.begin; i < pixels.end; ++i) {
      const size_t image = i / out.pixels();
      const size_t pixel = i % out.pixels();
      for (size_t first = 0; first < out.channels; first += lanes_) {
        const Lanes lanes = Lanes::of(out, first, lanes_);
        alignas(kAlignment) std::array<float, kMostLanes> sums{};
        for (size_t lane = 0; lane < lanes.real; ++lane)
          sums[lane] = result(sliding, call.input<float>(0), image, first + lane, pixel);
        finish(sums, epilogue.at(out.offset(image, first, pixel)), lanes);
      }
    }
  }

  /// Applies the epilogue by multiplying the row by a 1 x 1 matrix of one.
  void finish(const std::array<float, kMostLanes>& sums, const Epilogue& epilogue, Lanes lanes) const {
    static constexpr float kOne = 1;
    static constexpr uint32_t kFirst[] = {0};
    gemm::multiply(
        {.a = {&kOne, kFirst, kFirst, false}, .b = {sums.data(), 1}, .result = {epilogue, 0, lanes_, lanes}});
  }

  float result(const Sliding& sliding, const float* input, size_t image, size_t filter, size_t pixel) const {
    const auto& [in, out, down, across] = sliding;
    const size_t depth = convolution_.group_channels();
    const float* weight = weights_.data<const float>() + filter * convolution_.weight_steps.filter;
    double sum = epilogue_.biases()[filter];
    for (size_t channel = 0; channel < depth; ++channel) {
      const float* plane = input + in.offset(image, filter / convolution_.group_filters() * depth + channel);
      for (size_t ky = 0; ky < down.kernel; ++ky) {
        // Before the image they wrap around.
        const size_t y = down.start(pixel / out.width) + ky * down.dilation;
        size_t x = across.start(pixel % out.width);
        for (size_t kx = 0; kx < across.kernel; ++kx, ++weight, x += across.dilation) {
          if (y < in.height && x < in.width) sum += double{plane[(y * in.width + x) * in.block]} * *weight;
        }
      }
    }
    return static_cast<float>(sum);
  }

  Convolution convolution_;
  ConvEpilogue epilogue_;
  Tensor weights_;
  size_t lanes_;
  int threads_;
};

}  // namespace

KernelPtr make_naive_conv(const Convolution& convolution, Workers workers) {
  return std::make_unique<NaiveConvKernel>(convolution, workers);
}

}  // namespace graphopt::cpu
