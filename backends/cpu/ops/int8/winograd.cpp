#include <algorithm>
#include <array>
#include <cstring>

#include "base/sizes.h"
#include "cpu/microkernels/int8/windows.h"
#include "cpu/ops/int8/banded.h"
#include "platform/memory.h"

// F(2x2, 3x3) on 16-bit numbers: 16 products for four results where the definition has 36, and the same sums.

namespace graphopt::cpu {
namespace integer {
namespace {

struct WinogradArrangement {
  WinogradArrangement(const Problem& problem, Schedule schedule)
      : tiles_across(divide_up<size_t>(problem.output.width, 2)),
        staging(problem, sizeof(int16_t), 2 * tiles_across),
        words(divide_up<size_t>(problem.input.channels, 2)),
        panels(cut_into_panels(problem)),
        bands(problem, panels.size(),
              2 * std::max<size_t>(wanted_tiles(problem, schedule.block_scale) / tiles_across, 1), 2,
              schedule.workers) {}

  /// Few, whose transforms stay near, unless each band has to fetch the weights anew.
  static size_t wanted_tiles(const Problem& problem, double scale) {
    constexpr double kFewTiles = 24;
    const double cache = times(machine().cache_bytes);
    const double tile_bytes = times(kWinogradPoints, problem.input.channels, sizeof(int16_t));
    const bool do_weights_stay = tile_bytes * times(problem.output.channels) < cache / 2;
    return static_cast<size_t>(
        scale * (do_weights_stay ? kFewTiles : std::max(cache / 2 / tile_bytes, 2 * kFewTiles + 1)));
  }

  size_t band_tiles() const { return bands.rows / 2 * tiles_across; }

  size_t tiles_across;
  Staging staging;
  size_t words;
  std::vector<Panel> panels;
  Bands bands;
};

/// Twice the usual transform of three taps, which makes it whole.
std::array<int, 4> transformed(int a, int b, int c) { return {2 * a, a + b + c, a - b + c, 2 * c}; }

class WinogradKernel final : public BandedKernel {
 public:
  WinogradKernel(const Problem& problem, const WinogradArrangement& plan, Workers workers)
      : BandedKernel(problem, plan.panels, plan.bands, workers),
        plan_(plan),
        weights_(
            problem, panels_, "winograd", kWinogradPoints * plan.words,
            [&](const int16_t* filter, int32_t* words) { arrange(filter, words); }, workers),
        rows_(plan.band_tiles()),
        lanes_(units().lanes),
        // A line more than they need also keeps the points out of each other's sets in the cache.
        point_bytes_(round_up(plan.band_tiles() * plan.staging.pixel_bytes, kAlignment) + kAlignment),
        sum_bytes_(plan.band_tiles() * units().panel_vectors * lanes_ * kWordBytes + kAlignment),
        staged_bytes_(plan.staging.bytes_for(problem, bands_.rows)) {
    info_.name = "integer:winograd";
    info_.multiply_adds =
        times(problem.output.count, divide_up<size_t>(problem.output.height, 2), plan.tiles_across,
              kWinogradPoints, problem.input.channels, problem.output.channels);
    for (size_t tile = 0; tile < rows_.size(); ++tile) rows_[tile] = tile * plan.staging.pixel_bytes;
    reserve_for_each_thread(staged_bytes_ + kWinogradPoints * (point_bytes_ + sum_bytes_) + 4 * sum_bytes_);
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

  void compute(const Band& band, const uint8_t* image, Code code, const Finish& finish,
               std::byte* scratch) const override {
    const size_t tile_rows = divide_up<size_t>(band.rows.size(), 2);
    const size_t across = plan_.tiles_across;
    const size_t channels = problem_.input.channels;
    const size_t image_step = plan_.staging.width * channels;
    std::byte* points = scratch + staged_bytes_;
    plan_.staging.fill(problem_, image, code, {band.rows.begin, band.rows.begin + 2 * tile_rows}, scratch);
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
        multiply({Dot::Pairs,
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
          integer::finish(finish,
                          {lines + line * apart, band.image * output.pixels() + (top + line) * output.width,
                           (is_dense ? rows : 1) * output.width, panel.first_filter, panel.filters});
        }
      }
    }
  }

  WinogradArrangement plan_;
  PackedWeights weights_;
  std::vector<uint32_t> rows_;
  size_t lanes_;
  size_t point_bytes_;
  size_t sum_bytes_;
  size_t staged_bytes_;
};

bool applies(const Problem& problem) {
  const auto is_usual = [](const Slide& slide) {
    return slide.kernel == 3 && slide.stride == 1 && slide.dilation == 1;
  };
  // The results are four times as large before they are shifted back.
  return problem.groups == 1 && is_usual(problem.down) && is_usual(problem.across) &&
         times(4, problem.taps(), problem.input.channels, 255, 255) <= INT32_MAX;
}

std::optional<LayoutOffer> offer_int8_winograd(const Node& node, Layout region, Workers workers) {
  constexpr double kSlotsPerTransform = 70;
  const auto problem = Problem::of(node, region);
  if (!problem || !applies(*problem)) return std::nullopt;
  const WinogradArrangement plan(*problem, {workers});
  const size_t lanes = units().lanes;
  const double vectors = times(divide_up(problem->output.channels, lanes));
  const double tiles =
      times(problem->output.count, divide_up<size_t>(problem->output.height, 2), plan.tiles_across);
  Work work = problem->common_work();
  work += {.slots = tiles *
                    (vectors * times(kWinogradPoints, plan.words + 2) * slots_per_word(Dot::Pairs) +
                     kSlotsPerTransform * (vectors + times(divide_up(plan.words, lanes), plan.bands.parts))),
           .cold_bytes = vectors * times(lanes, kWinogradPoints, plan.words, kWordBytes)};
  return problem->offer(node, region, microseconds(work, plan.bands.tasks(), workers.threads()));
}

KernelPtr lower_int8_winograd(const Node& node, Schedule schedule) {
  const Problem problem = *Problem::of(node, Layout::ChannelsLast);
  return std::make_unique<WinogradKernel>(problem, WinogradArrangement(problem, schedule), schedule.workers);
}

}  // namespace
}  // namespace integer

const Algorithm kIntegerWinograd{"winograd_2x2", integer::offer_int8_winograd, integer::lower_int8_winograd};

}  // namespace graphopt::cpu
