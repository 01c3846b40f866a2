#include <algorithm>

#include "cpu/microkernels/int8/pooling_winograd.h"
#include "cpu/ops/common/window.h"
#include "cpu/ops/quantization/int8_steps.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "tensor/sizes.h"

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
  for (int64_t start = -axis.pad_before; std::ssize(spans) < axis.output; start += axis.stride) {
    const auto before = [&](int64_t position) { return taps_before(axis, start, position); };
    const auto taps = static_cast<size_t>(before(axis.input) - before(0));
    spans.push_back({static_cast<size_t>(start + before(0) * axis.dilation), taps,
                     counts_padding ? static_cast<size_t>(before(axis.input + axis.pad_after)) : taps});
  }
  return spans;
}

std::optional<Sliding> pooling_of(const Node& node) {
  if (!node.op().is<ops::MaxPool, ops::QuantizedAveragePool>() || node.outputs().size() > 1 ||
      !ops::is_8bit(node.output()->type().element()) || node.input(0)->type().byte_size() == 0)
    return std::nullopt;
  const ops::WindowGeometry geometry = pooling_geometry(node);
  const auto sliding =
      sliding_of(node.input(0)->type(), node.output()->type(), geometry, Layout::ChannelsLast);
  return sliding && product_of(sliding->taps(), 255) <= INT32_MAX &&
                 std::ranges::none_of(geometry, misses_input)
             ? sliding
             : std::nullopt;
}

class PoolingKernel final : public target::OpaqueKernel {
 public:
  PoolingKernel(const Node& node, Workers workers) : sliding_(*pooling_of(node)), workers_(workers) {
    info_.name = "integer:pooling";
    const auto* average = node.op().as<ops::QuantizedAveragePool>();
    const bool counts_padding = average != nullptr && average->pool.count_include_pad;
    const ops::WindowGeometry geometry = pooling_geometry(node);
    down_ = geometry.size() == 2 ? spans_of(geometry.front(), counts_padding) : std::vector<Span>{{0, 1, 1}};
    across_ = spans_of(geometry.back(), counts_padding);
    from_ = to_u8_params(average != nullptr ? average->from
                                            : ops::QuantParams{.type = node.output()->type().element()});
    if (average != nullptr) to_ = to_u8_params(average->to);
  }

  void run(const KernelCall& call) const override {
    const Images& output = sliding_.output;
    const size_t grain = divide_up(16 * kElementsPerThread, output.row_floats() * sliding_.taps());
    workers_.split(output.count * output.height, grain, [&](size_t row, size_t end) {
      const Sliding& sizes = sliding_;
      const size_t channels = sizes.input.channels;
      for (auto* to = call.output<uint8_t>() + row * sizes.output.row_floats(); row < end; ++row) {
        const Span& rows = down_[row % down_.size()];
        const auto* top = call.input<uint8_t>(0) +
                          sizes.input.offset(row / down_.size(), 0, rows.first * sizes.input.width);
        for (const Span& columns : across_) {
          const Patch patch{top + columns.first * channels, rows.taps, columns.taps,
                            sizes.down.dilation * sizes.input.row_floats(), sizes.across.dilation * channels};
          to_ ? average_pool(patch, to, channels, from_, *to_, rows.counted * columns.counted)
              : max_pool(patch, to, channels, from_.flip);
          to += channels;
        }
      }
    });
  }

 private:
  Sliding sliding_;
  std::vector<Span> down_;
  std::vector<Span> across_;
  U8QuantParams from_;
  std::optional<U8QuantParams> to_;  // Of a mean.
  Workers workers_;
};

std::optional<LayoutOffer> offer_int8_pooling(const Node& node, Layout region,
                                              const KernelContext& /*context*/) {
  return region == Layout::ChannelsLast && pooling_of(node) ? std::optional(offer_through(node, region))
                                                            : std::nullopt;
}

}  // namespace
}  // namespace int8

const KernelDef kInt8Pooling{.offer = int8::offer_int8_pooling, .make = construct<int8::PoolingKernel>};

}  // namespace graphopt::cpu
