#include <algorithm>

#include "cpu/microkernels/int8/pooling_winograd.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/common/window.h"
#include "cpu/ops/quantization/int8_steps.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"

// MaxPool and AveragePool on int8, in channels-last.

namespace graphopt::cpu {
namespace int8 {
namespace {

/// The taps of one window along one axis that lie inside the image, and how many divide a sum.
struct Span {
  size_t first;
  size_t taps;
  size_t counted;
};

std::vector<Span> spans_of(const ops::WindowAxis& axis, bool counts_padding) {
  std::vector<Span> spans;
  spans.reserve(axis.output);
  for (int64_t start = -axis.pad_before; std::ssize(spans) < axis.output; start += axis.stride) {
    const auto before = [&](int64_t position) { return taps_before(axis, start, position); };
    const auto taps = static_cast<size_t>(before(axis.input) - before(0));
    spans.push_back({static_cast<size_t>(start + before(0) * axis.dilation), taps,
                     counts_padding ? static_cast<size_t>(before(axis.input + axis.pad_after)) : taps});
  }
  return spans;
}

/// The windows for one set of sizes.
struct PoolingWindows {
  /// Nothing if the kernel cannot serve the sizes.
  static std::optional<PoolingWindows> of(const Operands& operands) {
    const ops::Window& window = pooling_attributes(operands.node());
    const Shape image = operands.input(0).shape();
    ops::WindowGeometry geometry = window.geometry(
        image, window.kernel_shape.empty() ? Shape(image.begin() + 2, image.end()) : window.kernel_shape);
    const auto sliding = sliding_of(operands.input(0), operands.output(), geometry, Layout::ChannelsLast);
    if (!sliding || product_of(sliding->taps(), 255) > INT32_MAX ||
        std::ranges::any_of(geometry, misses_input))
      return std::nullopt;
    return PoolingWindows{*sliding, std::move(geometry)};
  }

  Sliding sliding;
  ops::WindowGeometry geometry;
};

class PoolingKernel final : public target::Kernel {
 public:
  PoolingKernel(const Node& node, Workers workers) : threads_(workers.threads()) {
    info_.name = "integer:pooling";
    const auto* average = node.op().as<ops::QuantizedAveragePool>();
    counts_padding_ = average != nullptr && average->pool.count_include_pad;
    from_ = to_u8_params(average != nullptr ? average->from
                                            : ops::QuantParams{.type = node.output()->type().element()});
    if (average != nullptr) to_ = to_u8_params(average->to);
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const auto windows = PoolingWindows::of(operands);
    if (!windows) return std::nullopt;
    const auto& [sliding, geometry] = *windows;
    Spans spans{
        geometry.size() == 2 ? spans_of(geometry.front(), counts_padding_) : std::vector<Span>{{0, 1, 1}},
        spans_of(geometry.back(), counts_padding_)};
    const size_t pixels = sliding.output.count * sliding.output.pixels();
    const double time =
        product_of(pixels) * streaming_microseconds((sliding.taps() + 1) * sliding.output.channels);
    return split(
        pixels, time, threads_,
        [this, sizes = sliding, spans = std::move(spans)](const KernelCall& call, size_t begin, size_t end) {
          pool(call, sizes, spans, {begin, end});
        });
  }

 private:
  struct Spans {
    std::vector<Span> down;
    std::vector<Span> across;
  };

  void pool(const KernelCall& call, const Sliding& sizes, const Spans& spans, Share pixels) const {
    const size_t channels = sizes.input.channels;
    const size_t width = sizes.output.width;
    auto* to = call.output<uint8_t>() + pixels.begin * channels;
    for (size_t pixel = pixels.begin, count = 0; pixel < pixels.end; pixel += count) {
      const size_t row = pixel / width;
      const Span& rows = spans.down[row % sizes.output.height];
      const auto* top = call.input<uint8_t>(0) +
                        sizes.input.offset(row / sizes.output.height, 0, rows.first * sizes.input.width);
      count = std::min(pixels.end - pixel, width - pixel % width);
      for (const Span& columns : std::span(spans.across).subspan(pixel % width, count)) {
        const Patch patch{top + columns.first * channels, rows.taps, columns.taps,
                          sizes.down.dilation * sizes.input.row_floats(), sizes.across.dilation * channels};
        to_ ? average_pool(patch, to, channels, from_, *to_, rows.counted * columns.counted)
            : max_pool(patch, to, channels, from_.flip);
        to += channels;
      }
    }
  }

  U8QuantParams from_;
  std::optional<U8QuantParams> to_;  // Of a mean.
  bool counts_padding_;
  int threads_;
};

std::optional<LayoutOffer> offer_int8_pooling(const Node& node, Layout region,
                                              const KernelContext& /*context*/) {
  const ir::Type& image = node.input(0)->type();
  if (region != Layout::ChannelsLast || !node.op().is<ops::MaxPool, ops::QuantizedAveragePool>() ||
      node.outputs().size() > 1 || !ops::is_8bit(node.output()->type().element()) || image.is_empty() ||
      (image.rank() != 3 && image.rank() != 4) || (node.is_static() && !PoolingWindows::of(Operands(node))))
    return std::nullopt;
  return offer_through(node, region);
}

}  // namespace
}  // namespace int8

const KernelDef kInt8Pooling{
    .offer = int8::offer_int8_pooling, .make = construct<int8::PoolingKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
