#include <algorithm>
#include <array>
#include <cstring>
#include <functional>

#include "base/format.h"
#include "base/rounding.h"
#include "base/small_vector.h"
#include "cpu/microkernels/int8/amx.h"
#include "cpu/ops/conv/int8/banded.h"
#include "platform/memory.h"

// An int8 convolution as an implicit GEMM (im2col): the rows of A are the input windows, read in place.

namespace graphopt::cpu {
namespace int8 {
namespace {

/// This many rows of accumulators stay in the L1 cache until their epilogue runs.
constexpr size_t kUsualRows = 48;
constexpr size_t kMostRows = 64;

/// The choice that needs no look at the weights.
Dot usual_dot(const Problem& problem) {
  if (problem.is_depthwise() && problem.groups > 1) return Dot::Depthwise;
  return registers().has_vnni && problem.has_centred_weights() ? Dot::Vnni : Dot::Pmaddwd;
}

/// How a window is cut into runs of words. It holds for all sizes.
struct Runs {
  Runs(const Problem& problem, Dot instruction)
      : dot(instruction),
        element_bytes(dot == Dot::Pmaddwd ? 2 : 1),
        // The taps of a window's row are neighbours in memory.
        run_taps(problem.groups == 1 && problem.innermost().dilation == 1 ? problem.innermost().kernel : 1),
        run_length(run_taps * problem.group_channels()),
        amx_words(dot == Dot::Vnni && has_amx() ? AmxTiles::size_for(divide_up(run_length, kWordBytes)) : 0),
        run_words(
            round_up(divide_up(run_length * element_bytes, kWordBytes), std::max<size_t>(amx_words, 1))),
        words(problem.taps() / run_taps * run_words) {}

  bool has_quads() const { return dot == Dot::Vnni || dot == Dot::Pmaddubsw; }

  /// AMX only gains over VNNI from four rows on.
  bool uses_amx(size_t line) const { return amx_words > 0 && line >= 4; }

  /// The last word of a run may reach past it, so its weights there are zero.
  void arrange(const int16_t* filter, int32_t* to) const {
    for (size_t done = 0; done < words; done += run_words, filter += run_length) {
      if (has_quads()) {
        std::transform(filter, filter + run_length, reinterpret_cast<uint8_t*>(to + done),
                       [](int16_t weight) { return static_cast<uint8_t>(weight); });
      } else {
        std::memcpy(to + done, filter, run_length * sizeof(int16_t));
      }
    }
  }

  void restore(const int32_t* from, int16_t* filter) const {
    for (size_t done = 0; done < words; done += run_words, filter += run_length) {
      if (has_quads()) {
        std::copy_n(reinterpret_cast<const int8_t*>(from + done), run_length, filter);
      } else {
        std::memcpy(filter, from + done, run_length * sizeof(int16_t));
      }
    }
  }

  Packing packing() const {
    return {text("runs:{}:{}:{}", run_taps, run_words, static_cast<int>(dot)), words,
            std::bind_front(&Runs::arrange, *this), std::bind_front(&Runs::restore, *this),
            dot == Dot::Pmaddubsw};
  }

  Dot dot;
  size_t element_bytes;  ///< Of A.
  size_t run_taps;
  size_t run_length;
  size_t amx_words;  ///< 0 without AMX.
  size_t run_words;
  size_t words;
};

/// Null unless Dot::Pmaddubsw could take the place of Dot::Pmaddwd; else whether it should.
std::shared_ptr<const bool> prefers_pmaddubsw(const Problem& problem, std::span<const Panel> panels) {
  if (!registers().has_pmaddubsw || usual_dot(problem) != Dot::Pmaddwd || !problem.has_centred_weights())
    return nullptr;
  const Runs runs(problem, Dot::Pmaddubsw);
  return runs.words == runs.run_words ? gains_from_pmaddubsw(problem, panels, runs.packing()) : nullptr;
}

/// The time of a GEMM with one row is that of reading its weights, which as bytes take half as long.
Dot dot_without_pmaddubsw(const Problem& problem) {
  const bool is_one_row = !problem.window && problem.output.pixels() == 1;
  return is_one_row && problem.has_centred_weights() ? Dot::Vnni : usual_dot(problem);
}

/// How many consecutive results have evenly spaced windows.
size_t line_of(const ConvShape& shape, size_t rows) {
  return shape.output.width > 1 ? shape.output.width : rows;
}

Work gemm_work(const Problem& problem, const ConvShape& shape, const Runs& runs, size_t vectors,
               size_t rows) {
  constexpr double kFmaCyclesPerTileRow = 3.5;
  const double fma_cycles = runs.uses_amx(line_of(shape, rows))
                                ? kFmaCyclesPerTileRow / product_of(runs.amx_words)
                                : fma_cycles_per_word(runs.dot);
  Work work = problem.common_work(shape);
  work += {.fma_cycles = product_of(vectors) *
                         product_of(shape.output.count, shape.output.pixels(), runs.words + 2) * fma_cycles,
           .dram_bytes = product_of(vectors, registers().lanes, runs.words, kWordBytes)};
  return work;
}

/// The bands for one set of sizes.
struct GemmTiling {
  GemmTiling(const Problem& problem, const ConvShape& sizes, const Runs& runs, std::span<const Panel> panels,
             const KernelContext& context)
      : shape(sizes),
        padded(shape, runs.element_bytes, shape.output.width),
        bands(
            shape, panels.size(),
            {wanted_rows(runs, context.block_scale), 1,
             microseconds(gemm_work(problem, shape, runs, count_vectors(panels), shape.output.height), 1, 1)},
            context.workers.threads()),
        work(gemm_work(problem, shape, runs, count_vectors(panels), bands.rows)),
        reads_in_place(runs.has_quads() && problem.input_type != ElementType::Int8 &&
                       runs.run_length == runs.run_words * kWordBytes &&
                       shape.down.pad + shape.across.pad == 0 && padded.width <= shape.input.width &&
                       shape.down.reach(shape.output.height) <= shape.input.height) {
    if (reads_in_place) padded.width = shape.input.width;
  }

