#include "cpu/ops/common/window.h"

#include <algorithm>

#include "cpu/select/cost_model.h"
#include "ops/common/axes.h"
#include "ops/pooling/pooling.h"
#include "ops/quantization/quantized.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {
namespace {

Slide slide_of(const ops::WindowAxis& axis) {
  return {static_cast<size_t>(axis.kernel), static_cast<size_t>(axis.stride),
          static_cast<size_t>(axis.dilation), static_cast<size_t>(axis.pad_before)};
}

}  // namespace

bool suits_vectors(Layout layout) {
  return layout == Layout::ChannelsLast || static_cast<size_t>(block_size(layout)) == processor().lanes;
}

Images images_of(const ir::Type& type, Layout layout) {
  const auto size = [&](size_t axis) { return static_cast<size_t>(type.dims()[axis].value()); };
  return {size(0), size(1), type.rank() == 4 ? size(2) : 1, size(type.rank() - 1),
          layout == Layout::ChannelsLast ? size(1) : static_cast<size_t>(block_size(layout))};
}

Images flat_images(const ir::Type& type) {
  const auto [count, channels, pixels] = ops::split_at(type.shape(), 1);
  const int64_t block = type.layout() == Layout::ChannelsLast ? channels : block_size(type.layout());
  return {static_cast<size_t>(count), static_cast<size_t>(channels), 1, static_cast<size_t>(pixels),
          static_cast<size_t>(block)};
}

ops::WindowGeometry pooling_geometry(const Node& node) {
  const auto* max = node.op().as<ops::MaxPool>();
  const auto* quantized = node.op().as<ops::QuantizedAveragePool>();
  const ops::Window& window = max != nullptr         ? max->window
                              : quantized != nullptr ? quantized->pool.window
                                                     : node.op().as<ops::AveragePool>()->window;
  const Shape image = node.input(0)->type().shape();
  return window.geometry(
      image, window.kernel_shape.empty() ? Shape(image.begin() + 2, image.end()) : window.kernel_shape);
}

bool is_modest(const ops::WindowAxis& axis) {
  constexpr int64_t kLongestStep = 1 << 12;
  return std::max({axis.stride, axis.dilation, axis.pad_before, axis.pad_after}) <= kLongestStep;
}

bool misses_input(const ops::WindowAxis& axis) {
  for (int64_t window = 0; window < axis.output; ++window) {
    const int64_t start = window * axis.stride - axis.pad_before;
    if (taps_before(axis, start, axis.input) == taps_before(axis, start, 0)) return true;
  }
  return false;
}

int64_t taps_before(const ops::WindowAxis& axis, int64_t start, int64_t position) {
  return std::min(divide_up(std::max<int64_t>(position - start, 0), axis.dilation), axis.kernel);
}

std::optional<Sliding> sliding_of(const ir::Type& input, const ir::Type& output,
                                  const ops::WindowGeometry& window, Layout layout) {
  if (window.size() > 2 || !std::ranges::all_of(window, is_modest)) return std::nullopt;
  const Sliding sliding{images_of(input, layout), images_of(output, layout),
                        window.size() == 2 ? slide_of(window.front()) : Slide{}, slide_of(window.back())};
  const double padded = product_of(sliding.input.stored_channels(),
                                   std::max(sliding.input.height, sliding.down.reach(sliding.output.height)),
                                   std::max(sliding.input.width, sliding.across.reach(sliding.output.width)));
  return padded <= INT32_MAX ? std::optional(sliding) : std::nullopt;
}

}  // namespace graphopt::cpu
