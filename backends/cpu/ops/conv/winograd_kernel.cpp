#include "cpu/ops/conv/winograd_kernel.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/format.h"
#include "cpu/microkernels/f32/gemm.h"
#include "cpu/ops/conv/conv_epilogue.h"
#include "cpu/ops/conv/outlier_guard.h"
#include "cpu/ops/conv/winograd_blocks.h"

namespace graphopt::cpu {
namespace {

using winograd::PointKind;
using winograd::Strip;

/// An input that is this many times larger than its neighbours gives their results an error of a few 1e-4 at
/// most. A hidden layer's pixels differ about tenfold, but a photograph's by up to 255.
/// The error of a line is a quarter of a square's.
float outlier_factor(const Convolution& convolution, const winograd::Tiling& tiling) {
  if (tiling.is_line()) return 512;
  return convolution.group_channels() < 8 ? 256 : 128;
}

/// All of a Winograd convolution that holds for any batch, height and width.
struct WinogradLayer {
  WinogradLayer(const Convolution& problem, size_t tile_side, Workers workers)
      : convolution(problem),
        side(tile_side),
        products(problem, side),
        filters(problem, {problem, side}, products.strips, workers),
        epilogue(problem) {
    for (size_t i = 0; i < products.strips.size(); ++i) {
      const ChannelRange channels = products.strips[i].first.channels;
      if (i == 0 || channels != products.strips[i - 1].first.channels) {
        for (const PointKind& kind : products.kinds) patterns.push_back(pattern_of(channels, kind));
      }
      patterns_of_strip.push_back(patterns.size() - products.kinds.size());
    }
  }

  ColumnPattern pattern_of(ChannelRange channels, const PointKind& kind) const {
    std::vector<ColumnPattern::Place> places;
    places.reserve(kind.phases.size() * channels.count);
    for (const size_t phase : kind.phases) {
      for (size_t channel = channels.first; channel < channels.end(); ++channel) {
        places.push_back({static_cast<uint32_t>(phase * products.input_vectors + channel / products.lanes), 0,
                          static_cast<uint32_t>(channel % products.lanes)});
      }
    }
    return ColumnPattern(std::move(places));
  }

  Convolution convolution;
  size_t side;
  winograd::Products products;
  winograd::Filters filters;
  ConvEpilogue epilogue;
  std::vector<ColumnPattern> patterns;  ///< For each range of channels, one for each kind of point.
  std::vector<size_t> patterns_of_strip;
};

/// Cuts some items, which are numbered row by row, at the ends of the rows. Calls visit(row, columns).
template <class Visit>
void for_each_row_part(Share items, size_t row_length, const Visit& visit) {
  for (size_t row = items.begin / row_length; row * row_length < items.end; ++row) {
    const size_t first = row * row_length;
    visit(row, Share(std::max(items.begin, first) - first, std::min(items.end - first, row_length)));
  }
}

/// The tasks for one set of sizes. A block's inputs lie as [point][phase][vector][tile], and its sums as
/// [point][vector][tile]: those of one strip, or of all if it is staged.
class WinogradTasks {
 public:
  WinogradTasks(const WinogradLayer& layer, const Sliding& sliding, double block_scale, size_t threads)
      : layer_(layer),
        products_(layer.products),
        tiling_{sliding, layer.side},
        blocks_(products_, tiling_.tiles(), block_scale, threads),
        check_(std::make_shared<OutlierCheck>(ConvShape{sliding, layer.convolution.groups},
                                              outlier_factor(layer.convolution, tiling_))),
        vector_step_(blocks_.most_tiles() * products_.lanes),
        input_step_(blocks_.point_step(products_.phase_vectors)),
        sums_step_(
            blocks_.point_step(blocks_.is_staged() ? products_.output_vectors : products_.strip_vectors)),
        rows_(blocks_.most_tiles()) {
    for (size_t tile = 0; tile < rows_.size(); ++tile) rows_[tile] = tile * products_.lanes;
    columns_.reserve(layer.patterns.size());
    for (const ColumnPattern& pattern : layer.patterns)
      columns_.push_back(pattern.with_steps(vector_step_, 0));
  }

  size_t tiles() const { return tiling_.tiles(); }
  const winograd::Blocks& blocks() const { return blocks_; }
  const OutlierCheckPtr& check() const { return check_; }

  /// For a block's inputs and sums.
  size_t block_bytes() const { return products_.points * (input_step_ + sums_step_) * sizeof(float); }

  /// An outlier may be found after some results are written. If those overwrite the residual, the whole input
  /// must be checked first.
  bool overwrites_residual(const KernelCall& call) const {
    const std::optional<size_t>& residual = layer_.convolution.residual;
    return residual && call.inputs[*residual] == call.outputs[0];
  }

