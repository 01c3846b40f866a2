#include <algorithm>
#include <memory>

#include "cpu/microkernels/f32/gemm.h"
#include "cpu/microkernels/f32/matrix_copy.h"
#include "cpu/ops/common/task_division.h"
#include "cpu/ops/conv/weight_panels.h"
#include "cpu/ops/conv/window_tiles.h"
#include "cpu/select/layouts.h"
#include "ops/conv/conv_transpose.h"
#include "platform/interruption.h"
#include "tensor/elements.h"

// Col2Im, and ConvTranspose as a GEMM that makes the columns, one cache-sized tile at a time. A task owns a
// band of some planes of the result. No tap of zero is multiplied, so a wild input spoils only its own
// window.

namespace graphopt::cpu {
namespace {

constexpr size_t kTransposeWeights = 1;
constexpr size_t kTransposeBias = 2;
constexpr float kUnitFactors[kAdjacentTaps] = {1, 1, 1, 1};
constexpr double kScatteredTermsPerMicrosecond = 4000;

/// The result is `sets` of `planes` each. A task has one band of some planes of one set.
class PlaneBands {
 public:
  struct Part {
    size_t set;
    Share planes;
    WindowTiles::Band band;
  };

  PlaneBands(const WindowTiles& tiles, size_t sets, size_t planes, size_t most_planes, double microseconds,
             int threads)
      : sets_(sets), planes_(planes) {
    // Neighbouring bands need some of the same columns, so the planes are divided first.
    constexpr size_t kMostDivision = 4;
    const size_t wanted = divide_up(target::tasks_for(SIZE_MAX / 2, microseconds, threads), sets);
    const size_t fewest = divide_up(planes, most_planes);
    blocks_ = std::clamp(wanted, fewest, std::min(planes, kMostDivision * fewest));
    bands_ = std::min(divide_up(wanted, blocks_), tiles.most_bands());
    blocks_ = std::clamp(divide_up(wanted, bands_), blocks_, planes);
  }

  size_t tasks() const { return sets_ * blocks_ * bands_; }

  Part part(const WindowTiles& tiles, size_t task) const {
    return {task / bands_ / blocks_,
            {planes_, blocks_, task / bands_ % blocks_},
            tiles.band(bands_, task % bands_)};
  }

  /// Sets the part to its planes' biases, or to zero. Returns its first plane.
  float* start(const WindowTiles& tiles, const Part& part, const float* biases, float* result) const {
    float* first = result + (part.set * planes_ + part.planes.begin) * tiles.pixels();
    for (size_t i = 0; i < part.planes.size(); ++i) {
      std::fill_n(first + i * tiles.pixels() + part.band.pixels.begin, part.band.pixels.size(),
                  biases != nullptr ? biases[part.planes.begin + i] : 0);
    }
    return first;
  }

