#include <algorithm>
#include <array>
#include <cstring>

#include "cpu/microkernels/int8/pooling_winograd.h"
#include "cpu/ops/conv/int8/banded.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

// Winograd F(2x2, 3x3) on int16: 16 multiplications for four results in place of 36, with exactly the same
// sums.

namespace graphopt::cpu {
namespace int8 {
namespace {

struct WinogradBlocking {
  WinogradBlocking(const Problem& problem, const KernelContext& context)
      : tiles_across(divide_up<size_t>(problem.output.width, 2)),
        padded(problem, sizeof(int16_t), 2 * tiles_across),
        words(divide_up<size_t>(problem.input.channels, 2)),
        panels(cut_into_panels(problem)),
        bands(problem, panels.size(),
              2 * std::max<size_t>(wanted_tiles(problem, context.block_scale) / tiles_across, 1), 2,
              context.workers) {}

  /// Few tiles keep their transforms in cache. It takes more if each band has to fetch the weights again.
  static size_t wanted_tiles(const Problem& problem, double scale) {
    constexpr double kFewTiles = 24;
    const double cache = product_of(processor().l2_bytes);
    const double tile_bytes = product_of(kWinogradPoints, problem.input.channels, sizeof(int16_t));
    const bool do_weights_stay = tile_bytes * product_of(problem.output.channels) < cache / 2;
    return static_cast<size_t>(
        scale * (do_weights_stay ? kFewTiles : std::max(cache / 2 / tile_bytes, 2 * kFewTiles + 1)));
  }

  size_t band_tiles() const { return bands.rows / 2 * tiles_across; }

  size_t tiles_across;
  PaddedBand padded;
  size_t words;
  std::vector<Panel> panels;
  Bands bands;
};

/// Twice the usual transform of three taps, which keeps it in integers.
std::array<int, 4> transformed(int a, int b, int c) { return {2 * a, a + b + c, a - b + c, 2 * c}; }

class WinogradKernel final : public BandedKernel {
 public:
  WinogradKernel(const Problem& problem, const WinogradBlocking& plan, Workers workers)
      : BandedKernel(problem, plan.panels, plan.bands, workers),
        plan_(plan),
        weights_(
            problem, panels_, "winograd", kWinogradPoints * plan.words,
            [&](const int16_t* filter, int32_t* words) { arrange(filter, words); }, workers),
        rows_(plan.band_tiles()),
        lanes_(registers().lanes),
        // One spare cache line keeps the points from competing for a cache set.
        point_bytes_(round_up(plan.band_tiles() * plan.padded.pixel_bytes, kAlignment) + kAlignment),
        sum_bytes_(plan.band_tiles() * registers().panel_vectors * lanes_ * kWordBytes + kAlignment),
        padded_bytes_(plan.padded.bytes_for(problem, bands_.rows)) {
    info_.name = "integer:winograd";
    info_.multiply_adds =
        product_of(problem.output.count, divide_up<size_t>(problem.output.height, 2), plan.tiles_across,
                   kWinogradPoints, problem.input.channels, problem.output.channels);
    for (size_t tile = 0; tile < rows_.size(); ++tile) rows_[tile] = tile * plan.padded.pixel_bytes;
    reserve_for_each_thread(padded_bytes_ + kWinogradPoints * (point_bytes_ + sum_bytes_) + 4 * sum_bytes_);
  }

 private:
  void arrange(const int16_t* filter, int32_t* words) const {
    const size_t channels = problem_.input.channels;
    std::vector<int16_t> points(kWinogradPoints * 2 * plan_.words);
    for (size_t channel = 0; channel < channels; ++channel) {
      const auto column = [&](size_t x) {
        const int16_t* top = filter + x * channels + channel;
        return transformed(top[0], top[3 * channels], top[6 * channels]);
      };
      const std::array columns{column(0), column(1), column(2)};
      for (size_t y = 0; y < 4; ++y) {
        const auto row = transformed(columns[0][y], columns[1][y], columns[2][y]);
        for (size_t x = 0; x < 4; ++x)
          points[(4 * y + x) * 2 * plan_.words + channel] = static_cast<int16_t>(row[x]);
      }
    }
    std::memcpy(words, points.data(), points.size() * sizeof(int16_t));
  }