  /// One block times one strip. Each block checks a part of the input, near its own tiles.
  void run_block(const KernelCall& call, const Task& task) const {
    if (check_->has_outlier()) return;
    const size_t block = task.index / products_.strips.size();
    const size_t number = task.index % products_.strips.size();
    const Share tiles = blocks_.tiles_of(block);
    auto* inputs = task.scratch_as<float>();
    float* sums = sums_after(inputs);
    if (task.starts_run_of(products_.strips.size())) {
      const Share pixels = overwrites_residual(call) ? Share(0, 0) : pixels_near(tiles);
      for (size_t vector = 0; vector < products_.input_vectors; ++vector)
        transform_input(call, vector, tiles, pixels, inputs);
    }
    multiply(inputs, tiles.size(), number, {0, products_.points}, sums);
    const Strip& strip = products_.strips[number];
    const Epilogue epilogue = layer_.epilogue.bind(call, tiling_.output);
    for (size_t vector = 0; vector < strip.vectors(); ++vector) {
      transform_output(sums + vector * vector_step_, strip.first.first_filter + vector * products_.lanes,
                       tiles, epilogue);
    }
  }

  // The three stages. The transforms' items are numbered as [vector][tile].

  void transform_all_inputs(const KernelCall& call, Share items) const {
    for_each_row_part(items, tiles(), [&](size_t vector, Share part) {
      transform_input(call, vector, part, pixels_near(part),
                      shared_inputs(call) + part.begin * products_.lanes);
    });
  }

  /// With a stride the GEMMs differ in depth, so an item is one vector of filters on one phase of a point.
  size_t gemm_items() const { return products_per_tile(products_.kinds) * products_.output_vectors; }

  /// Does each GEMM whose middle item is among these.
  void multiply_all(const KernelCall& call, Share items) const {
    float* inputs = shared_inputs(call);
    size_t first_item = 0;
    for (const PointKind& kind : products_.kinds) {
      for (size_t point = kind.first; point < kind.first + kind.count && first_item < items.end; ++point) {
        for (size_t number = 0; number < products_.strips.size(); ++number) {
          const Strip& strip = products_.strips[number];
          const size_t own = kind.phases.size() * strip.vectors();
          const size_t middle = std::exchange(first_item, first_item + own) + own / 2;
          if (middle < items.begin || middle >= items.end) continue;
          multiply(inputs, tiles(), number, {point, point + 1},
                   sums_after(inputs) + strip.first.first_filter / products_.lanes * vector_step_);
        }
      }
    }
  }

  void transform_all_outputs(const KernelCall& call, Share items) const {
    const Epilogue epilogue = layer_.epilogue.bind(call, tiling_.output);
    float* sums = sums_after(shared_inputs(call));
    for_each_row_part(items, tiles(), [&](size_t vector, Share part) {
      transform_output(sums + vector * vector_step_ + part.begin * products_.lanes, vector * products_.lanes,
                       part, epilogue);
    });
  }

 private:
  float* shared_inputs(const KernelCall& call) const {
    return reinterpret_cast<float*>(call.scratch + check_->scratch_bytes());
  }

  float* sums_after(float* inputs) const { return inputs + products_.points * input_step_; }

  /// The same part of the batch's input pixels as these are of its tiles.
  Share pixels_near(Share part) const {
    const Images& input = tiling_.input;
    const size_t pixels = input.count * input.pixels();
    const auto start_of = [&](size_t tile) {
      return tile == tiles() ? pixels : static_cast<size_t>(product_of(pixels, tile) / product_of(tiles()));
    };
    return {start_of(part.begin), start_of(part.end)};
  }

  /// Also checks `pixels`, while they are in cache.
  void transform_input(const KernelCall& call, size_t vector, Share tiles, Share pixels,
                       float* inputs) const {
    const size_t channel = vector * products_.lanes;
    const winograd::Transformed block{inputs, input_step_, tiles.begin, tiles.size()};
    for (size_t phase = 0; phase < tiling_.phases(); ++phase) {
      transform_inputs(tiling_, call.input<float>(0), channel, phase,
                       block.at((phase * products_.input_vectors + vector) * vector_step_));
    }
    check_->compare(call, channel, pixels);
  }

  void multiply(const float* inputs, size_t tiles, size_t number, Share points, float* sums) const {
    const Strip& strip = products_.strips[number];
    const size_t lanes = products_.lanes;
    const float* filters = layer_.filters.of(number);
    const Columns* columns = &columns_[layer_.patterns_of_strip[number]];
    for (const PointKind& kind : products_.kinds) {
      const size_t point_floats = kind.phases.size() * strip.first.channels.count * strip.vectors() * lanes;
      const size_t first = std::max(points.begin, kind.first);
      if (const size_t end = std::min(points.end, kind.first + kind.count); first < end) {
        gemm::multiply({
            .a = {inputs + first * input_step_, std::span(rows_).first(tiles), columns->offsets,
                  columns->is_chunked},
            .b = {filters + (first - kind.first) * point_floats, strip.first.vectors},
            .result = {{sums + first * sums_step_}, lanes, vector_step_, {lanes, lanes}},
            .series = {end - first, input_step_, sums_step_, strip.panels},
        });
      }
      filters += kind.count * point_floats;
      ++columns;
    }
  }