 private:
  size_t sets_;
  size_t planes_;
  size_t blocks_;
  size_t bands_;
};

const float* transpose_biases(const KernelCall& call, bool has_bias, size_t first) {
  return has_bias ? call.input<float>(kTransposeBias) + first : nullptr;
}

/// Where the columns need no GEMM. They are the input of Col2Im. For a depthwise ConvTranspose, each is the
/// input's plane times one weight.
BoundKernel bind_scatter(const Operands& operands, const ops::WindowGeometry& geometry, int threads) {
  constexpr size_t kTilePositions = 1024;
  const bool is_weighted = operands.node().op().is<ops::ConvTranspose>();
  const bool has_bias = is_weighted && operands.has(kTransposeBias);
  const size_t images = operands.output().dims()[0].value();
  const size_t channels = operands.output().dims()[1].value();
  const WindowTiles tiles(geometry, kTilePositions);
  const double microseconds =
      product_of(images, channels, tiles.taps(), tiles.positions()) / kScatteredTermsPerMicrosecond +
      streaming_microseconds(operands.output().byte_size());
  const PlaneBands division(tiles, images, channels, divide_up(kTilePositions, tiles.largest()), microseconds,
                            threads);
  const size_t tap_step = is_weighted ? 0 : tiles.positions();
  const size_t plane_step = tiles.positions() * (is_weighted ? 1 : tiles.taps());
  const auto run = [=](const KernelCall& call, const Task& task) {
    const PlaneBands::Part part = division.part(tiles, task.index);
    float* image = division.start(tiles, part, transpose_biases(call, has_bias, 0), call.output<float>());
    const float* planes = call.input<float>(0) + (part.set * channels + part.planes.begin) * plane_step;
    for (size_t tile = part.band.tiles.begin; tile < part.band.tiles.end; ++tile) {
      const float* columns = planes + tiles.positions_of(tile).begin;
      tiles.for_each_box(tile, {0, tiles.taps()}, kAdjacentTaps, part.band, [&](size_t tap, TapBox& box) {
        box.planes = part.planes.size();
        box.columns.plane_step = plane_step;
        box.tap_step = tap_step;
        const size_t weight = part.planes.begin * tiles.taps() + tap;
        add_to_image(box, columns + tap * tap_step,
                     is_weighted ? PlaneFactors{call.input<float>(kTransposeWeights) + weight, tiles.taps()}
                                 : PlaneFactors{kUnitFactors, 0},
                     image);
      });
    }
  };
  return Phase{.tasks = division.tasks(), .microseconds = microseconds, .run = run};
}

/// For each group, columns [filters * taps, positions] = transposed weights times the input. A first phase
/// packs the input as B.
class TransposedConvTasks {
 public:
  TransposedConvTasks(const Operands& operands, const ops::WindowGeometry& geometry, size_t groups,
                      int threads)
      : tiles_(geometry, kTilePositions),
        groups_(groups),
        sets_(operands.input(0).dims()[0].value() * groups),
        depth_(operands.input(0).dims()[1].value() / groups),
        filters_(operands.output().dims()[1].value() / groups),
        has_bias_(operands.has(kTransposeBias)),
        lanes_(processor().lanes),
        pitch_(round_up(tiles_.largest(), lanes_)),
        most_rows_(std::clamp(cache_block_floats(1) / depth_, kFewestRows, kMostRows)),
        a_(most_rows_, depth_),
        division_(tiles_, sets_, filters_, std::max<size_t>(most_rows_ / tiles_.taps(), 1), microseconds(),
                  threads) {}

  static BoundKernel phases(const std::shared_ptr<const TransposedConvTasks>& tasks, int threads) {
    const size_t items = tasks->sets_ * tasks->tiles_.count();
    const size_t packed_bytes = items * tasks->tile_floats() * sizeof(float);
    BoundKernel bound = split(items, streaming_microseconds(2 * packed_bytes), threads,
                              [tasks](const KernelCall& call, size_t begin, size_t end) {
                                for (size_t item = begin; item < end; ++item) tasks->pack(call, item);
                              });
    bound.phases.push_back(
        {.tasks = tasks->division_.tasks(),
         .microseconds = tasks->microseconds(),
         .thread_scratch_bytes = tasks->most_rows_ * (tasks->pitch_ + tasks->depth_) * sizeof(float),
         .run = [tasks](const KernelCall& call, const Task& task) { tasks->compute(call, task); }});
    bound.scratch_bytes = packed_bytes;
    return bound;
  }

 private:
  static constexpr size_t kTilePositions = 192;
  static constexpr size_t kFewestRows = 48;
  static constexpr size_t kMostRows = 128;

  double microseconds() const {
    const double terms = product_of(sets_, filters_, tiles_.taps(), tiles_.positions());
    return cpu::microseconds({.fma_cycles = terms * product_of(depth_) / product_of(lanes_)}, 1, 1) +
           terms / kScatteredTermsPerMicrosecond;
  }

  size_t tile_floats() const { return depth_ * pitch_; }

  void pack(const KernelCall& call, size_t item) const {
    const Share positions = tiles_.positions_of(item % tiles_.count());
    const float* input =
        call.input<float>(0) + item / tiles_.count() * depth_ * tiles_.positions() + positions.begin;
    float* packed = reinterpret_cast<float*>(call.scratch) + item * tile_floats();
    for_each_panel(positions.size(), [&](size_t first, size_t count) {
      gemm::pack({input + first, tiles_.positions(), depth_, count}, packed + first * depth_);
    });
  }

