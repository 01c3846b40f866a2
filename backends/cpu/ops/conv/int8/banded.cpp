#include "cpu/ops/conv/int8/banded.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "cpu/ops/quantization/quantize.h"
#include "platform/memory.h"
#include "platform/weight_memory.h"
#include "tensor/sizes.h"

namespace graphopt::cpu::int8 {

std::vector<Panel> cut_into_panels(const Problem& problem) {
  const Registers core = registers();
  const size_t filters = problem.is_depthwise() ? problem.output.channels : problem.group_filters();
  const size_t vectors = divide_up(filters, core.lanes);
  const size_t count = divide_up(vectors, core.panel_vectors);
  std::vector<Panel> panels;
  for (size_t first = 0, done = 0; first < problem.output.channels; first += filters) {
    for (size_t i = 0; i < count; ++i) {
      const Share share(vectors, count, i);
      const size_t begin = share.begin * core.lanes;
      panels.push_back(
          {first + begin, std::min(share.end * core.lanes, filters) - begin, share.size(), done});
      done += share.size();
    }
  }
  return panels;
}

double fma_cycles_per_word(Dot dot) {
  const double product = registers().has_vnni ? 1 : 1.35;
  return dot == Dot::Depthwise ? product + 1 : product;
}

PrepackedWeights::PrepackedWeights(const Problem& problem, const std::vector<Panel>& panels,
                                   std::string_view form, size_t words,
                                   absl::FunctionRef<void(const int16_t*, int32_t*)> arrange, Workers workers)
    : lanes_(registers().lanes), vectors_(panels.back().first_vector + panels.back().vectors), words_(words) {
  bytes_ = problem.weights->prepacked(problem.key_for(form), [&](const Tensor& plain) {
    const size_t size = vectors_ * lanes_ * (words + 1) * kWordBytes;
    const std::shared_ptr<std::byte> bytes = allocate_weight_bytes(size);
    auto* packed = reinterpret_cast<int32_t*>(bytes.get());
    workers.run(panels.size(), [&](size_t index) {
      const Panel& panel = panels[index];
      const size_t width = panel.vectors * lanes_;
      int32_t* to = packed + panel.first_vector * lanes_ * words;
      int32_t* sums = packed + (vectors_ * words + panel.first_vector) * lanes_;
      std::vector<int16_t> filter(problem.taps() * problem.group_channels());
      std::vector<int32_t> arranged(width * words);
      std::fill_n(sums, width, 0);
      for (size_t lane = 0; lane < panel.filters; ++lane) {
        problem.read_filter(plain, panel.first_filter + lane, filter.data());
        arrange(filter.data(), &arranged[lane * words]);
        sums[lane] = std::reduce(filter.begin(), filter.end(), int32_t{0}, std::plus<int32_t>());
      }
      for (size_t word = 0; word < words; ++word) {
        for (size_t lane = 0; lane < width; ++lane) *to++ = arranged[lane * words + word];
      }
    });
    return ir::PrepackedWeight{bytes, size};
  });
}

Bands::Bands(const Problem& problem, size_t panels, size_t wanted_rows, size_t grain, Workers workers)
    : images(problem.output.count) {
  const size_t threads = workers.threads();
  const size_t grains = divide_up(problem.output.height, grain);
  per_image = divide_up(grains, std::max<size_t>(wanted_rows / grain, 1));
  if (threads > 1 && images * per_image < 4 * threads) {
    // Threads split whichever is larger, the image or the weights, and each reads all of the other.
    if (problem.weights->type().byte_size() > problem.input.image_floats() && panels >= threads) {
      parts = threads;
    } else {
      per_image = std::min(round_up(per_image, threads), grains);
    }
  }
  rows = divide_up(grains, per_image) * grain;
  per_image = divide_up(problem.output.height, rows);
}

size_t PaddedBand::bytes_for(const Problem& problem, size_t result_rows) const {
  return round_up(problem.down.reach(result_rows) * row_bytes() + kAlignment, kAlignment);
}

void PaddedBand::fill(const Problem& problem, const uint8_t* image, U8QuantParams params, Share result_rows,
                      std::byte* to) const {
  const Images& input = problem.input;
  const auto pad = [&](std::byte* first, size_t pixels) {
    if (pixels > 0) std::memset(first, element_bytes == 1 ? params.zero : 0, pixels * pixel_bytes);
  };
  const auto copy = [&](size_t row, std::byte* first, size_t pixels) {
    const uint8_t* from = image + row * input.row_floats();
    element_bytes == 1 ? flip(from, reinterpret_cast<uint8_t*>(first), pixels * input.channels, params)
                       : widen(from, reinterpret_cast<int16_t*>(first), pixels * input.channels, params);
  };
  const int64_t top = problem.down.start(result_rows.begin);
  const size_t rows = problem.down.reach(result_rows.size());
  const size_t before = std::min(problem.across.pad, width);
  const size_t inside = std::min(input.width, width - before);
  if (width == input.width && inside == width && top >= 0 && top + rows <= input.height)
    return copy(top, to, rows * width);
  for (size_t y = 0; y < rows; ++y, to += row_bytes()) {
    if (y % problem.down.stride >= problem.down.reach(1)) continue;  // No window reads it.
    if (const auto row = static_cast<size_t>(top + static_cast<int64_t>(y)); row < input.height) {
      pad(to, before);
      copy(row, to + before * pixel_bytes, inside);
      pad(to + (before + inside) * pixel_bytes, width - before - inside);
    } else {
      pad(to, width);
    }
  }
}

BandedKernel::BandedKernel(Problem problem, std::vector<Panel> panels, Bands bands, Workers workers)
    : problem_(std::move(problem)), panels_(std::move(panels)), bands_(bands), workers_(workers) {
  info_.prepacked_inputs = problem_.prepacked_inputs;
}

size_t BandedKernel::quantized_bytes() const {
  return problem_.input_type == ElementType::Float32 ? round_up(problem_.input.image_floats(), kAlignment)
                                                     : 0;
}

void BandedKernel::reserve_for_each_thread(size_t bytes) {
  thread_bytes_ = round_up(bytes, kAlignment);
  info_.scratch_bytes = quantized_bytes() + thread_bytes_ * Tasks::threads_for(bands_.tasks(), workers_);
}

void BandedKernel::run(const KernelCall& call) const {
  const auto* images = call.input<uint8_t>(0);
  U8QuantParams params = problem_.input_params(call);
  if (quantized_bytes() > 0) {
    auto* bytes = reinterpret_cast<uint8_t*>(call.scratch);
    params = to_u8_params(
        quantize_dynamically(call.input<float>(0), bytes, problem_.input.image_floats(), workers_));
    images = bytes;
  }
  const Requantization epilogue = problem_.requantization(call, params);
  Tasks(bands_.tasks(), workers_).run([&](size_t task, size_t thread) {
    const size_t bands = bands_.images * bands_.per_image;
    const Share panels(panels_.size(), bands_.parts, task / bands);
    const size_t first_row = task % bands_.per_image * bands_.rows;
    const Band band{task % bands / bands_.per_image,
                    {first_row, std::min(first_row + bands_.rows, problem_.output.height)},
                    std::span(panels_).subspan(panels.begin, panels.size())};
    compute(band, images + band.image * problem_.input.image_floats(), params, epilogue,
            call.scratch + quantized_bytes() + thread * thread_bytes_);
    if (problem_.int8_steps.size() > 0) apply_int8_steps(call, band);
  });
}

void BandedKernel::apply_int8_steps(const KernelCall& call, const Band& band) const {
  const Images& output = problem_.output;
  const size_t first_filter = band.panels.front().first_filter;
  const size_t filters = band.panels.back().first_filter + band.panels.back().filters - first_filter;
  const size_t first = output.offset(band.image, first_filter, band.rows.begin * output.width);
  const size_t pixels = band.rows.size() * output.width;
  if (filters == output.channels) return problem_.int8_steps.apply(call, first, pixels * filters);
  for (size_t pixel = 0; pixel < pixels; ++pixel)
    problem_.int8_steps.apply(call, first + pixel * output.channels, filters);
}

}  // namespace graphopt::cpu::int8
