#include <algorithm>
#include <array>
#include <cstring>

#include "base/format.h"
#include "cpu/microkernels/int8/amx.h"
#include "cpu/ops/conv/int8/banded.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

// An int8 convolution as an implicit GEMM (im2col): the rows of A are the input windows, read in place.

namespace graphopt::cpu {
namespace int8 {
namespace {

/// This many rows of accumulators stay in the L1 cache until their epilogue runs.
constexpr size_t kUsualRows = 48;
constexpr size_t kMostRows = 64;

struct Blocking {
  Blocking(const Problem& problem, const KernelContext& context)
      : dot(problem.is_depthwise() && problem.groups > 1            ? Dot::Depthwise
            : registers().has_vnni && problem.has_centred_weights() ? Dot::Vnni
                                                                    : Dot::Pmaddwd),
        padded(problem, dot == Dot::Pmaddwd ? 2 : 1, problem.output.width),
        // The taps of a window's row are neighbours in memory.
        run_taps(problem.groups == 1 && problem.across.dilation == 1 ? problem.across.kernel : 1),
        run_length(run_taps * problem.group_channels()),
        amx_words(dot == Dot::Vnni && has_amx() ? AmxTiles::size_for(divide_up(run_length, kWordBytes)) : 0),
        run_words(round_up(divide_up(run_length * padded.element_bytes, kWordBytes),
                           std::max<size_t>(amx_words, 1))),
        words(problem.taps() / run_taps * run_words),
        panels(cut_into_panels(problem)),
        bands(problem, panels.size(), wanted_rows(problem, context.block_scale), 1, context.workers),
        reads_in_place(dot == Dot::Vnni && problem.input_type != ElementType::Int8 &&
                       run_length == run_words * kWordBytes && problem.down.pad + problem.across.pad == 0 &&
                       padded.width <= problem.input.width &&
                       problem.down.reach(problem.output.height) <= problem.input.height) {
    if (reads_in_place) padded.width = problem.input.width;
  }

  /// A band stays in the first-level cache if the weights fit the second. If they do not, each band has to
  /// fetch them anew, and so is as large as can be.
  size_t wanted_rows(const Problem& problem, double scale) const {
    constexpr double kSmallBand = 32 << 10;
    const double cache = product_of(processor().l2_bytes);
    const double bytes =
        product_of(problem.output.channels, words, kWordBytes) < cache / 4 ? kSmallBand : cache / 3;
    const double row_bytes =
        product_of(padded.row_bytes(), problem.down.stride) + product_of(problem.output.row_floats());
    return static_cast<size_t>(
        scale * std::max(bytes / row_bytes, product_of(divide_up(kUsualRows, problem.output.width))));
  }

  /// How many consecutive results have evenly spaced windows.
  static size_t line_of(const Problem& problem, size_t rows) {
    return problem.output.width > 1 ? problem.output.width : rows;
  }

  /// AMX only gains over VNNI from four rows on.
  bool uses_amx(size_t line) const { return amx_words > 0 && line >= 4; }

  Dot dot;
  PaddedBand padded;
  size_t run_taps;
  size_t run_length;
  size_t amx_words;  ///< 0 without AMX.
  size_t run_words;
  size_t words;
  std::vector<Panel> panels;
  Bands bands;
  bool reads_in_place;
};

/// The GEMM of one band with one panel.
struct Job {
  const Panel& panel;
  const std::byte* a;
  size_t first_pixel;
  size_t pixels;
  const int32_t* start;
  int32_t* sums;
  const Requantization& epilogue;

