#include "cpu/ops/conv/implicit_gemm_band.h"

#include <algorithm>
#include <cstring>

#include "cpu/microkernels/f32/gemm.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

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

ImplicitGemmShape::ImplicitGemmShape(const Convolution& convolution, double block_scale)
    : sliding(convolution),
      panels(cut_into_panels(convolution)),
      slice_floats(1 +
                   static_cast<size_t>(block_scale * product_of(processor().l2_bytes) / sizeof(float) / 3)) {}

bool ImplicitGemmShape::is_padded() const {
  const auto& [input, output, down, across] = sliding;
  return down.pad > 0 || across.pad > 0 || down.reach(output.height) > input.height ||
         across.reach(output.width) > input.width;
}

size_t ImplicitGemmShape::weight_floats() const {
  size_t vectors = 0;
  for (const Panel& panel : panels) vectors += depth_of(panel) * panel.vectors;
  return vectors * processor().lanes;
}

size_t ImplicitGemmShape::widest_panel() const {
  return std::ranges::max(panels, {}, &Panel::vectors).vectors * processor().lanes;
}

Images ImplicitGemmShape::source() const {
  const auto& [input, output, down, across] = sliding;
  return is_padded() ? Images{1, input.channels, down.reach(height), across.reach(output.width), input.block}
                     : input;
}

size_t ImplicitGemmShape::padded_floats() const {
  return is_padded() ? round_up(source().image_floats(), kLineFloats) : 0;
}

size_t ImplicitGemmShape::partial_sum_floats() const {
  const bool has_slices =
      std::ranges::any_of(panels, [&](const Panel& panel) { return floats_of(panel) > slice_floats; });
  return has_slices ? round_up(height * sliding.output.width * widest_panel(), kLineFloats) : 0;
}

std::optional<Convolution> as_implicit_gemm(const Node& node, Layout region) {
  auto problem = region == Layout::Plain ? convolution_of_gemm(node, region) : convolution_of(node, region);
  if (!problem) return std::nullopt;
  if (region != Layout::Plain && problem->input.channels < gemm::kChunk && problem->taps() > 1)
    problem->input.block = 1;
  return as_implicit_gemm(*std::move(problem));
}

std::optional<Convolution> as_implicit_gemm(Convolution convolution) {
  if (convolution.group_channels() * convolution.taps() > kLongestSum) return std::nullopt;
  auto& [input, output, down, across] = static_cast<Sliding&>(convolution);
  if (input.height == 1 && output.height == 1 && down.kernel == 1 && down.pad == 0) {
    // Bands are made of rows, so a 1-D signal is treated as a single column.
    std::swap(input.height, input.width);
    std::swap(output.height, output.width);
    down = std::exchange(across, {});
  }
  return convolution;
}

ImplicitGemmBand::ImplicitGemmBand(const Convolution& convolution, ImplicitGemmShape shape, Workers workers)
    : shape_(std::move(shape)),
      source_(shape_.source()),
      weights_(convolution, shape_.panels, workers),
      lanes_(processor().lanes),
      padded_floats_(shape_.padded_floats()),
      partial_sum_floats_(shape_.partial_sum_floats()) {
  const auto& [input, output, down, across] = shape_.sliding;
  for (size_t y = 0; y < shape_.height; ++y) {
    for (size_t x = 0; x < output.width; ++x)
      rows_.push_back((y * down.stride * source_.width + x * across.stride) * source_.block);
  }
  for (size_t i = 0; i < shape_.panels.size(); ++i) {
    const Panel& panel = shape_.panels[i];
    if (i == 0 || panel.channels != shape_.panels[i - 1].channels)
      columns_.push_back(columns_for(panel.channels));
    columns_of_panel_.push_back(columns_.size() - 1);
  }
}

Columns ImplicitGemmBand::columns_for(ChannelRange channels) const {
  const Slide& down = shape_.sliding.down;
  const Slide& across = shape_.sliding.across;
  if (shape_.sliding.taps() == 1 && source_.block >= source_.channels)
    return Columns::in_a_row(channels.first, channels.count);
  std::vector<uint32_t> offsets;
  PrepackedPanels::for_each_column(channels, shape_.sliding.taps(), [&](size_t channel, size_t tap) {
    const size_t pixel =
        tap / across.kernel * down.dilation * source_.width + tap % across.kernel * across.dilation;
    offsets.push_back(source_.offset(0, channel, pixel));
  });
  return Columns(std::move(offsets));
}

const float* ImplicitGemmBand::band(const float* image, Share rows, float* scratch, bool is_new) const {
  const auto& [input, output, down, across] = shape_.sliding;
  if (padded_floats_ == 0) return image + rows.begin * down.stride * input.row_floats();
  if (!is_new) return scratch;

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

// A long panel is multiplied in slices of K, and the partial sums are carried from one to the next.
void ImplicitGemmBand::multiply(const Part& part, float* scratch) const {
  const Images& output = shape_.sliding.output;
  const Panel& panel = shape_.panels[part.panel];
  const Columns& columns = columns_[columns_of_panel_[part.panel]];
  const size_t width = panel.vectors * lanes_;
  const size_t slices =
      std::min(divide_up(shape_.depth_of(panel) * width, shape_.slice_floats), columns.offsets.size());
  const gemm::Result finished{
      part.epilogue, part.pixel_step, part.vector_step,
      part.last ? *part.last : Lanes::of(output, panel.first_filter + width - lanes_, lanes_)};
  float* partial_sums = scratch + padded_floats_;
  for (size_t i = 0; i < slices; ++i) {
    const Share slice(columns.offsets.size(), slices, i);
    gemm::multiply({
        .a = {part.band, std::span(rows_).first(part.rows * output.width),
              std::span(columns.offsets).subspan(slice.begin, slice.size()), columns.is_chunked},
        .b = {part.weights + slice.begin * columns.per_offset() * width, panel.vectors},
        .start = i == 0 ? gemm::Start{part.biases + panel.first_filter} : gemm::Start{partial_sums, width},
        .result = i + 1 == slices ? finished : gemm::Result{{partial_sums}, width, lanes_, {lanes_, lanes_}},
    });
  }
}

}  // namespace graphopt::cpu
