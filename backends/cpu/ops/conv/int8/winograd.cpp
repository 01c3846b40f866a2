#include <algorithm>
#include <array>
#include <cstring>

#include "base/rounding.h"
#include "cpu/microkernels/int8/pooling_winograd.h"
#include "cpu/ops/conv/int8/banded.h"
#include "platform/memory.h"

// Winograd F(2x2, 3x3) on int16: 16 multiplications for four results in place of 36, with exactly the same
// sums.

namespace graphopt::cpu {
namespace int8 {
namespace {

size_t words_per_point(const ConvShape& shape) { return divide_up<size_t>(shape.input.channels, 2); }

double count_tiles(const Images& output) {
  return product_of(output.count, divide_up<size_t>(output.height, 2), divide_up<size_t>(output.width, 2));
}

/// Each of the `parts` of the panels transforms the input anew.
Work winograd_work(const Problem& problem, const ConvShape& shape, size_t parts) {
  constexpr double kFmaCyclesPerTransform = 70;
  const size_t lanes = registers().lanes;
  const size_t words = words_per_point(shape);
  const double vectors = product_of(divide_up(shape.output.channels, lanes));
  Work work = problem.common_work(shape);
  work +=
      {.fma_cycles = count_tiles(shape.output) *
                     (vectors * product_of(kWinogradPoints, words + 2) * fma_cycles_per_word(Dot::Pmaddwd) +
                      kFmaCyclesPerTransform * (vectors + product_of(divide_up(words, lanes), parts))),
       .dram_bytes = vectors * product_of(lanes, kWinogradPoints, words, kWordBytes)};
  return work;
}

/// The bands for one set of sizes, and a thread's scratch memory.
struct WinogradTiling {
  WinogradTiling(const Problem& problem, const ConvShape& sizes, size_t panels, const KernelContext& context)
      : shape(sizes),
        tiles_across(divide_up<size_t>(shape.output.width, 2)),
        padded(shape, sizeof(int16_t), 2 * tiles_across),
        bands(shape, panels,
              {2 * std::max<size_t>(wanted_tiles(shape, context.block_scale) / tiles_across, 1), 2,
               microseconds(winograd_work(problem, shape, 1), 1, 1)},
              context.workers.threads()),
        padded_bytes(padded.bytes_for(shape, bands.rows)),
        // One spare cache line keeps the points from competing for a cache set.
        point_bytes(round_up(band_tiles() * padded.pixel_bytes, kAlignment) + kAlignment),
        sum_bytes(band_tiles() * registers().panel_vectors * registers().lanes * kWordBytes + kAlignment) {}

  /// Few tiles keep their transforms in cache. It takes more if each band has to fetch the weights again.
  static size_t wanted_tiles(const ConvShape& shape, double scale) {
    constexpr double kFewTiles = 24;
    const double cache = product_of(processor().l2_bytes);
    const double tile_bytes = product_of(kWinogradPoints, shape.input.channels, sizeof(int16_t));
    const bool do_weights_stay = tile_bytes * product_of(shape.output.channels) < cache / 2;
    return static_cast<size_t>(
        scale * (do_weights_stay ? kFewTiles : std::max(cache / 2 / tile_bytes, 2 * kFewTiles + 1)));
  }

  size_t band_tiles() const { return bands.rows / 2 * tiles_across; }
  size_t scratch_bytes() const {
    return padded_bytes + kWinogradPoints * (point_bytes + sum_bytes) + 4 * sum_bytes;
  }

  ConvShape shape;
  size_t tiles_across;
  PaddedBand padded;
  Bands bands;
  size_t padded_bytes;
  size_t point_bytes;
  size_t sum_bytes;
};

/// Twice the usual transform of three taps, which keeps it in integers.
std::array<int, 4> transformed(int a, int b, int c) { return {2 * a, a + b + c, a - b + c, 2 * c}; }

class WinogradKernel final : public BandedKernel {
 public:
  WinogradKernel(Problem problem, const KernelContext& context)
      : BandedKernel(std::move(problem), context),
        words_(words_per_point(problem_)),
        lanes_(registers().lanes),
        weights_(problem_, panels_,
                 {"winograd", kWinogradPoints * words_,
                  [&](const int16_t* filter, int32_t* words) { arrange(filter, words); }},
                 context.workers) {
    info_.name = "integer:winograd";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const std::optional<ConvShape> shape = problem_.shape_for(operands);
    if (!shape) return std::nullopt;
    const WinogradTiling tiling(problem_, *shape, panels_.size(), context_);
    std::vector<uint32_t> rows(tiling.band_tiles());
    for (size_t tile = 0; tile < rows.size(); ++tile) rows[tile] = tile * tiling.padded.pixel_bytes;
    BoundKernel bound =
        bind_bands(tiling, winograd_work(problem_, *shape, tiling.bands.parts), tiling.scratch_bytes(),
                   [this, rows = std::move(rows)](const WinogradTiling& own, const Band& band,
                                                  std::byte* scratch) { compute(own, rows, band, scratch); });
    bound.multiply_adds = count_tiles(shape->output) *
                          product_of(kWinogradPoints, shape->input.channels, shape->output.channels);
    return bound;
  }