  void compute(const KernelCall& call, const Task& task) const {
    const PlaneBands::Part part = division_.part(tiles_, task.index);
    const size_t group = part.set % groups_;
    float* image = division_.start(tiles_, part, transpose_biases(call, has_bias_, group * filters_),
                                   call.output<float>());
    auto* columns = task.scratch_as<float>();
    float* transposed = columns + most_rows_ * pitch_;
    const size_t all_rows = filters_ * tiles_.taps();
    const float* weights =
        call.input<float>(kTransposeWeights) + group * depth_ * all_rows + part.planes.begin * tiles_.taps();
    // A part with several blocks of taps has one plane.
    const size_t blocks = divide_up(tiles_.taps(), most_rows_);
    for (size_t block = 0; block < blocks; ++block) {
      check_interruption();
      const Share taps(tiles_.taps(), blocks, block);
      const size_t rows = part.planes.size() * taps.size();
      copy_matrix({weights + taps.begin, 1, static_cast<int64_t>(all_rows)},
                  {transposed, static_cast<int64_t>(depth_), 1}, rows, depth_);
      for (size_t tile = part.band.tiles.begin; tile < part.band.tiles.end; ++tile) {
        multiply(call, a_.at(transposed, rows), part, tile, columns);
        tiles_.for_each_box(tile, taps, kAdjacentTaps, part.band, [&](size_t tap, TapBox& box) {
          box.planes = part.planes.size();
          box.columns.plane_step = taps.size() * pitch_;
          box.tap_step = pitch_;
          add_to_image(box, columns + (tap - taps.begin) * pitch_, {kUnitFactors, 0}, image);
        });
      }
    }
  }

  /// Computes those of a tile's columns that the band needs.
  void multiply(const KernelCall& call, const gemm::MatrixA& a, const PlaneBands::Part& part, size_t tile,
                float* columns) const {
    const Share positions = tiles_.positions_of(tile);
    const float* packed =
        reinterpret_cast<const float*>(call.scratch) + (part.set * tiles_.count() + tile) * tile_floats();
    for_each_panel(positions.size(), [&](size_t first, size_t count) {
      const size_t begin = positions.begin + first;
      if (begin >= part.band.positions.end || begin + count <= part.band.positions.begin) return;
      gemm::multiply({.a = a,
                      .b = {packed + first * depth_, divide_up(count, lanes_)},
                      .result = {{columns + first}, pitch_, lanes_, {lanes_, lanes_}}});
    });
  }

  WindowTiles tiles_;
  size_t groups_;
  size_t sets_;
  size_t depth_;
  size_t filters_;
  bool has_bias_;
  size_t lanes_;
  size_t pitch_;
  size_t most_rows_;
  RowMajorA a_;
  PlaneBands division_;
};

class Col2ImKernel final : public target::Kernel {
 public:
  Col2ImKernel(const Node& node, Workers workers) : op_(node.shared_op()), threads_(workers.threads()) {
    info_.name = "vector:col2im";
    if (op_->is<ops::Col2Im>()) info_.prepacked_inputs = {1, 2};
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    if (operands.input(0).is_empty() || operands.output().is_empty()) return std::nullopt;
    if (const auto* op = op_->as<ops::Col2Im>()) {
      const ir::Ints block = read_elements<int64_t>(operands.known(2));
      return bind_scatter(operands, op->window.geometry(operands.output().shape(), block), threads_);
    }
    const ops::ConvTranspose& op = *op_->as<ops::ConvTranspose>();
    const Shape weights = operands.input(kTransposeWeights).shape();
    const ops::WindowGeometry geometry = op.geometry(operands.input(0).shape(), weights);
    if (weights[0] == op.group && weights[1] == 1) return bind_scatter(operands, geometry, threads_);
    if (static_cast<size_t>(weights[0] / op.group) > kLongestSum) return std::nullopt;
    return TransposedConvTasks::phases(
        std::make_shared<const TransposedConvTasks>(operands, geometry, op.group, threads_), threads_);
  }

 private:
  ir::OpPtr op_;
  int threads_;
};

std::optional<LayoutOffer> offer_col2im(const Node& node, Layout region, const KernelContext& /*context*/) {
  if (!node.op().is<ops::Col2Im, ops::ConvTranspose>() || region != Layout::Plain ||
      node.output()->type().element() != ElementType::Float32)
    return std::nullopt;
  const auto* transposed = node.op().as<ops::ConvTranspose>();
  if (transposed != nullptr && is_too_long_a_sum(node.input(0)->dims()[1].floor_divide(transposed->group)))
    return std::nullopt;
  return offer_through(node, region);
}

}  // namespace

const KernelDef kCol2Im{.offer = offer_col2im, .make = construct<Col2ImKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