  void requantize_pixels(int32_t* from, size_t first, size_t count) const {
    requantize(epilogue, {from, first_pixel + first, count, panel.first_filter, panel.filters});
  }
};

class ImplicitGemmKernel final : public BandedKernel {
 public:
  ImplicitGemmKernel(const Problem& problem, const Blocking& plan, Workers workers)
      : BandedKernel(problem, plan.panels, plan.bands, workers),
        plan_(plan),
        weights_(
            problem, panels_,
            text("runs:{}:{}:{}", plan.run_taps, plan.run_words, static_cast<int>(plan.dot)), plan.words,
            [&](const int16_t* filter, int32_t* words) { arrange(filter, words); }, workers) {
    constexpr std::array kNames{"integer:quads", "integer:pairs", "integer:channels"};
    info_.name = plan.uses_amx(Blocking::line_of(problem, bands_.rows))
                     ? "integer:tiles"
                     : kNames.at(static_cast<size_t>(plan.dot));
    const auto offset = [&](size_t y, size_t x) {
      return static_cast<uint32_t>(y * plan.padded.row_bytes() + x * plan.padded.pixel_bytes);
    };
    for (size_t y = 0; y < bands_.rows; ++y) {
      for (size_t x = 0; x < problem.output.width; ++x)
        rows_.push_back(offset(y * problem.down.stride, x * problem.across.stride));
    }
    for (size_t y = 0; y < problem.down.kernel; ++y) {
      for (size_t x = 0; x < problem.across.kernel; x += plan.run_taps)
        runs_.push_back(offset(y * problem.down.dilation, x * problem.across.dilation));
    }
    reserve_for_each_thread(plan.reads_in_place ? 0 : plan.padded.bytes_for(problem, bands_.rows));
  }

 private:
  /// The last word of a run may reach past it, so its weights there are zero.
  void arrange(const int16_t* filter, int32_t* words) const {
    for (size_t done = 0; done < plan_.words; done += plan_.run_words, filter += plan_.run_length) {
      if (plan_.dot == Dot::Vnni) {
        std::transform(filter, filter + plan_.run_length, reinterpret_cast<uint8_t*>(words + done),
                       [](int16_t weight) { return static_cast<uint8_t>(weight); });
      } else {
        std::memcpy(words + done, filter, plan_.run_length * sizeof(int16_t));
      }
    }
  }

  void compute(const Band& band, const uint8_t* image, U8QuantParams params, const Requantization& epilogue,
               std::byte* scratch) const override {
    const std::byte* a = scratch;
    if (plan_.reads_in_place) {
      a = reinterpret_cast<const std::byte*>(image) +
          problem_.down.start(band.rows.begin) * plan_.padded.row_bytes();
    } else {
      plan_.padded.fill(problem_, image, params, band.rows, scratch);
    }
    const Images& output = problem_.output;
    const size_t line = Blocking::line_of(problem_, band.rows.size());
    std::optional<AmxTiles> tiles;
    if (plan_.uses_amx(line)) tiles.emplace(AmxTiles::size_for(line), plan_.amx_words);
    const int32_t zero = plan_.dot == Dot::Pmaddwd ? 0 : params.zero;
    alignas(kAlignment) std::array<int32_t, kWidestPanel> start{};
    alignas(kAlignment) std::array<int32_t, kMostRows * kWidestPanel> sums;
    for (const Panel& panel : band.panels) {
      const int32_t* weight_sums = weights_.sums_of(panel);
      for (size_t i = 0; i < panel.filters; ++i) start[i] = -zero * weight_sums[i];
      const Job job{panel,
                    a + problem_.channels_of(panel.first_filter, 1).first * plan_.padded.element_bytes,
                    band.image * output.pixels() + band.rows.begin * output.width,
                    band.rows.size() * output.width,
                    start.data(),
                    sums.data(),
                    epilogue};
      tiles ? multiply_on_amx(*tiles, line, job) : multiply_on_vectors(job);
    }
  }

  void multiply_on_vectors(const Job& job) const {
    for (size_t done = 0, count = 0; done < job.pixels; done += count) {
      count = job.pixels - done <= kMostRows ? job.pixels - done : kUsualRows;
      multiply({plan_.dot,
                {job.a, std::span(rows_).subspan(done, count), runs_, plan_.run_words},
                weights_.words_of(job.panel),
                job.panel.vectors,
                job.start,
                job.sums,
                job.pixels,
                done});
      job.requantize_pixels(job.sums, done, count);
    }
  }

