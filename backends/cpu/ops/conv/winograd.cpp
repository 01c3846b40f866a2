#include <algorithm>
#include <atomic>
#include <cmath>

#include "base/format.h"
#include "cpu/microkernels/f32/gemm.h"
#include "cpu/microkernels/f32/toom_cook.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/conv/conv_kernel.h"
#include "cpu/ops/conv/outlier_guard.h"
#include "cpu/ops/conv/winograd_filters.h"
#include "cpu/select/registry.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

// Winograd convolution: when it applies, its cost and its tasks.

namespace graphopt::cpu {
namespace {

using winograd::PointKind;
using winograd::Strip;
using winograd::Tiling;

/// A task is one block of tiles times one strip. A block's transformed inputs serve all its strips.
struct Blocks {
  Blocks(const Convolution& convolution, size_t side, const KernelContext& context)
      : tiling{convolution, side},
        kinds(kinds_of_points(tiling)),
        strips(winograd::cut_into_strips(convolution)),
        lanes(processor().lanes),
        input_vectors(divide_up(convolution.input.channels, lanes)) {
    for (const Strip& strip : strips) {
      strip_vectors = std::max(strip_vectors, strip.vectors());
      weight_floats += strip.vectors() * lanes * strip.first.channels.count * products_per_tile(kinds);
    }
    // Each block reads all weights, so it is never very small, even if it must leave the cache.
    const size_t rows = gemm::registers().tile_rows(strips.front().first.vectors);
    const size_t tile_bytes =
        tiling.points() * (tiling.phases() * input_vectors + strip_vectors) * lanes * sizeof(float);
    const size_t weight_bytes = weight_floats * sizeof(float);
    const size_t cache = processor().l2_bytes;
    const size_t fewest = weight_bytes < cache / 2 ? 12 : weight_bytes < 4 * cache ? 20 : 36;
    const double fitting = context.block_scale *
                           product_of(std::clamp<size_t>(cache / 2 / tile_bytes, fewest, 48)) /
                           product_of(rows);
    const size_t register_tiles = divide_up(tiling.tiles(), rows);
    count = divide_up(register_tiles, std::max<size_t>(std::lround(fitting), 1));
    const size_t threads = context.workers.threads();
    if (count > 1 || strips.size() < 2 * threads) count = std::min(round_up(count, threads), register_tiles);
    granule = count == 1 ? 1 : rows;
  }

  /// Blocks hold whole register tiles of the GEMM.
  std::pair<size_t, size_t> tiles_of(size_t block) const {
    const Share share(divide_up(tiling.tiles(), granule), count, block);
    return {share.begin * granule, std::min(share.end * granule, tiling.tiles()) - share.begin * granule};
  }

  size_t most_tiles() const { return divide_up(divide_up(tiling.tiles(), granule), count) * granule; }
  size_t tasks() const { return count * strips.size(); }

  /// An odd number of cache lines, so that a tile's points do not compete for one set.
  size_t point_step(size_t vectors) const {
    return (divide_up(vectors * most_tiles() * lanes, kLineFloats) | 1) * kLineFloats;
  }

  Work work(size_t threads) const {
    const double transform = product_of(tiling.points()) * (5 + 0.3 * product_of(tiling.span()));
    const size_t repeats = std::min(divide_up(threads, count), strips.size());
    Work work{.fma_cycles = product_of(tiling.tiles(), repeats, tiling.phases(), input_vectors) * transform,
              .dram_bytes = product_of(weight_floats, sizeof(float))};
    for (const Strip& strip : strips) {
      work.fma_cycles += product_of(tiling.tiles(), strip.vectors()) * transform;
      for (const PointKind& kind : kinds) {
        work.fma_cycles += product_of(count, kind.count, strip.panels) *
                           gemm_fma_cycles(divide_up(tiling.tiles(), count), strip.first.vectors,
                                           kind.phases.size() * strip.first.channels.count);
      }
    }
    const double room = product_of(processor().l2_bytes) / 2;
    const double block_bytes =
        product_of(tiling.points(), point_step(tiling.phases() * input_vectors), sizeof(float));
    if (work.dram_bytes > room) work.llc_bytes += product_of(count - 1) * work.dram_bytes;
    if (block_bytes > room) work.llc_bytes += product_of(count, strips.size() + 1) * block_bytes;
    return work;
  }

