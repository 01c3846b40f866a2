#include "cpu/ops/conv/conv_gemm.h"

#include <algorithm>
#include <cstring>

#include "base/sizes.h"
#include "cpu/microkernels/f32/gemm.h"
#include "platform/memory.h"

namespace graphopt::cpu {
namespace {

/// Copies whole rows of one block of channels, with zeros for those outside the image.
void copy_rows(const float* plane, int64_t first, size_t count, const Images& image, float* to) {
  const size_t above = std::min<size_t>(std::max<int64_t>(-first, 0), count);
  const size_t start = std::min<size_t>(std::max<int64_t>(first, 0), image.height);
  const size_t inside = std::min(count - above, image.height - start);
  to = std::fill_n(to, above * image.row_floats(), 0);
  to = std::copy_n(plane + start * image.row_floats(), inside * image.row_floats(), to);
  std::fill_n(to, (count - above - inside) * image.row_floats(), 0);
}

}  // namespace

Lowering::Lowering(const Convolution& convolution, double block_scale)
    : sliding(convolution),
      panels(cut_into_panels(convolution)),
      slice_floats(1 + static_cast<size_t>(block_scale * times(machine().cache_bytes) / sizeof(float) / 3)) {}

bool Lowering::is_staged() const {
  const auto& [input, output, down, across] = sliding;
  return down.pad > 0 || across.pad > 0 || down.reach(output.height) > input.height ||
         across.reach(output.width) > input.width;
}

size_t Lowering::weight_floats() const {
  size_t vectors = 0;
  for (const Panel& panel : panels) vectors += depth_of(panel) * panel.vectors;
  return vectors * machine().lanes;
}

size_t Lowering::widest_panel() const {
  return std::ranges::max(panels, {}, &Panel::vectors).vectors * machine().lanes;
}

Images Lowering::source() const {
  const auto& [input, output, down, across] = sliding;
  return is_staged() ? Images{1, input.channels, down.reach(height), across.reach(output.width), input.block}
                     : input;
}

size_t Lowering::staged_floats() const {
  return is_staged() ? round_up(source().image_floats(), kLineFloats) : 0;
}

size_t Lowering::carried_floats() const {
  const bool has_slices =
      std::ranges::any_of(panels, [&](const Panel& panel) { return floats_of(panel) > slice_floats; });
  return has_slices ? round_up(height * sliding.output.width * widest_panel(), kLineFloats) : 0;
}

std::optional<Convolution> lowerable(const Node& node, Layout region) {
  auto problem = region == Layout::Plain ? product_of(node, region) : convolution_of(node, region);
  if (!problem) return std::nullopt;
  if (region != Layout::Plain && problem->input.channels < gemm::kChunk && problem->taps() > 1)
    problem->input.block = 1;
  return lowerable(*std::move(problem));
}

std::optional<Convolution> lowerable(Convolution convolution) {
  if (convolution.group_channels() * convolution.taps() > kLongestSum) return std::nullopt;
  auto& [input, output, down, across] = static_cast<Sliding&>(convolution);
  if (input.height == 1 && output.height == 1 && down.kernel == 1 && down.pad == 0) {
    // Bands are made of rows, so a signal of one row stands upright.
    std::swap(input.height, input.width);
    std::swap(output.height, output.width);
    down = std::exchange(across, {});
  }
  return convolution;
}

LoweredProduct::LoweredProduct(const Convolution& convolution, Lowering lowering, Workers workers)
    : lowering_(std::move(lowering)),
      source_(lowering_.source()),
      weights_(convolution, lowering_.panels, workers),
      lanes_(machine().lanes),
      staged_floats_(lowering_.staged_floats()),
      carried_floats_(lowering_.carried_floats()) {
  const auto& [input, output, down, across] = lowering_.sliding;
  for (size_t y = 0; y < lowering_.height; ++y) {
    for (size_t x = 0; x < output.width; ++x)
      rows_.push_back((y * down.stride * source_.width + x * across.stride) * source_.block);
  }
  for (size_t i = 0; i < lowering_.panels.size(); ++i) {
    const Panel& panel = lowering_.panels[i];
    if (i == 0 || panel.channels != lowering_.panels[i - 1].channels)
      columns_.push_back(columns_for(panel.channels));
    columns_of_panel_.push_back(columns_.size() - 1);
  }
}

Columns LoweredProduct::columns_for(ChannelRange channels) const {
  const Slide& down = lowering_.sliding.down;
  const Slide& across = lowering_.sliding.across;
  if (lowering_.sliding.taps() == 1 && source_.block >= source_.channels)
    return Columns::in_a_row(channels.first, channels.count);
  std::vector<uint32_t> offsets;
  PackedPanels::for_each_column(channels, lowering_.sliding.taps(), [&](size_t channel, size_t tap) {
    const size_t pixel =
        tap / across.kernel * down.dilation * source_.width + tap % across.kernel * across.dilation;
    offsets.push_back(source_.offset(0, channel, pixel));
  });
  return Columns(std::move(offsets));
}

const float* LoweredProduct::band(const float* image, Share rows, float* scratch) const {
  const auto& [input, output, down, across] = lowering_.sliding;
  if (staged_floats_ == 0) return image + rows.begin * down.stride * input.row_floats();

  const size_t before = std::min(across.pad, source_.width) * input.block;
  const size_t inside = std::min(input.row_floats(), source_.row_floats() - before);
  for (size_t channel = 0; channel < input.channels; channel += input.block) {
    const float* plane = image + input.offset(0, channel);
    float* to = scratch + source_.offset(0, channel);
    if (before == 0 && source_.width == input.width) {
      copy_rows(plane, down.start(rows.begin), down.reach(rows.size()), input, to);
      continue;
    }
    for (size_t y = 0; y < down.reach(rows.size()); ++y, to += source_.row_floats()) {
      const size_t row = down.start(rows.begin) + y;  // Above the image it wraps around.
      const size_t copied = row < input.height ? inside : 0;
      std::fill_n(to, before, 0);
      if (copied > 0) std::memcpy(to + before, plane + row * input.row_floats(), copied * sizeof(float));
      std::fill(to + before + copied, to + source_.row_floats(), 0);
    }
  }
  return scratch;
}

// A long panel is taken in slices, and the sums are carried from one to the next.
void LoweredProduct::multiply(const Part& part, float* scratch) const {
  const Images& output = lowering_.sliding.output;
  const Panel& panel = lowering_.panels[part.panel];
  const Columns& columns = columns_[columns_of_panel_[part.panel]];
  const size_t width = panel.vectors * lanes_;
  const size_t slices =
      std::min(divide_up(lowering_.depth_of(panel) * width, lowering_.slice_floats), columns.offsets.size());
  const gemm::Result finished{
      part.sink, part.pixel_step, part.vector_step,
      part.last ? *part.last : Lanes::of(output, panel.first_filter + width - lanes_, lanes_)};
  float* carried = scratch + staged_floats_;
  for (size_t i = 0; i < slices; ++i) {
    const Share slice(columns.offsets.size(), slices, i);
    gemm::multiply({
        .left = {part.band, std::span(rows_).first(part.rows * output.width),
                 std::span(columns.offsets).subspan(slice.begin, slice.size()), columns.is_chunked},
        .right = {part.weights + slice.begin * columns.per_offset() * width, panel.vectors},
        .start = i == 0 ? gemm::Start{part.biases + panel.first_filter} : gemm::Start{carried, width},
        .result = i + 1 == slices ? finished : gemm::Result{{carried}, width, lanes_, {lanes_, lanes_}},
    });
  }
}

}  // namespace graphopt::cpu
