#include "ops/pooling/pooling.h"

#include <algorithm>

#include "base/rounding.h"
#include "cpu/ops/common/channelwise.h"
#include "cpu/ops/common/window.h"
#include "cpu/ops/pooling/tileable_pooling.h"
#include "cpu/select/layouts.h"

// MaxPool and AveragePool, with a vector of channels at each pixel.

namespace graphopt::cpu {
namespace {

class MaxPoolTiles final : public ChannelwiseOp {
 public:
  explicit MaxPoolTiles(const Sliding& sliding) : ChannelwiseOp(sliding) {}

 private:
  channelwise::Task first_task(const TileCall& args) const override {
    return {.reduce = channelwise::Reduce::Max, .epilogue = {args.result.data}};
  }
};

class AveragePoolTiles final : public ChannelwiseOp {
 public:
  AveragePoolTiles(const Sliding& sliding, const ops::WindowGeometry& geometry, bool counts_padding)
      : ChannelwiseOp(sliding),
        row_counts_(geometry.size() == 2 ? counts_of(geometry.front(), counts_padding)
                                         : std::vector<float>{1}),
        column_counts_(counts_of(geometry.back(), counts_padding)) {}

 private:
  /// For each window along an axis, the taps that count. It is filled up to whole tiles of the microkernel.
  static std::vector<float> counts_of(const ops::WindowAxis& axis, bool counts_padding) {
    const int64_t begin = counts_padding ? -axis.pad_before : 0;
    const int64_t end = axis.input + (counts_padding ? axis.pad_after : 0);
    std::vector counts(round_up<size_t>(axis.output, channelwise::kTileWidth),
                       static_cast<float>(axis.kernel));
    for (int64_t window = 0; window < axis.output; ++window) {
      const int64_t start = window * axis.stride - axis.pad_before;
      if (start < begin || start + axis.extent() > end)
        counts[window] = static_cast<float>(taps_before(axis, start, end) - taps_before(axis, start, begin));
    }
    return counts;
  }

  channelwise::Task first_task(const TileCall& args) const override {
    return {.reduce = channelwise::Reduce::Mean,
            .epilogue = {args.result.data},
            .row_counts = &row_counts_[args.tile.rows.begin],
            .column_counts = column_counts_.data()};
  }

  std::vector<float> row_counts_;
  std::vector<float> column_counts_;
};

class TileablePooling final : public Tileable {
 public:
  TileablePooling(const Node& node, SlidingWindow window)
      : Tileable({"pooling", window.typical(), channelwise_tiles(window.typical().output.channels)}),
        window_(std::move(window)) {
    if (const auto* average = node.op().as<ops::AveragePool>()) counts_padding_ = average->count_include_pad;
  }

  std::optional<Sliding> sliding_over(const Images& input) const override {
    return std::ranges::none_of(window_.geometry_over(input), misses_input) ? window_.over(input)
                                                                            : std::nullopt;
  }

  Work work(const Sliding& sliding) const override { return channelwise_work(sliding); }

  std::unique_ptr<TiledOp> bind(const Sliding& sliding, size_t /*most_rows*/) const override {
    if (!counts_padding_) return std::make_unique<MaxPoolTiles>(sliding);
    return std::make_unique<AveragePoolTiles>(sliding, window_.geometry_over(sliding.input),
                                              *counts_padding_);
  }

 private:
  SlidingWindow window_;
  std::optional<bool> counts_padding_;  // Nothing for MaxPool.
};

class PoolingKernel final : public target::Kernel {
 public:
  PoolingKernel(const Node& node, Workers workers)
      : pooling_(tileable_pooling(node, node.output()->type().layout())), threads_(workers.threads()) {
    info_.name = "vector:pooling";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const auto sliding =
        pooling_->sliding_over(resized(pooling_->description().typical.input, operands.input(0)));
    if (!sliding) return std::nullopt;
    return ChannelwiseTasks(*sliding, threads_).phase_of(*pooling_);
  }

 private:
  std::unique_ptr<Tileable> pooling_;
  size_t threads_;
};

/// Whether pooling one axis after the other takes far fewer taps, as it does for large windows that overlap
/// or that lie mostly off the image.
bool is_better_separated(const Sliding& sliding) {
  constexpr double kCostOfSeparateTap = 3;
  const auto& [input, output, down, across] = sliding;
  const double separate = product_of(output.height, input.width, std::min(down.kernel, input.height)) +
                          product_of(output.pixels(), std::min(across.kernel, input.width));
  return kCostOfSeparateTap * separate <
         product_of(output.pixels(), std::min(down.kernel, input.height), across.kernel);
}

std::optional<LayoutOffer> offer_pooling(const Node& node, Layout region, const KernelContext& /*context*/) {
  const std::unique_ptr<Tileable> pooling = tileable_pooling(node, region);
  if (!pooling ||
      (fills_layout(node.input(0)->type(), region) && is_better_separated(pooling->description().typical)))
    return std::nullopt;
  return offer_through(node, region);
}

}  // namespace

std::unique_ptr<Tileable> tileable_pooling(const Node& node, Layout region) {
  if (!node.op().is<ops::MaxPool, ops::AveragePool>() || node.outputs().size() > 1 ||
      !suits_vectors(region) || node.output()->type().element() != ElementType::Float32)
    return nullptr;
  const ops::Window& attributes = pooling_attributes(node);
  auto window = SlidingWindow::of(node, attributes, attributes.kernel_shape, region);
  if (!window) return nullptr;
  auto pooling = std::make_unique<TileablePooling>(node, *std::move(window));
  if (node.is_static() && !pooling->sliding_over(pooling->description().typical.input)) return nullptr;
  return pooling;
}

const KernelDef kPooling{.offer = offer_pooling, .make = construct<PoolingKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