  Tiling tiling;
  std::vector<PointKind> kinds;
  std::vector<Strip> strips;
  size_t lanes;
  size_t input_vectors;
  size_t strip_vectors = 0;
  size_t weight_floats = 0;
  size_t count;
  size_t granule;
};

/// An input that is this many times larger than its neighbours gives their results an error of a few 1e-4 at
/// most. A hidden layer's pixels differ about tenfold, but a photograph's by up to 255.
float outlier_factor(const Convolution& convolution) { return convolution.group_channels() < 8 ? 256 : 128; }

/// Inputs lie as [point][phase][vector][tile], and a strip's sums as [point][vector][tile].
class WinogradKernel final : public ConvolutionKernel {
 public:
  WinogradKernel(const Convolution& convolution, size_t side, const KernelContext& context)
      : ConvolutionKernel(convolution, text("vector:winograd_{0}x{0}", side)),
        blocks_(convolution, side, context),
        filters_(convolution, blocks_.tiling, blocks_.strips, context.workers),
        guard_(convolution, outlier_factor(convolution), context),
        workers_(context.workers),
        vector_step_(blocks_.most_tiles() * blocks_.lanes),
        input_step_(blocks_.point_step(blocks_.tiling.phases() * blocks_.input_vectors)),
        sums_step_(blocks_.point_step(blocks_.strip_vectors)) {
    for (size_t tile = 0; tile < blocks_.most_tiles(); ++tile) rows_.push_back(tile * blocks_.lanes);
    for (size_t i = 0; i < blocks_.strips.size(); ++i) {
      const ChannelRange channels = blocks_.strips[i].first.channels;
      if (i == 0 || channels != blocks_.strips[i - 1].first.channels) {
        for (const PointKind& kind : blocks_.kinds) columns_.push_back(columns_for(channels, kind));
      }
      columns_of_strip_.push_back(columns_.size() - blocks_.kinds.size());
    }
    info_.scratch_bytes = guard_.reserve_scratch(Tasks::threads_for(blocks_.tasks(), workers_) *
                                                 thread_floats() * sizeof(float));
    info_.multiply_adds = product_of(blocks_.tiling.tiles(), products_per_tile(blocks_.kinds),
                                     convolution.group_channels(), convolution.output.channels);
  }

  void run(const KernelCall& call) const override {
    const Epilogue epilogue = epilogue_.bind(call);
    // An outlier may be found after some results are written. If those overwrite the residual, the whole
    // input must be checked first.
    const bool is_checked = epilogue.residual == epilogue.data;
    if (!is_checked) {
      guard_.find_limits(call);
    } else if (!guard_.admits_all(call)) {
      return guard_.run_directly(call);
    }
    std::atomic<bool> has_outlier = false;
    Tasks tasks(blocks_.tasks(), workers_);
    tasks.start([&](size_t thread) {
      float* inputs = reinterpret_cast<float*>(call.scratch) + thread * thread_floats();
      float* sums = inputs + blocks_.tiling.points() * input_step_;
      size_t transformed = SIZE_MAX;
      tasks.drain(thread, [&](size_t task) {
        const size_t block = task / blocks_.strips.size();
        const size_t strip = task % blocks_.strips.size();
        const auto [first, tiles] = blocks_.tiles_of(block);
        if (has_outlier) return;
        if (std::exchange(transformed, block) != block &&
            !transform_block(call, is_checked ? Share(0, 0) : pixels_of(block),
                             {inputs, input_step_, first, tiles})) {
          has_outlier = true;
          return;
        }
        multiply(inputs, tiles, strip, sums);
        finish_strip({sums, sums_step_, first, tiles}, blocks_.strips[strip], epilogue);
      });
    });
    if (has_outlier) guard_.run_directly(call);
  }

 private:
  size_t thread_floats() const { return blocks_.tiling.points() * (input_step_ + sums_step_); }

  Columns columns_for(ChannelRange channels, const PointKind& kind) const {
    std::vector<uint32_t> offsets;
    for (const size_t phase : kind.phases) {
      for (size_t channel = channels.first; channel < channels.end(); ++channel)
        offsets.push_back((phase * blocks_.input_vectors + channel / blocks_.lanes) * vector_step_ +
                          channel % blocks_.lanes);
    }
    return Columns(std::move(offsets));
  }

  /// Each block checks a part of the input for outliers, near its own tiles.
  Share pixels_of(size_t block) const {
    const Images& input = blocks_.tiling.sliding.input;
    return {input.count * input.pixels(), blocks_.count, block};
  }

  /// Returns false if there is an outlier among `pixels`.
  bool transform_block(const KernelCall& call, Share pixels, const winograd::Transformed& block) const {
    for (size_t vector = 0; vector < blocks_.input_vectors; ++vector) {
      for (size_t phase = 0; phase < blocks_.tiling.phases(); ++phase) {
        transform_inputs(blocks_.tiling, call.input<float>(0), vector * blocks_.lanes, phase,
                         block.at((phase * blocks_.input_vectors + vector) * vector_step_));
      }
      if (!guard_.admits(call, vector * blocks_.lanes, pixels)) return false;
    }
    return true;
  }

