#include <algorithm>

#include "cpu/microkernels/f32/matrix_copy.h"
#include "cpu/ops/common/epilogue_spec.h"
#include "cpu/ops/conv/weight_panels.h"
#include "cpu/ops/conv/window_tiles.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"
#include "ops/conv/conv.h"

// Conv as an explicit im2col and a GEMM, in the plain layout and any number of dimensions. The weights are
// matrix A, which is read in place, so it costs nothing that they are computed in each run.

namespace graphopt::cpu {
namespace {

constexpr size_t kIm2ColBias = 2;

const ops::Conv& im2col_op(const Node& node) { return *main_op(node.op()).as<ops::Conv>(); }

/// A task is one tile of positions, for some filters of one group of one image.
struct Im2ColShape {
  static constexpr size_t kTilePositions = 192;
  static constexpr size_t kBlockDepth = 256;
  static constexpr size_t kFewestFilters = 32;
  static constexpr size_t kMostFilters = 128;

  Im2ColShape(const ops::Conv& conv, const Shape& input, const Shape& weights, size_t threads)
      : tiles(merged_if_pointwise(conv.geometry(input, weights)), kTilePositions),
        is_pointwise(is_identity(conv.geometry(input, weights))),
        groups(conv.group),
        sets(input[0] * groups),
        channels(weights[1]),
        filters(weights[0] / groups),
        depth(channels * tiles.taps()),
        blocks(std::clamp(divide_up(threads, sets * tiles.count()), divide_up(filters, kMostFilters),
                          divide_up(filters, kFewestFilters))),
        lanes(processor().lanes),
        pitch(round_up(tiles.largest(), lanes)) {}

  static bool is_identity(const ops::WindowGeometry& geometry) {
    return std::ranges::all_of(geometry, [](const ops::WindowAxis& axis) {
      return axis.kernel == 1 && axis.stride == 1 && axis.input == axis.output;
    });
  }

  /// One long row makes better tiles.
  static ops::WindowGeometry merged_if_pointwise(ops::WindowGeometry geometry) {
    if (!is_identity(geometry)) return geometry;
    for (; geometry.size() > 1; geometry.pop_back())
      geometry[0].input = geometry[0].output *= geometry.back().output;
    return geometry;
  }

  size_t tasks() const { return sets * tiles.count() * blocks; }
  size_t block_filters() const { return divide_up(filters, blocks); }

  Work work() const {
    const double copying = product_of(is_pointwise ? 3 : 30, depth, pitch / lanes);
    double multiplying = 0;
    for_each_panel(tiles.largest(), [&](size_t /*first*/, size_t count) {
      multiplying += gemm_fma_cycles(block_filters(), divide_up(count, lanes), depth);
    });
    return {.fma_cycles = product_of(tasks(), copying + multiplying)};
  }

  size_t scratch_floats() const {
    return (kBlockDepth + block_filters()) * pitch + kBlockDepth * gemm::registers().panel_vectors * lanes;
  }

  WindowTiles tiles;
  bool is_pointwise;
  size_t groups;
  size_t sets;
  size_t channels;
  size_t filters;
  size_t depth;
  size_t blocks;
  size_t lanes;
  size_t pitch;
};

class Im2ColTasks {
 public:
  Im2ColTasks(Im2ColShape shape, const EpilogueSpec& epilogue, bool has_bias)
      : shape_(std::move(shape)),
        epilogue_(epilogue),
        has_bias_(has_bias),
        usual_a_(shape_.block_filters(), shape_.depth, Columns::in_a_row(0, kBlockDepth)),
        last_a_(shape_.block_filters(), shape_.depth,
                Columns::in_a_row(0, (shape_.depth - 1) % kBlockDepth + 1)) {}

  void operator()(const KernelCall& call, const Task& task) const {
    const WindowTiles& tiles = shape_.tiles;
    const size_t set = task.index / shape_.blocks / tiles.count();
    const size_t tile = task.index / shape_.blocks % tiles.count();
    const Share positions = tiles.positions_of(tile);
    const Share filters(shape_.filters, shape_.blocks, task.index % shape_.blocks);
    const size_t first_filter = set % shape_.groups * shape_.filters + filters.begin;
    const size_t pitch = shape_.pitch;
    const size_t lanes = shape_.lanes;
    auto* columns = task.scratch_as<float>();
    float* sums = columns + kBlockDepth * pitch;
    float* panel = sums + shape_.block_filters() * pitch;
    for (size_t i = 0; i < filters.size(); ++i)
      std::fill_n(sums + i * pitch, pitch, has_bias_ ? call.input<float>(kIm2ColBias)[first_filter + i] : 0);

    const float* image = call.input<float>(0) + set * shape_.channels * tiles.pixels();
    const Epilogue results =
        Epilogue{call.output<float>(), epilogue_.residual ? call.input<float>(*epilogue_.residual) : nullptr,
                 epilogue_.activations}
            .at((set * shape_.filters + filters.begin) * tiles.positions() + positions.begin);
    for (size_t done = 0; done < shape_.depth; done += kBlockDepth) {
      const Share rows(done, std::min(done + kBlockDepth, shape_.depth));
      const bool is_last = rows.end == shape_.depth;
      const float* weights = call.input<float>(1) + first_filter * shape_.depth + done;
      if (!shape_.is_pointwise) gather(image, tile, rows, columns);
      const float* b = shape_.is_pointwise ? image + done * tiles.pixels() + positions.begin : columns;
      for_each_panel(positions.size(), [&](size_t first, size_t count) {
        gemm::pack({b + first, shape_.is_pointwise ? tiles.pixels() : pitch, rows.size(), count}, panel);
        const size_t last = (count - 1) % lanes + 1;
        gemm::multiply(
            {.a = (is_last ? last_a_ : usual_a_).at(weights, filters.size()),
             .b = {panel, divide_up(count, lanes)},
             .start = {sums + first, pitch},
             .result = is_last ? gemm::Result{results.at(first), tiles.positions(), lanes, {last, last}}
                               : gemm::Result{{sums + first}, pitch, lanes, {lanes, lanes}}});
      });
    }
  }