  void transform_output(float* sums, size_t filter, Share tiles, const Epilogue& epilogue) const {
    transform_outputs(tiling_, {sums, sums_step_, tiles.begin, tiles.size()}, filter,
                      layer_.epilogue.biases() + filter, epilogue);
  }

  const WinogradLayer& layer_;
  const winograd::Products& products_;
  winograd::Tiling tiling_;
  winograd::Blocks blocks_;
  OutlierCheckPtr check_;
  size_t vector_step_;
  size_t input_step_;
  size_t sums_step_;
  std::vector<uint32_t> rows_;
  std::vector<Columns> columns_;
};

class WinogradKernel final : public target::Kernel {
 public:
  WinogradKernel(const Convolution& convolution, size_t side, const KernelContext& context)
      : layer_(convolution, side, context.workers),
        fallback_(convolution, context),
        block_scale_(context.block_scale),
        threads_(context.workers.threads()) {
    const winograd::Tiling tiling(convolution, side);
    info_ = convolution.kernel_info(text("vector:winograd_{}x{}", tiling.down.side, tiling.across.side));
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const Convolution& convolution = layer_.convolution;
    const std::optional<Sliding> sliding = convolution.sliding_for(operands);
    if (!sliding) return std::nullopt;
    const auto tasks = std::make_shared<const WinogradTasks>(layer_, *sliding, block_scale_, threads_);
    const Work common = convolution.common_work(*sliding);
    BoundKernel bound = tasks->blocks().is_staged() ? in_stages(tasks, common) : by_blocks(tasks, common);
    bound.multiply_adds = product_of(tasks->tiles(), products_per_tile(layer_.products.kinds),
                                     convolution.group_channels(), convolution.output.channels);
    return fallback_.after(std::move(bound), tasks->check(), operands);
  }

 private:
  using TasksPtr = std::shared_ptr<const WinogradTasks>;

  BoundKernel by_blocks(const TasksPtr& tasks, const Work& common) const {
    BoundKernel bound;
    if (layer_.convolution.residual) {
      bound = scan_for_outliers(tasks->check(), threads_);
      bound.only_if([tasks](const KernelCall& call) { return tasks->overwrites_residual(call); });
    }
    bound.scratch_bytes = tasks->check()->scratch_bytes();
    bound.then(
        Phase{.tasks = tasks->blocks().tasks(),
              .microseconds = microseconds(tasks->blocks().work() += common, 1, 1),
              .thread_scratch_bytes = tasks->block_bytes(),
              .run = [tasks](const KernelCall& call, const Task& task) { tasks->run_block(call, task); },
              .begin =
                  [tasks](const KernelCall& call) {
                    if (!tasks->overwrites_residual(call)) tasks->check()->start(call);
                    return !tasks->check()->has_outlier();
                  }});
    return bound;
  }

  BoundKernel in_stages(const TasksPtr& tasks, const Work& common) const {
    BoundKernel bound;
    const auto add_stage = [&](size_t items, const Work& work, auto stage) {
      bound.then(split(items, microseconds(work, 1, 1), threads_,
                       [tasks, stage](const KernelCall& call, size_t begin, size_t end) {
                         std::invoke(stage, *tasks, call, Share(begin, end));
                       }));
    };
    const winograd::Products& products = layer_.products;
    auto [inputs, gemms, outputs] = tasks->blocks().work_of_stages();
    add_stage(products.input_vectors * tasks->tiles(), inputs, &WinogradTasks::transform_all_inputs);
    add_stage(tasks->gemm_items(), gemms, &WinogradTasks::multiply_all);
    add_stage(products.output_vectors * tasks->tiles(), outputs += common,
              &WinogradTasks::transform_all_outputs);
    bound.phases.front().begin = [tasks](const KernelCall& call) {
      tasks->check()->start(call);
      return true;
    };
    bound.phases.back().begin = [tasks](const KernelCall& /*call*/) {
      return !tasks->check()->has_outlier();
    };
    bound.scratch_bytes = tasks->check()->scratch_bytes() + tasks->block_bytes();
    return bound;
  }

  WinogradLayer layer_;
  OutlierFallback fallback_;
  double block_scale_;
  int threads_;
};

}  // namespace

KernelPtr make_winograd_kernel(const Convolution& convolution, size_t side, const KernelContext& context) {
  return std::make_unique<WinogradKernel>(convolution, side, context);
}

}  // namespace graphopt::cpu