  /// A band stays in the first-level cache if the weights fit the second. If they do not, each band has to
  /// fetch them anew, and so is as large as can be.
  size_t wanted_rows(const Runs& runs, double scale) const {
    constexpr double kSmallBand = 32 << 10;
    const double cache = product_of(processor().l2_bytes);
    const double bytes =
        product_of(shape.output.channels, runs.words, kWordBytes) < cache / 4 ? kSmallBand : cache / 3;
    const double row_bytes =
        product_of(padded.row_bytes(), shape.down.stride) + product_of(shape.output.row_floats());
    return static_cast<size_t>(
        scale * std::max(bytes / row_bytes, product_of(divide_up(kUsualRows, shape.output.width))));
  }

  ConvShape shape;
  PaddedBand padded;
  Bands bands;
  Work work;
  bool reads_in_place;
};

/// Where each window of a band begins, and each run within a window, as in MatrixA.
struct WindowOffsets {
  WindowOffsets(const GemmTiling& tiling, size_t run_taps)
      : rows(tiling.bands.rows * tiling.shape.output.width) {
    const ConvShape& shape = tiling.shape;
    const auto offset = [&](size_t y, size_t x) {
      return static_cast<uint32_t>(y * tiling.padded.row_bytes() + x * tiling.padded.pixel_bytes);
    };
    uint32_t* row = rows.data();
    for (size_t y = 0; y < tiling.bands.rows; ++y) {
      for (size_t x = 0; x < shape.output.width; ++x)
        *row++ = offset(y * shape.down.stride, x * shape.across.stride);
    }
    for (size_t tap = 0; tap < shape.taps(); tap += run_taps) {
      runs.push_back(offset(tap / shape.across.kernel * shape.down.dilation,
                            tap % shape.across.kernel * shape.across.dilation));
    }
  }

  std::vector<uint32_t> rows;
  SmallVector<uint32_t, 4> runs;
};

/// The GEMM of one band with one panel.
struct Job {
  const Panel& panel;
  const std::byte* a;
  const WindowOffsets& offsets;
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
  ImplicitGemmKernel(Problem problem, const KernelContext& context)
      : BandedKernel(std::move(problem), context),
        prefers_pmaddubsw_(prefers_pmaddubsw(problem_, panels_)),
        runs_(problem_,
              prefers_pmaddubsw_ && *prefers_pmaddubsw_ ? Dot::Pmaddubsw : dot_without_pmaddubsw(problem_)),
        weights_(problem_, panels_, runs_.packing(), context.workers) {
    constexpr std::array kNames{"integer:quads", "integer:pairs", "integer:channels", "integer:pmaddubsw"};
    const GemmTiling typical(problem_, problem_, runs_, panels_, context);
    info_.name = runs_.uses_amx(line_of(problem_, typical.bands.rows))
                     ? "integer:tiles"
                     : kNames.at(static_cast<size_t>(runs_.dot));
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const std::optional<ConvShape> shape = problem_.shape_for(operands);
    if (!shape) return std::nullopt;
    const GemmTiling tiling(problem_, *shape, runs_, panels_, context_);
    return bind_bands(tiling, tiling.work,
                      tiling.reads_in_place ? 0 : tiling.padded.bytes_for(*shape, tiling.bands.rows),
                      [this, offsets = WindowOffsets(tiling, runs_.run_taps)](
                          const GemmTiling& own, const Band& band, std::byte* scratch) {
                        compute(own, offsets, band, scratch);
                      });
  }

