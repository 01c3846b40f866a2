#include <algorithm>
#include <array>
#include <cstring>

#include "base/format.h"
#include "base/sizes.h"
#include "cpu/microkernels/int8/amx.h"
#include "cpu/ops/int8/banded.h"
#include "platform/memory.h"

// A convolution of bytes as one matrix product, whose rows are the windows, read where they lie.

namespace graphopt::cpu {
namespace integer {
namespace {

/// So many rows of sums wait for their epilogue in the first-level cache.
constexpr size_t kUsualRows = 48;
constexpr size_t kMostRows = 64;

struct Arrangement {
  Arrangement(const Problem& problem, Schedule schedule)
      : dot(problem.is_depthwise() && problem.groups > 1        ? Dot::Channels
            : units().has_vnni && problem.has_centred_weights() ? Dot::Quads
                                                                : Dot::Pairs),
        staging(problem, dot == Dot::Pairs ? 2 : 1, problem.output.width),
        // The taps of a window's row are neighbours in memory.
        run_taps(problem.groups == 1 && problem.across.dilation == 1 ? problem.across.kernel : 1),
        run_length(run_taps * problem.group_channels()),
        tile_words(dot == Dot::Quads && has_tiles() ? Tiles::size_for(divide_up(run_length, kWordBytes)) : 0),
        run_words(round_up(divide_up(run_length * staging.element_bytes, kWordBytes),
                           std::max<size_t>(tile_words, 1))),
        words(problem.taps() / run_taps * run_words),
        panels(cut_into_panels(problem)),
        bands(problem, panels.size(), wanted_rows(problem, schedule.block_scale), 1, schedule.workers),
        reads_in_place(dot == Dot::Quads && problem.image_type != ElementType::Int8 &&
                       run_length == run_words * kWordBytes && problem.down.pad + problem.across.pad == 0 &&
                       staging.width <= problem.input.width &&
                       problem.down.reach(problem.output.height) <= problem.input.height) {
    if (reads_in_place) staging.width = problem.input.width;
  }

  /// A band stays in the first-level cache if the weights fit the second. If they do not, each band has to
  /// fetch them anew, and so is as large as can be.
  size_t wanted_rows(const Problem& problem, double scale) const {
    constexpr double kSmallBand = 32 << 10;
    const double cache = times(machine().cache_bytes);
    const double bytes =
        times(problem.output.channels, words, kWordBytes) < cache / 4 ? kSmallBand : cache / 3;
    const double row_bytes =
        times(staging.row_bytes(), problem.down.stride) + times(problem.output.row_floats());
    return static_cast<size_t>(
        scale * std::max(bytes / row_bytes, times(divide_up(kUsualRows, problem.output.width))));
  }

  /// So many results in a row have windows that lie evenly spaced.
  static size_t line_of(const Problem& problem, size_t rows) {
    return problem.output.width > 1 ? problem.output.width : rows;
  }

  /// A tile takes as long for one row as a vector does for this many.
  bool uses_tiles(size_t line) const { return tile_words > 0 && line >= 4; }

  Dot dot;
  Staging staging;
  size_t run_taps;
  size_t run_length;
  size_t tile_words;  ///< 0 without AMX.
  size_t run_words;
  size_t words;
  std::vector<Panel> panels;
  Bands bands;
  bool reads_in_place;
};

/// The product of a band with a panel.
struct Job {
  const Panel& panel;
  const std::byte* left;
  size_t first_pixel;
  size_t pixels;
  const int32_t* start;
  int32_t* sums;
  const Finish& epilogue;

  void finish_pixels(int32_t* from, size_t first, size_t count) const {
    finish(epilogue, {from, first_pixel + first, count, panel.first_filter, panel.filters});
  }
};

class LoweredKernel final : public BandedKernel {
 public:
  LoweredKernel(const Problem& problem, const Arrangement& plan, Workers workers)
      : BandedKernel(problem, plan.panels, plan.bands, workers),
        plan_(plan),
        weights_(
            problem, panels_,
            text("runs:{}:{}:{}", plan.run_taps, plan.run_words, static_cast<int>(plan.dot)), plan.words,
            [&](const int16_t* filter, int32_t* words) { arrange(filter, words); }, workers) {
    constexpr std::array kNames{"integer:quads", "integer:pairs", "integer:channels"};
    info_.name = plan.uses_tiles(Arrangement::line_of(problem, bands_.rows))
                     ? "integer:tiles"
                     : kNames.at(static_cast<size_t>(plan.dot));
    const auto offset = [&](size_t y, size_t x) {
      return static_cast<uint32_t>(y * plan.staging.row_bytes() + x * plan.staging.pixel_bytes);
    };
    for (size_t y = 0; y < bands_.rows; ++y) {
      for (size_t x = 0; x < problem.output.width; ++x)
        rows_.push_back(offset(y * problem.down.stride, x * problem.across.stride));
    }
    for (size_t y = 0; y < problem.down.kernel; ++y) {
      for (size_t x = 0; x < problem.across.kernel; x += plan.run_taps)
        runs_.push_back(offset(y * problem.down.dilation, x * problem.across.dilation));
    }
    reserve_for_each_thread(plan.reads_in_place ? 0 : plan.staging.bytes_for(problem, bands_.rows));
  }

 private:
  /// A run's last word reads past it, and has zeros there.
  void arrange(const int16_t* filter, int32_t* words) const {
    for (size_t done = 0; done < plan_.words; done += plan_.run_words, filter += plan_.run_length) {
      if (plan_.dot == Dot::Quads) {
        std::transform(filter, filter + plan_.run_length, reinterpret_cast<uint8_t*>(words + done),
                       [](int16_t weight) { return static_cast<uint8_t>(weight); });
      } else {
        std::memcpy(words + done, filter, plan_.run_length * sizeof(int16_t));
      }
    }
  }

