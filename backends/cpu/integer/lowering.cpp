#include <algorithm>
#include <array>
#include <cstring>

#include "cpu/integer/banded.h"
#include "support/format.h"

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
        run_words(divide_up(run_length * staging.element_bytes, kWordBytes)),
        words(problem.taps() / run_taps * run_words),
        panels(cut_into_panels(problem)),
        bands(problem, panels.size(), wanted_rows(problem, schedule.block_scale), 1, schedule.workers),
        reads_in_place(dot == Dot::Quads && problem.image_type != ElementType::Int8 &&
                       run_length % kWordBytes == 0 && problem.down.pad + problem.across.pad == 0 &&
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

  Dot dot;
  Staging staging;
  size_t run_taps;
  size_t run_length;
  size_t run_words;
  size_t words;
  std::vector<Panel> panels;
  Bands bands;
  bool reads_in_place;
};

class LoweredKernel final : public BandedKernel {
 public:
  LoweredKernel(const Problem& problem, const Arrangement& plan, Workers workers)
      : BandedKernel(problem, plan.panels, plan.bands, workers),
        plan_(plan),
        weights_(
            problem, panels_, text("runs:{}:{}", plan.run_taps, static_cast<int>(plan.dot)), plan.words,
            [&](const int16_t* filter, int32_t* words) { arrange(filter, words); }, workers) {
    constexpr std::array kNames{"integer:quads", "integer:pairs", "integer:channels"};
    info_.name = kNames.at(static_cast<size_t>(plan.dot));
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
    const size_t pixels = band.rows.size() * output.width;
    const size_t first_pixel = band.image * output.pixels() + band.rows.begin * output.width;
    const int32_t zero = plan_.dot == Dot::Pairs ? 0 : code.zero;
    alignas(kAlignment) std::array<int32_t, kWidestPanel> start{};
    alignas(kAlignment) std::array<int32_t, kMostRows * kWidestPanel> sums;
    for (const Panel& panel : band.panels) {
      const int32_t* weight_sums = weights_.sums_of(panel);
      for (size_t i = 0; i < panel.filters; ++i) start[i] = -zero * weight_sums[i];
      const std::byte* channels =
          left + problem_.channels_of(panel.first_filter, 1).first * plan_.staging.element_bytes;
      for (size_t done = 0, count = 0; done < pixels; done += count) {
        count = pixels - done <= kMostRows ? pixels - done : kUsualRows;
        multiply({plan_.dot,
                  {channels, std::span(rows_).subspan(done, count), runs_, plan_.run_words},
                  weights_.words_of(panel),
                  panel.vectors,
                  start.data(),
                  sums.data(),
                  pixels,
                  done});
        integer::finish(finish, {sums.data(), first_pixel + done, count, panel.first_filter, panel.filters});
      }
    }
  }

  Arrangement plan_;
  PackedWeights weights_;
  std::vector<uint32_t> rows_;
  std::vector<uint32_t> runs_;
};

template <bool kIsDepthwise>
std::optional<LayoutOffer> offer(const Node& node, Layout region, Workers workers) {
  const auto problem = Problem::of(node, region);
  if (!problem) return std::nullopt;
  const Arrangement plan(*problem, {workers});
  if ((plan.dot == Dot::Channels) != kIsDepthwise) return std::nullopt;
  const double vectors = times(plan.panels.back().first_vector + plan.panels.back().vectors);
  const double weight_bytes = vectors * times(units().lanes, plan.words, kWordBytes);
  Work work = problem->common_work();
  work += {.slots = vectors * times(problem->output.count, problem->output.pixels(), plan.words + 2) *
                    slots_per_word(plan.dot),
           .cold_bytes = weight_bytes};
  return problem->offer(node, region, microseconds(work, plan.bands.tasks(), workers.threads()));
}

KernelPtr lower(const Node& node, Schedule schedule) {
  const Problem problem = *Problem::of(node, node.output()->type().layout());
  return std::make_unique<LoweredKernel>(problem, Arrangement(problem, schedule), schedule.workers);
}

}  // namespace
}  // namespace integer

const Algorithm kIntegerLowering{"lowering", integer::offer<false>, integer::lower};
const Algorithm kIntegerDepthwise{"depthwise", integer::offer<true>, integer::lower};

}  // namespace graphopt::cpu
