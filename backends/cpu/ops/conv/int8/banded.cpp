#include "cpu/ops/conv/int8/banded.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/rounding.h"
#include "cpu/ops/quantization/quantize.h"
#include "platform/memory.h"

namespace graphopt::cpu::int8 {
namespace {

/// A dynamically quantized input follows the quantizer's own scratch memory.
Quantized quantized_in_scratch(const KernelCall& call) {
  std::byte* start = call.scratch + kQuantizerScratchBytes;
  return {.bytes = reinterpret_cast<uint8_t*>(start + kAlignment),
          .scale = reinterpret_cast<float*>(start),
          .zero_point = reinterpret_cast<uint8_t*>(start + sizeof(float))};
}

/// The time of the busiest thread, in products of a pixel with a panel.
double makespan(const Bands& bands, size_t width, size_t panels, size_t threads) {
  constexpr double kPixelsPerFetchOfWeights = 4;
  constexpr double kPanelsPerCopyOfInput = 0.25;
  return product_of(divide_up(bands.tasks(), threads),
                    product_of(bands.rows, width) + kPixelsPerFetchOfWeights,
                    product_of(divide_up(panels, bands.parts)) + kPanelsPerCopyOfInput);
}

}  // namespace

double fma_cycles_per_word(Dot dot) {
  constexpr double kWideningShare = 0.4;
  const double product = registers().has_vnni ? 1 : 1.35;
  return product + (dot == Dot::Depthwise ? 1 : dot == Dot::Pmaddubsw ? kWideningShare : 0);
}

Bands::Bands(const ConvShape& shape, size_t panels, const Wish& wish, size_t threads)
    : images(shape.output.count) {
  constexpr double kClearGain = 0.85;
  constexpr double kLongestTaskMicroseconds = 4000;
  const size_t grains = divide_up(shape.output.height, wish.grain);
  const size_t fewest = divide_up(grains, std::max<size_t>(wish.rows / wish.grain, 1));
  const auto shared_by = [&](size_t threads_down, size_t threads_across) {
    Bands bands = *this;
    bands.rows = divide_up(grains, std::min(round_up(fewest, threads_down), grains)) * wish.grain;
    bands.per_image = divide_up(shape.output.height, bands.rows);
    bands.parts = threads_across;
    return bands;
  };
  if (threads == 1 || images * fewest >= 4 * threads) {
    *this = shared_by(1, 1);
  } else {
    // Threads split whichever is larger, the image or the weights, and each reads all of the other.
    const size_t weights = shape.output.channels * shape.taps() * shape.group_channels();
    *this = weights > shape.input.image_floats() && panels >= threads ? shared_by(1, threads)
                                                                      : shared_by(threads, 1);

    // Many threads may have to split both, to keep all of them busy.
    double to_beat = kClearGain * makespan(*this, shape.output.width, panels, threads);
    for (size_t across = 1; across <= std::min(threads, panels); ++across) {
      if (threads % across != 0) continue;
      const Bands other = shared_by(threads / across, across);
      if (const double time = makespan(other, shape.output.width, panels, threads); time < to_beat) {
        *this = other;
        to_beat = time;
      }
    }
  }
  const double excess = std::ceil(wish.microseconds / product_of(tasks(), kLongestTaskMicroseconds));
  if (excess > 1) parts = static_cast<size_t>(std::min(product_of(parts, excess), product_of(panels)));
}

size_t PaddedBand::bytes_for(const ConvShape& shape, size_t result_rows) const {
  return round_up(shape.down.reach(result_rows) * row_bytes() + kAlignment, kAlignment);
}

void PaddedBand::fill(const ConvShape& shape, const uint8_t* image, U8QuantParams params, Share result_rows,
                      std::byte* to) const {
  const Images& input = shape.input;
  const auto pad = [&](std::byte* first, size_t pixels) {
    if (pixels > 0) std::memset(first, element_bytes == 1 ? params.zero : 0, pixels * pixel_bytes);
  };
  const auto copy = [&](size_t row, std::byte* first, size_t pixels) {
    const uint8_t* from = image + row * input.row_floats();
    element_bytes == 1 ? flip(from, reinterpret_cast<uint8_t*>(first), pixels * input.channels, params)
                       : widen(from, reinterpret_cast<int16_t*>(first), pixels * input.channels, params);
  };
  const int64_t top = shape.down.start(result_rows.begin);
  const size_t rows = shape.down.reach(result_rows.size());
  const size_t before = std::min(shape.across.pad, width);
  const size_t inside = std::min(input.width, width - before);
  if (width == input.width && inside == width) {  // Its rows are copied at once.
    const size_t above = std::min<size_t>(std::max<int64_t>(-top, 0), rows);
    const size_t first = std::min<size_t>(std::max<int64_t>(top, 0), input.height);
    const size_t copied = std::min(input.height - first, rows - above);
    pad(to, above * width);
    copy(first, to + above * row_bytes(), copied * width);
    return pad(to + (above + copied) * row_bytes(), (rows - above - copied) * width);
  }
  for (size_t y = 0; y < rows; ++y, to += row_bytes()) {
    if (y % shape.down.stride >= shape.down.reach(1)) continue;  // No window reads it.
    if (const auto row = static_cast<size_t>(top + static_cast<int64_t>(y)); row < input.height) {
      pad(to, before);
      copy(row, to + before * pixel_bytes, inside);
      pad(to + (before + inside) * pixel_bytes, width - before - inside);
    } else {
      pad(to, width);
    }
  }
}

BandedKernel::BandedKernel(Problem problem, const KernelContext& context)
    : problem_(std::move(problem)), panels_(cut_into_panels(problem_)), context_(context) {
  info_.prepacked_inputs = problem_.prepacked_inputs;
}

BoundKernel BandedKernel::quantize_input(const ConvShape& shape) const {
  if (problem_.input_type != ElementType::Float32) return {};
  const size_t count = shape.input.image_floats();
  BoundKernel bound = quantize_dynamically(count, context_.workers.threads(), quantized_in_scratch);
  bound.scratch_bytes = kQuantizerScratchBytes + kAlignment + count;
  return bound;
}

Band BandedKernel::band_of(const KernelCall& call, const ConvShape& shape, const Bands& bands,
                           size_t task) const {
  const auto* images = call.input<uint8_t>(0);
  U8QuantParams params = problem_.input_params(call);
  if (problem_.input_type == ElementType::Float32) {
    const Quantized quantized = quantized_in_scratch(call);
    images = quantized.bytes;
    params = read_quant_params(quantized.scale, quantized.zero_point, ElementType::UInt8);
  }
  const size_t all_bands = bands.images * bands.per_image;
  const size_t image = task % all_bands / bands.per_image;
  const size_t first_row = task % bands.per_image * bands.rows;
  const Share panels(panels_.size(), bands.parts, task / all_bands);
  return {image,
          {first_row, std::min(first_row + bands.rows, shape.output.height)},
          std::span(panels_).subspan(panels.begin, panels.size()),
          images + image * shape.input.image_floats(),
          params,
          problem_.requantization(call, params)};
}

void BandedKernel::apply_int8_steps(const KernelCall& call, const Images& output, const Band& band) const {
  const size_t first_filter = band.panels.front().first_filter;
  const size_t filters = band.panels.back().first_filter + band.panels.back().filters - first_filter;
  const size_t first = output.offset(band.image, first_filter, band.rows.begin * output.width);
  const size_t pixels = band.rows.size() * output.width;
  if (filters == output.channels) return problem_.int8_steps.apply(call, first, pixels * filters);
  for (size_t pixel = 0; pixel < pixels; ++pixel)
    problem_.int8_steps.apply(call, first + pixel * output.channels, filters);
}

}  // namespace graphopt::cpu::int8