  void multiply(const float* inputs, size_t tiles, size_t number, float* sums) const {
    const Strip& strip = blocks_.strips[number];
    const size_t lanes = blocks_.lanes;
    const float* filters = filters_.of(number);
    const Columns* columns = &columns_[columns_of_strip_[number]];
    for (const PointKind& kind : blocks_.kinds) {
      gemm::multiply({
          .a = {inputs + kind.first * input_step_, std::span(rows_).first(tiles), columns->offsets,
                columns->is_chunked},
          .b = {filters, strip.first.vectors},
          .result = {{sums + kind.first * sums_step_}, lanes, vector_step_, {lanes, lanes}},
          .series = {kind.count, input_step_, sums_step_, strip.panels},
      });
      filters += kind.count * kind.phases.size() * strip.first.channels.count * strip.vectors() * lanes;
      ++columns;
    }
  }

  void finish_strip(const winograd::Transformed& sums, const Strip& strip, const Epilogue& epilogue) const {
    for (size_t vector = 0; vector < strip.vectors(); ++vector) {
      const size_t filter = strip.first.first_filter + vector * blocks_.lanes;
      transform_outputs(blocks_.tiling, sums.at(vector * vector_step_), filter, epilogue_.biases() + filter,
                        epilogue);
    }
  }

  Blocks blocks_;
  winograd::Filters filters_;
  OutlierGuard guard_;
  Workers workers_;
  size_t vector_step_;
  size_t input_step_;
  size_t sums_step_;
  std::vector<uint32_t> rows_;
  std::vector<Columns> columns_;  // For each range of channels, one for each kind of point.
  std::vector<size_t> columns_of_strip_;
};

bool has_transforms(const Tiling& tiling) {
  constexpr size_t kLongestStride = 4;
  const auto& [input, output, down, across] = tiling.sliding;
  return down.kernel == across.kernel && down.stride == across.stride && down.stride <= kLongestStride &&
         down.dilation == 1 && across.dilation == 1 && tiling.taps() >= 2 &&
         tiling.taps() <= winograd::kMostTaps && tiling.span() >= winograd::kFewestPoints &&
         tiling.span() <= winograd::kMostPoints;
}

/// The relative error grows with the root of the number of terms. It is held to half of a layer's bound.
bool is_precise_enough(const Convolution& convolution, const Tiling& tiling) {
  constexpr double kErrorOfOneTerm = 2e-8;
  constexpr size_t kTermsOfTransforms = 16;
  constexpr double kBound = 1e-5;
  const double terms = product_of(convolution.group_channels() * tiling.phases() + kTermsOfTransforms);
  return winograd::points_of(tiling.span()).error_growth * kErrorOfOneTerm * std::sqrt(terms) <= kBound;
}

template <size_t kSide>
std::optional<LayoutOffer> offer_winograd(const Node& node, Layout region, const KernelContext& context) {
  const auto problem = convolution_of(node, region);
  if (!problem || !has_transforms({*problem, kSide}) || !is_precise_enough(*problem, {*problem, kSide}))
    return std::nullopt;
  const Blocks blocks(*problem, kSide, context);
  const size_t threads = context.workers.threads();
  Work work = blocks.work(threads) += problem->common_work();
  work.fma_cycles += problem->memory_price(blocks.weight_floats);
  return problem->offer(node, region, microseconds(work, blocks.tasks(), threads));
}

template <size_t kSide>
KernelPtr make_winograd(const Node& node, const KernelContext& context) {
  return std::make_unique<WinogradKernel>(*convolution_of(node, node.output()->type().layout()), kSide,
                                          context);
}

}  // namespace

const KernelDef kWinograd2x2{.algorithm = "winograd_2x2",
                             .offer = offer_winograd<2>,
                             .make = make_winograd<2>,
                             .has_blocks = true,
                             .is_transform = true};
const KernelDef kWinograd3x3{.algorithm = "winograd_3x3",
                             .offer = offer_winograd<3>,
                             .make = make_winograd<3>,
                             .has_blocks = true,
                             .is_transform = true};
const KernelDef kWinograd4x4{.algorithm = "winograd_4x4",
                             .offer = offer_winograd<4>,
                             .make = make_winograd<4>,
                             .has_blocks = true,
                             .is_transform = true};
const KernelDef kWinograd5x5{.algorithm = "winograd_5x5",
                             .offer = offer_winograd<5>,
                             .make = make_winograd<5>,
                             .has_blocks = true,
                             .is_transform = true};
const KernelDef kWinograd6x6{.algorithm = "winograd_6x6",
                             .offer = offer_winograd<6>,
                             .make = make_winograd<6>,
                             .has_blocks = true,
                             .is_transform = true};

}  // namespace graphopt::cpu