  void compute(const Band& band, const uint8_t* image, U8QuantParams params, const Requantization& epilogue,
               std::byte* scratch) const override {
    const size_t tile_rows = divide_up<size_t>(band.rows.size(), 2);
    const size_t across = plan_.tiles_across;
    const size_t channels = problem_.input.channels;
    const size_t image_step = plan_.padded.width * channels;
    std::byte* points = scratch + padded_bytes_;
    plan_.padded.fill(problem_, image, params, {band.rows.begin, band.rows.begin + 2 * tile_rows}, scratch);
    for (size_t row = 0; row < tile_rows; ++row) {
      transform_tiles(reinterpret_cast<const int16_t*>(scratch) + 2 * row * image_step,
                      reinterpret_cast<int16_t*>(points) + row * across * channels,
                      {across, channels, image_step, point_bytes_ / sizeof(int16_t)});
    }

    static constexpr std::array<int32_t, kWidestPanel> kZeros{};
    static constexpr std::array<uint32_t, 1> kOneRun{};
    const size_t tiles = tile_rows * across;
    const size_t sum_step = sum_bytes_ / kWordBytes;
    auto* sums = reinterpret_cast<int32_t*>(points + kWinogradPoints * point_bytes_);
    int32_t* lines = sums + kWinogradPoints * sum_step;
    const Images& output = problem_.output;
    for (const Panel& panel : band.panels) {
      const size_t width = panel.vectors * lanes_;
      for (size_t point = 0; point < kWinogradPoints; ++point) {
        multiply({Dot::Pmaddwd,
                  {points + point * point_bytes_, std::span(rows_).first(tiles), kOneRun, plan_.words},
                  weights_.words_of(panel) + point * plan_.words * width,
                  panel.vectors,
                  kZeros.data(),
                  sums + point * sum_step,
                  tiles});
      }
      const size_t line_step = output.width * width;
      for (size_t row = 0; row < tile_rows; ++row) {
        const size_t top = band.rows.begin + 2 * row;
        const size_t apart = 2 * across * width;
        restore_tiles(sums + row * across * width, lines, {across, width, apart, sum_step});
        const size_t rows = std::min<size_t>(2, band.rows.end - top);
        const bool is_dense = apart == line_step;
        for (size_t line = 0; line < (is_dense ? 1 : rows); ++line) {
          int8::requantize(epilogue,
                           {lines + line * apart, band.image * output.pixels() + (top + line) * output.width,
                            (is_dense ? rows : 1) * output.width, panel.first_filter, panel.filters});
        }
      }
    }
  }

  WinogradBlocking plan_;
  PrepackedWeights weights_;
  std::vector<uint32_t> rows_;
  size_t lanes_;
  size_t point_bytes_;
  size_t sum_bytes_;
  size_t padded_bytes_;
};

bool applies(const Problem& problem) {
  const auto is_usual = [](const Slide& slide) {
    return slide.kernel == 3 && slide.stride == 1 && slide.dilation == 1;
  };
  // The results are four times as large before they are shifted back.
  return problem.groups == 1 && is_usual(problem.down) && is_usual(problem.across) &&
         product_of(4, problem.taps(), problem.input.channels, 255, 255) <= INT32_MAX;
}

std::optional<LayoutOffer> offer_int8_winograd(const Node& node, Layout region,
                                               const KernelContext& context) {
  constexpr double kFmaCyclesPerTransform = 70;
  const auto problem = Problem::of(node, region);
  if (!problem || !applies(*problem)) return std::nullopt;
  const WinogradBlocking plan(*problem, context);
  const size_t lanes = registers().lanes;
  const double vectors = product_of(divide_up(problem->output.channels, lanes));
  const double tiles =
      product_of(problem->output.count, divide_up<size_t>(problem->output.height, 2), plan.tiles_across);
  Work work = problem->common_work();
  work +=
      {.fma_cycles =
           tiles *
           (vectors * product_of(kWinogradPoints, plan.words + 2) * fma_cycles_per_word(Dot::Pmaddwd) +
            kFmaCyclesPerTransform * (vectors + product_of(divide_up(plan.words, lanes), plan.bands.parts))),
       .dram_bytes = vectors * product_of(lanes, kWinogradPoints, plan.words, kWordBytes)};
  return problem->offer(node, region, microseconds(work, plan.bands.tasks(), context.workers.threads()));
}

KernelPtr make_int8_winograd(const Node& node, const KernelContext& context) {
  const Problem problem = *Problem::of(node, Layout::ChannelsLast);
  return std::make_unique<WinogradKernel>(problem, WinogradBlocking(problem, context), context.workers);
}

}  // namespace
}  // namespace int8

const KernelDef kInt8Winograd{.algorithm = "winograd_2x2",
                              .offer = int8::offer_int8_winograd,
                              .make = int8::make_int8_winograd,
                              .has_blocks = true};

}  // namespace graphopt::cpu