 private:
  static constexpr size_t kBlockDepth = Im2ColShape::kBlockDepth;

  /// Fills some rows of a tile's columns, which are ordered by channel and then by tap.
  void gather(const float* image, size_t tile, Share rows, float* columns) const {
    const WindowTiles& tiles = shape_.tiles;
    const size_t taps = tiles.taps();
    const auto step = [](size_t floats) { return static_cast<int64_t>(floats); };
    const Share within_channel(rows.begin % taps, rows.begin % taps + rows.size());
    std::fill_n(columns, rows.size() * shape_.pitch, 0.0F);
    tiles.for_each_box(tile, within_channel.end <= taps ? within_channel : Share(0, taps), 1,
                       tiles.band(1, 0), [&](size_t tap, const TapBox& box) {
                         for (size_t channel = (rows.begin + taps - 1 - tap) / taps;
                              channel * taps + tap < rows.end; ++channel) {
                           float* row = columns + (channel * taps + tap - rows.begin) * shape_.pitch;
                           copy_matrix({image + channel * tiles.pixels() + box.image.offset,
                                        step(box.image.row_step), step(box.stride)},
                                       {row + box.columns.offset, step(box.columns.row_step), 1}, box.rows,
                                       box.length);
                         }
                       });
  }

  Im2ColShape shape_;
  const EpilogueSpec& epilogue_;
  bool has_bias_;
  RowMajorA usual_a_;
  RowMajorA last_a_;
};

std::optional<EpilogueSpec> im2col_epilogue(const Node& node) {
  const auto steps = epilogue_steps(node);
  EpilogueSpec taken;
  return steps && taken.take(node, *steps) ? std::optional(taken) : std::nullopt;
}

class Im2ColKernel final : public target::Kernel {
 public:
  Im2ColKernel(const Node& node, Workers workers)
      : conv_(im2col_op(node)),
        epilogue_(*im2col_epilogue(node)),
        has_bias_(main_input(node, kIm2ColBias) != nullptr),
        threads_(workers.threads()) {
    info_.name = "vector:im2col";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    if (operands.input(0).is_empty()) return std::nullopt;
    Im2ColShape shape(conv_, operands.input(0).shape(), operands.input(1).shape(), threads_);
    return Phase{.tasks = shape.tasks(),
                 .microseconds = microseconds(shape.work(), 1, 1),
                 .thread_scratch_bytes = shape.scratch_floats() * sizeof(float),
                 .run = Im2ColTasks(std::move(shape), epilogue_, has_bias_)};
  }

 private:
  ops::Conv conv_;
  EpilogueSpec epilogue_;
  bool has_bias_;
  size_t threads_;
};

/// It takes what no other kernel does, and pointwise layers that cannot be prepacked. Where there are windows
/// to copy, oneDNN's direct convolution is faster.
bool suits_im2col(const Node& node) {
  constexpr size_t kHighestOtherRank = 5;
  constexpr int64_t kFewestFilters = 4;
  if (!node.input(1)->type().is_static()) return false;
  const Shape weights = node.input(1)->type().shape();
  if (is_too_long_a_sum(ops::split_at(weights, 0).inner)) return false;
  const ops::Conv& conv = im2col_op(node);
  const ir::Value* bias = main_input(node, kIm2ColBias);
  const bool is_computed = !node.input(1)->constant() || (bias != nullptr && !bias->constant());
  const bool is_pointwise =
      ops::split_at(weights, 1).inner == 1 && !conv.window.may_pad() &&
      std::ranges::all_of(conv.window.strides, [](int64_t stride) { return stride == 1; });
  return weights.size() > kHighestOtherRank ||
         (is_computed && is_pointwise && weights[0] >= kFewestFilters * conv.group);
}

std::optional<LayoutOffer> offer_im2col(const Node& node, Layout region, const KernelContext& context) {
  if (!main_op(node.op()).is<ops::Conv>() || region != Layout::Plain ||
      node.output()->type().element() != ElementType::Float32 || !suits_im2col(node) ||
      !im2col_epilogue(node))
    return std::nullopt;
  const ops::Conv& conv = im2col_op(node);
  const Shape weights = node.input(1)->type().shape();
  const ir::Type& image = node.input(0)->type();
  Shape input = image.typical().shape();
  const ops::WindowGeometry axes =
      conv.window.stated_axes(input.size(), {weights.begin() + 2, weights.end()});
  for (size_t a = 0; a < axes.size(); ++a) {
    if (!image.dims()[a + 2].is_static()) input[a + 2] = std::max(input[a + 2], axes[a].extent());
  }
  input[0] = std::max<int64_t>(input[0], 1);
  const size_t threads = context.workers.threads();
  const Im2ColShape shape(conv, input, weights, threads);
  return offer_through(node, region, microseconds(shape.work(), shape.tasks(), threads));
}

}  // namespace

const KernelDef kIm2Col{.algorithm = "lowering",
                        .offer = offer_im2col,
                        .make = construct<Im2ColKernel>,
                        .takes_free_sizes = true};

}  // namespace graphopt::cpu