 private:
  void compute(const GemmTiling& tiling, const WindowOffsets& offsets, const Band& band,
               std::byte* scratch) const {
    const ConvShape& shape = tiling.shape;
    const std::byte* a = scratch;
    if (tiling.reads_in_place) {
      a = reinterpret_cast<const std::byte*>(band.input) +
          shape.down.start(band.rows.begin) * tiling.padded.row_bytes();
    } else {
      tiling.padded.fill(shape, band.input, band.params, band.rows, scratch);
    }
    const Images& output = shape.output;
    const size_t line = line_of(shape, band.rows.size());
    std::optional<AmxTiles> tiles;
    if (runs_.uses_amx(line)) tiles.emplace(AmxTiles::size_for(line), runs_.amx_words);
    const int32_t zero = runs_.dot == Dot::Pmaddwd ? 0 : band.params.zero;
    alignas(kAlignment) std::array<int32_t, kWidestPanel> start{};
    alignas(kAlignment) std::array<int32_t, kMostRows * kWidestPanel> sums;
    for (const Panel& panel : band.panels) {
      const int32_t* weight_sums = weights_.sums_of(panel);
      for (size_t i = 0; i < panel.filters; ++i) start[i] = -zero * weight_sums[i];
      const Job job{panel,
                    a + shape.channels_of(panel.first_filter, 1).first * runs_.element_bytes,
                    offsets,
                    band.image * output.pixels() + band.rows.begin * output.width,
                    band.rows.size() * output.width,
                    start.data(),
                    sums.data(),
                    band.epilogue};
      tiles ? multiply_on_amx(*tiles, line, job) : multiply_on_vectors(job);
    }
  }

  void multiply_on_vectors(const Job& job) const {
    for (size_t done = 0, count = 0; done < job.pixels; done += count) {
      count = job.pixels - done <= kMostRows ? job.pixels - done : kUsualRows;
      multiply({runs_.dot,
                {job.a, std::span(job.offsets.rows).subspan(done, count), job.offsets.runs, runs_.run_words},
                weights_.words_of(job.panel),
                job.panel.vectors,
                job.start,
                job.sums,
                job.pixels,
                done,
                runs_.dot == Dot::Pmaddubsw ? weights_.groups_of(job.panel) : nullptr});
      job.requantize_pixels(job.sums, done, count);
    }
  }

  /// The last tile of a row overlaps the one before it, so that none reads past the end.
  void multiply_on_amx(const AmxTiles& tiles, size_t line, const Job& job) const {
    const std::vector<uint32_t>& rows = job.offsets.rows;
    const size_t height = AmxTiles::size_for(line);
    const size_t width = job.panel.vectors * registers().lanes;
    const AmxTiles::Operands operands{rows[1],           job.offsets.runs,
                                      runs_.run_words,   weights_.words_of(job.panel),
                                      job.panel.vectors, job.start};
    const size_t panel_bytes = runs_.words * width * kWordBytes;
    const uintptr_t next_panel = reinterpret_cast<uintptr_t>(operands.panel) + panel_bytes;
    const size_t pairs = divide_up(job.pixels / line * divide_up(line, height), size_t{2});
    AmxTiles::Ahead ahead{next_panel, next_panel + panel_bytes, divide_up(2 * runs_.amx_words, pairs)};

    // An overlapping tile writes into the space before the sums.
    int32_t* sums = job.sums + AmxTiles::kLargest * width;
    for (size_t done = 0, line_end = line; done < job.pixels;) {
      std::array<AmxTiles::Place, 2> places{};
      size_t count = 0;
      size_t end = done;
      for (; count < places.size() && end < job.pixels; ++count) {
        if (end == line_end) line_end += line;
        end = std::min(end + height, line_end);
        places.at(count) = {job.a + rows[end - height], sums + (end - done) * width - height * width};
      }
      tiles.multiply(std::span(places).first(count), operands, ahead);
      job.requantize_pixels(sums, done, end - done);
      done = end;
    }
  }

  std::shared_ptr<const bool> prefers_pmaddubsw_;
  Runs runs_;
  PrepackedWeights weights_;
};

template <bool kIsDepthwise>
std::optional<LayoutOffer> offer_int8_implicit_gemm(const Node& node, Layout region,
                                                    const KernelContext& context) {
  const auto problem = Problem::of(node, region);
  if (!problem) return std::nullopt;
  const Runs runs(*problem, usual_dot(*problem));
  if ((runs.dot == Dot::Depthwise) != kIsDepthwise) return std::nullopt;
  const GemmTiling tiling(*problem, *problem, runs, cut_into_panels(*problem), context);
  return problem->offer(node, region,
                        microseconds(tiling.work, tiling.bands.tasks(), context.workers.threads()));
}

KernelPtr make_int8_implicit_gemm(const Node& node, const KernelContext& context) {
  return std::make_unique<ImplicitGemmKernel>(*Problem::of(node, node.output()->type().layout()), context);
}

}  // namespace
}  // namespace int8

const KernelDef kInt8ImplicitGemm{.algorithm = "lowering",
                                  .offer = int8::offer_int8_implicit_gemm<false>,
                                  .make = int8::make_int8_implicit_gemm,
                                  .has_blocks = true,
                                  .takes_free_sizes = true};
const KernelDef kInt8Depthwise{.algorithm = "depthwise",
                               .offer = int8::offer_int8_implicit_gemm<true>,
                               .make = int8::make_int8_implicit_gemm,
                               .has_blocks = true,
                               .takes_free_sizes = true};

}  // namespace graphopt::cpu