  void compute(const Band& band, const uint8_t* image, Code code, const Finish& finish,
               std::byte* scratch) const override {
    const std::byte* left = scratch;
    if (plan_.reads_in_place) {
      left = reinterpret_cast<const std::byte*>(image) +
             problem_.down.start(band.rows.begin) * plan_.staging.row_bytes();
    } else {
      plan_.staging.fill(problem_, image, code, band.rows, scratch);
    }
    const Images& output = problem_.output;
    const size_t line = Arrangement::line_of(problem_, band.rows.size());
    std::optional<Tiles> tiles;
    if (plan_.uses_tiles(line)) tiles.emplace(Tiles::size_for(line), plan_.tile_words);
    const int32_t zero = plan_.dot == Dot::Pairs ? 0 : code.zero;
    alignas(kAlignment) std::array<int32_t, kWidestPanel> start{};
    alignas(kAlignment) std::array<int32_t, kMostRows * kWidestPanel> sums;
    for (const Panel& panel : band.panels) {
      const int32_t* weight_sums = weights_.sums_of(panel);
      for (size_t i = 0; i < panel.filters; ++i) start[i] = -zero * weight_sums[i];
      const Job job{panel,
                    left + problem_.channels_of(panel.first_filter, 1).first * plan_.staging.element_bytes,
                    band.image * output.pixels() + band.rows.begin * output.width,
                    band.rows.size() * output.width,
                    start.data(),
                    sums.data(),
                    finish};
      tiles ? multiply_on(*tiles, line, job) : multiply_on_vectors(job);
    }
  }

  void multiply_on_vectors(const Job& job) const {
    for (size_t done = 0, count = 0; done < job.pixels; done += count) {
      count = job.pixels - done <= kMostRows ? job.pixels - done : kUsualRows;
      multiply({plan_.dot,
                {job.left, std::span(rows_).subspan(done, count), runs_, plan_.run_words},
                weights_.words_of(job.panel),
                job.panel.vectors,
                job.start,
                job.sums,
                job.pixels,
                done});
      job.finish_pixels(job.sums, done, count);
    }
  }

  /// The last tile of a line steps back to end with it, so that none reads too far.
  void multiply_on(const Tiles& tiles, size_t line, const Job& job) const {
    const size_t height = Tiles::size_for(line);
    const size_t width = job.panel.vectors * units().lanes;
    const Tiles::Factors factors{rows_[1],          runs_,    plan_.run_words, weights_.words_of(job.panel),
                                 job.panel.vectors, job.start};
    const size_t panel_bytes = plan_.words * width * kWordBytes;
    const uintptr_t next_panel = reinterpret_cast<uintptr_t>(factors.panel) + panel_bytes;
    const size_t pairs = divide_up(job.pixels / line * divide_up(line, height), size_t{2});
    Tiles::Ahead ahead{next_panel, next_panel + panel_bytes, divide_up(2 * plan_.tile_words, pairs)};

    // A tile that has stepped back finds room before the sums.
    int32_t* sums = job.sums + Tiles::kLargest * width;
    for (size_t done = 0, line_end = line; done < job.pixels;) {
      std::array<Tiles::Place, 2> places{};
      size_t count = 0;
      size_t end = done;
      for (; count < places.size() && end < job.pixels; ++count) {
        if (end == line_end) line_end += line;
        end = std::min(end + height, line_end);
        places.at(count) = {job.left + rows_[end - height], sums + (end - done) * width - height * width};
      }
      tiles.multiply(std::span(places).first(count), factors, ahead);
      job.finish_pixels(sums, done, end - done);
      done = end;
    }
  }

  Arrangement plan_;
  PackedWeights weights_;
  std::vector<uint32_t> rows_;
  std::vector<uint32_t> runs_;
};

template <bool kIsDepthwise>
std::optional<LayoutOffer> offer_int8_implicit_gemm(const Node& node, Layout region, Workers workers) {
  const auto problem = Problem::of(node, region);
  if (!problem) return std::nullopt;
  const Arrangement plan(*problem, {workers});
  if ((plan.dot == Dot::Channels) != kIsDepthwise) return std::nullopt;
  const double vectors = times(plan.panels.back().first_vector + plan.panels.back().vectors);
  const double weight_bytes = vectors * times(units().lanes, plan.words, kWordBytes);
  constexpr double kSlotsPerTileRow = 3.5;
  const double slots = plan.uses_tiles(Arrangement::line_of(*problem, plan.bands.rows))
                           ? kSlotsPerTileRow / times(plan.tile_words)
                           : slots_per_word(plan.dot);
  Work work = problem->common_work();
  work += {.slots = vectors * times(problem->output.count, problem->output.pixels(), plan.words + 2) * slots,
           .cold_bytes = weight_bytes};
  return problem->offer(node, region, microseconds(work, plan.bands.tasks(), workers.threads()));
}

KernelPtr lower_int8_implicit_gemm(const Node& node, Schedule schedule) {
  const Problem problem = *Problem::of(node, node.output()->type().layout());
  return std::make_unique<LoweredKernel>(problem, Arrangement(problem, schedule), schedule.workers);
}

}  // namespace
}  // namespace integer

const Algorithm kIntegerLowering{"lowering", integer::offer_int8_implicit_gemm<false>,
                                 integer::lower_int8_implicit_gemm};
const Algorithm kIntegerDepthwise{"depthwise", integer::offer_int8_implicit_gemm<true>,
                                  integer::lower_int8_implicit_gemm};

}  // namespace graphopt::cpu