 private:
  void arrange(const int16_t* filter, int32_t* words) const {
    const size_t channels = problem_.input.channels;
    std::vector<int16_t> points(kWinogradPoints * 2 * words_);
    for (size_t channel = 0; channel < channels; ++channel) {
      const auto column = [&](size_t x) {
        const int16_t* top = filter + x * channels + channel;
        return transformed(top[0], top[3 * channels], top[6 * channels]);
      };
      const std::array columns{column(0), column(1), column(2)};
      for (size_t y = 0; y < 4; ++y) {
        const auto row = transformed(columns[0][y], columns[1][y], columns[2][y]);
        for (size_t x = 0; x < 4; ++x)
          points[(4 * y + x) * 2 * words_ + channel] = static_cast<int16_t>(row[x]);
      }
    }
    std::memcpy(words, points.data(), points.size() * sizeof(int16_t));
  }

  void compute(const WinogradTiling& tiling, std::span<const uint32_t> offsets, const Band& band,
               std::byte* scratch) const {
    const size_t tile_rows = divide_up<size_t>(band.rows.size(), 2);
    const size_t across = tiling.tiles_across;
    const size_t channels = problem_.input.channels;
    const size_t image_step = tiling.padded.width * channels;
    std::byte* points = scratch + tiling.padded_bytes;
    tiling.padded.fill(tiling.shape, band.input, band.params,
                       {band.rows.begin, band.rows.begin + 2 * tile_rows}, scratch);
    for (size_t row = 0; row < tile_rows; ++row) {
      transform_tiles(reinterpret_cast<const int16_t*>(scratch) + 2 * row * image_step,
                      reinterpret_cast<int16_t*>(points) + row * across * channels,
                      {across, channels, image_step, tiling.point_bytes / sizeof(int16_t)});
    }

    static constexpr std::array<int32_t, kWidestPanel> kZeros{};
    static constexpr std::array<uint32_t, 1> kOneRun{};
    const size_t tiles = tile_rows * across;
    const size_t sum_step = tiling.sum_bytes / kWordBytes;
    auto* sums = reinterpret_cast<int32_t*>(points + kWinogradPoints * tiling.point_bytes);
    int32_t* lines = sums + kWinogradPoints * sum_step;
    const Images& output = tiling.shape.output;
    for (const Panel& panel : band.panels) {
      const size_t width = panel.vectors * lanes_;
      for (size_t point = 0; point < kWinogradPoints; ++point) {
        multiply({Dot::Pmaddwd,
                  {points + point * tiling.point_bytes, offsets.first(tiles), kOneRun, words_},
                  weights_.words_of(panel) + point * words_ * width,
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
          int8::requantize(band.epilogue,
                           {lines + line * apart, band.image * output.pixels() + (top + line) * output.width,
                            (is_dense ? rows : 1) * output.width, panel.first_filter, panel.filters});
        }
      }
    }
  }

  size_t words_;
  size_t lanes_;
  PrepackedWeights weights_;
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
  const auto problem = Problem::of(node, region);
  if (!problem || !applies(*problem)) return std::nullopt;
  const Bands bands = WinogradTiling(*problem, *problem, cut_into_panels(*problem).size(), context).bands;
  return problem->offer(
      node, region,
      microseconds(winograd_work(*problem, *problem, bands.parts), bands.tasks(), context.workers.threads()));
}

KernelPtr make_int8_winograd(const Node& node, const KernelContext& context) {
  return std::make_unique<WinogradKernel>(*Problem::of(node, Layout::ChannelsLast), context);
}

}  // namespace
}  // namespace int8

const KernelDef kInt8Winograd{.algorithm = "winograd_2x2",
                              .offer = int8::offer_int8_winograd,
                              .make = int8::make_int8_winograd,
                              .has_blocks = true,
                              .takes_free_sizes = true};

}  // namespace graphopt::cpu