  /// The last tile of a row overlaps the one before it, so that none reads past the end.
  void multiply_on_amx(const AmxTiles& tiles, size_t line, const Job& job) const {
    const size_t height = AmxTiles::size_for(line);
    const size_t width = job.panel.vectors * registers().lanes;
    const AmxTiles::Operands operands{
        rows_[1], runs_, plan_.run_words, weights_.words_of(job.panel), job.panel.vectors, job.start};
    const size_t panel_bytes = plan_.words * width * kWordBytes;
    const uintptr_t next_panel = reinterpret_cast<uintptr_t>(operands.panel) + panel_bytes;
    const size_t pairs = divide_up(job.pixels / line * divide_up(line, height), size_t{2});
    AmxTiles::Ahead ahead{next_panel, next_panel + panel_bytes, divide_up(2 * plan_.amx_words, pairs)};

    // An overlapping tile writes into the space before the sums.
    int32_t* sums = job.sums + AmxTiles::kLargest * width;
    for (size_t done = 0, line_end = line; done < job.pixels;) {
      std::array<AmxTiles::Place, 2> places{};
      size_t count = 0;
      size_t end = done;
      for (; count < places.size() && end < job.pixels; ++count) {
        if (end == line_end) line_end += line;
        end = std::min(end + height, line_end);
        places.at(count) = {job.a + rows_[end - height], sums + (end - done) * width - height * width};
      }
      tiles.multiply(std::span(places).first(count), operands, ahead);
      job.requantize_pixels(sums, done, end - done);
      done = end;
    }
  }

  Blocking plan_;
  PrepackedWeights weights_;
  std::vector<uint32_t> rows_;
  std::vector<uint32_t> runs_;
};

template <bool kIsDepthwise>
std::optional<LayoutOffer> offer_int8_implicit_gemm(const Node& node, Layout region,
                                                    const KernelContext& context) {
  const auto problem = Problem::of(node, region);
  if (!problem) return std::nullopt;
  const Blocking plan(*problem, context);
  if ((plan.dot == Dot::Depthwise) != kIsDepthwise) return std::nullopt;
  const double vectors = product_of(plan.panels.back().first_vector + plan.panels.back().vectors);
  const double weight_bytes = vectors * product_of(registers().lanes, plan.words, kWordBytes);
  constexpr double kFmaCyclesPerTileRow = 3.5;
  const double fma_cycles = plan.uses_amx(Blocking::line_of(*problem, plan.bands.rows))
                                ? kFmaCyclesPerTileRow / product_of(plan.amx_words)
                                : fma_cycles_per_word(plan.dot);
  Work work = problem->common_work();
  work +=
      {.fma_cycles =
           vectors * product_of(problem->output.count, problem->output.pixels(), plan.words + 2) * fma_cycles,
       .dram_bytes = weight_bytes};
  return problem->offer(node, region, microseconds(work, plan.bands.tasks(), context.workers.threads()));
}

KernelPtr make_int8_implicit_gemm(const Node& node, const KernelContext& context) {
  const Problem problem = *Problem::of(node, node.output()->type().layout());
  return std::make_unique<ImplicitGemmKernel>(problem, Blocking(problem, context), context.workers);
}

}  // namespace
}  // namespace int8

const KernelDef kInt8ImplicitGemm{.algorithm = "lowering",
                                  .offer = int8::offer_int8_implicit_gemm<false>,
                                  .make = int8::make_int8_implicit_gemm,
                                  .has_blocks = true};
const KernelDef kInt8Depthwise{.algorithm = "depthwise",
                               .offer = int8::offer_int8_implicit_gemm<true>,
                               .make = int8::make_int8_implicit_gemm,
                               .has_blocks = true};

}  // namespace graphopt::cpu
