#include "cpu/ops/common/window.h"

#include <algorithm>
#include <cmath>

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

/// `output` gives the channels and the layout of the result.
Sliding sliding_by(const ops::WindowGeometry& window, const Images& input, Images output) {
  const bool has_rows = window.size() == 2;
  output.count = input.count;
  output.height = has_rows ? window.front().output : 1;
  output.width = window.back().output;
  return {input, output, has_rows ? slide_of(window.front()) : Slide{}, slide_of(window.back())};
}

bool fits_offsets(const Sliding& sliding) {
  const auto& [input, output, down, across] = sliding;
  return product_of(input.stored_channels(), std::max(input.height, down.reach(output.height)),
                    std::max(input.width, across.reach(output.width))) <= INT32_MAX;
}

/// Its free sizes are typical, but no smaller than the window.
ir::Type typical_image(const ir::Type& type, const ops::Window& attributes, const ops::Ints& kernel) {
  if (type.is_static()) return type;
  ir::Dims dims = type.typical().dims();
  const ops::WindowGeometry axes = attributes.stated_axes(dims.size(), kernel);
  for (size_t i = 0; i < axes.size(); ++i) {
    if (type.dims()[i + 2].is_static()) continue;
    dims[i + 2] = std::max(dims[i + 2].value(), axes[i].extent() - axes[i].pad_before - axes[i].pad_after);
  }
  return {type.element(), std::move(dims)};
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

Images resized(const Images& images, const ir::Type& type) {
  const Images sizes = images_of(type, Layout::Plain);
  return {sizes.count, images.channels, sizes.height, sizes.width, images.block};
}

const ops::Window& pooling_attributes(const Node& node) {
  if (const auto* max = node.op().as<ops::MaxPool>()) return max->window;
  if (const auto* norm = node.op().as<ops::LpPool>()) return norm->window;
  const auto* quantized = node.op().as<ops::QuantizedAveragePool>();
  return quantized != nullptr ? quantized->pool.window : node.op().as<ops::AveragePool>()->window;
}

bool is_modest(const ops::WindowAxis& axis) {
  constexpr int64_t kLongestStep = 1 << 12;
  return std::max({axis.stride, axis.dilation, axis.pad_before, axis.pad_after}) <= kLongestStep;
}

bool misses_input(const ops::WindowAxis& axis) {
  // A window that begins inside the input has its first tap there.
  const int64_t last = (axis.output - 1) * axis.stride - axis.pad_before;
  for (int64_t start = -axis.pad_before; start < 0 && start <= last; start += axis.stride) {
    if (taps_before(axis, start, axis.input) == taps_before(axis, start, 0)) return true;
  }
  return last >= axis.input;
}

int64_t taps_before(const ops::WindowAxis& axis, int64_t start, int64_t position) {
  return std::min(divide_up(std::max<int64_t>(position - start, 0), axis.dilation), axis.kernel);
}

std::optional<Sliding> sliding_of(const ir::Type& input, const ir::Type& output,
                                  const ops::WindowGeometry& window, Layout layout) {
  if (window.size() > 2 || !std::ranges::all_of(window, is_modest)) return std::nullopt;
  const Sliding sliding = sliding_by(window, images_of(input, layout), images_of(output, layout));
  return fits_offsets(sliding) ? std::optional(sliding) : std::nullopt;
}

std::optional<SlidingWindow> SlidingWindow::of(const Node& node, const ops::Window& attributes,
                                               const ops::Ints& kernel, Layout layout) {
  const ir::Type& type = node.input(0)->type();
  const ir::Dims& results = node.output()->dims();
  if (kernel.empty() || kernel.size() > 2 || type.rank() != kernel.size() + 2 ||
      results.size() != type.rank() || !type.dims()[1].is_static() || !results[1].is_static())
    return std::nullopt;
  const ir::Type image = typical_image(type, attributes, kernel);
  const ops::WindowGeometry geometry = attributes.geometry(image.shape(), kernel);
  if (!std::ranges::all_of(geometry, is_modest)) return std::nullopt;

  const Images input = images_of(image, layout);
  const size_t filters = results[1].value();
  SlidingWindow window;
  window.attributes_ = {node.shared_op(), &attributes};
  window.typical_ =
      sliding_by(geometry, input,
                 {.channels = filters, .block = layout == Layout::ChannelsLast ? filters : input.block});
  window.has_rows_ = kernel.size() == 2;
  window.has_free_height_ = window.has_rows_ && !type.dims()[2].is_static();
  window.has_free_width_ = !type.dims().back().is_static();
  if (type.is_static() && !fits_offsets(window.typical_)) return std::nullopt;
  return window;
}

ops::WindowGeometry SlidingWindow::geometry_over(const Images& input) const {
  const auto size = [](size_t value) { return static_cast<int64_t>(value); };
  const int64_t columns = size(typical_.across.kernel);
  return has_rows_ ? attributes_->geometry({1, 1, size(input.height), size(input.width)},
                                           {size(typical_.down.kernel), columns})
                   : attributes_->geometry({1, 1, size(input.width)}, {columns});
}

std::optional<Sliding> SlidingWindow::over(const Images& input) const {
  const ops::WindowGeometry geometry = geometry_over(input);
  const Sliding sliding = sliding_by(geometry, input, typical_.output);
  return std::ranges::all_of(geometry, is_modest) && fits_offsets(sliding) ? std::optional(sliding)
                                                                           : std::nullopt;
}

size_t SlidingWindow::expected_tiles(size_t height, size_t width) const {
  const auto along = [](size_t size, size_t tile, bool is_free) {
    return is_free ? std::max(product_of(2 * size + tile - 1) / product_of(2 * tile), 1.0)
                   : product_of(divide_up(size, tile));
  };
  const Images& output = typical_.output;
  return std::llround(product_of(output.count, along(output.height, height, has_free_height_),
                                 along(output.width, width, has_free_width_)));
}

}  // namespace graphopt::cpu
