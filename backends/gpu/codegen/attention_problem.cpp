#include "gpu/codegen/attention_problem.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "gpu/codegen/position.h"
#include "ops/attention/attention.h"
#include "tensor/sizes.h"

namespace graphopt::gpu {
namespace {

using ops::Attention;
using ops::MatrixBatch;

/// A view's axes, the last first, with those that follow each other in memory taken as one.
class MergedAxes {
 public:
  explicit MergedAxes(const TensorView& view) {
    for (size_t axis = view.shape.size(); axis-- > 0;) {
      if (view.shape[axis] == 1) continue;
      if (!sizes_.empty() && view.strides[axis] == sizes_.back() * strides_.back()) {
        sizes_.back() *= view.shape[axis].value();
      } else {
        sizes_.push_back(view.shape[axis].value());
        strides_.push_back(view.strides[axis].value());
      }
    }
  }

  /// Of the element with this number in row-major order.
  Shape coordinates(int64_t element) const {
    Shape coordinates;
    for (const int64_t size : sizes_) coordinates.push_back(std::exchange(element, element / size) % size);
    return coordinates;
  }

  int64_t offset(const Shape& coordinates) const {
    return std::inner_product(coordinates.begin(), coordinates.end(), strides_.begin(), int64_t{0});
  }

  const Shape& sizes() const { return sizes_; }

 private:
  Shape sizes_;
  Shape strides_;
};

/// Addressing is in plain numbers. This finds the tensor's axes along which a loop runs, and gives the loop
/// their extents. One that takes only a part of a fixed axis keeps its size, unless that `may_vary`.
void adopt_extents(const TensorView& view, Extent& size, Extent& stride, bool may_vary) {
  const int64_t step = stride.value();
  const codegen::Axes order = codegen::memory_order(view);
  auto axis =
      std::ranges::find_if(order, [&](size_t a) { return view.strides[a].value() <= std::abs(step); });
  if (axis == order.end()) return;
  const int64_t unit = view.strides[*axis].value();
  const int64_t multiple = step / unit;
  if (step % unit != 0) {
    stride = Extent::free(step);
  } else {
    const bool skips_freely = view.shape[*axis].is_free() && std::abs(multiple) > 1;
    stride = view.strides[*axis] * (skips_freely ? Extent::free(multiple) : multiple);
  }
  Extent span = view.shape[*axis] / std::abs(multiple);
  while (span.value() < size.value() && axis != order.begin()) span *= view.shape[*--axis];
  if (span == size) {
    size = span;
  } else if (may_vary || span.is_free()) {
    size = Extent::free(size.value());
  }
}

/// The depth and the width decide the kernel's form, so they stay fixed.
HeadMatrices with_free_extents(const TensorView& view, HeadMatrices heads) {
  TensorView& matrix = heads.matrix;
  adopt_extents(view, matrix.shape[0], matrix.strides[0], true);
  Extent columns = matrix.shape[1];
  adopt_extents(view, columns, matrix.strides[1], false);
  heads.first = Extent::free(heads.origins.front(), codegen::kFloat4Lanes);
  heads.loops = LoopNest::through(heads.origins);
  for (size_t i = 0; heads.loops && i < heads.loops->sizes.size(); ++i)
    adopt_extents(view, heads.loops->sizes[i], heads.loops->strides[i], false);
  return heads;
}

/// Turns the numbers of elements into offsets in memory. Nothing if a row or a column wraps around an axis,
/// and so has no single stride.
std::optional<HeadMatrices> locate_heads(const TensorView& view, const MatrixBatch& batch) {
  const MergedAxes axes(view);
  const auto direction = [&](int64_t count, int64_t step) {
    Shape difference = axes.coordinates(batch.offsets[0] + (count > 1 ? step : 0));
    std::ranges::transform(difference, axes.coordinates(batch.offsets[0]), difference.begin(), std::minus{});
    return difference;
  };
  const Shape down = direction(batch.rows, batch.row_step);
  const Shape across = direction(batch.columns, batch.column_step);
  HeadMatrices heads{
      {view.operand, view.element, {batch.rows, batch.columns}, {axes.offset(down), axes.offset(across)}}};
  for (const int64_t first : batch.offsets) {
    const Shape corner = axes.coordinates(first);
    for (size_t axis = 0; axis < corner.size(); ++axis) {
      const int64_t rows = down[axis] * (batch.rows - 1);
      const int64_t columns = across[axis] * (batch.columns - 1);
      const auto [least, most] = std::minmax<int64_t>({0, rows, columns, rows + columns});
      if (corner[axis] + least < 0 || corner[axis] + most >= axes.sizes()[axis]) return std::nullopt;
    }
    heads.origins.push_back(view.origin.value() + axes.offset(corner));
  }
  return heads;
}

TensorView dense_twin(const TensorView& view, LaunchSequence& sequence) {
  return {sequence.add_scratch(storage_bytes(view.element, count_of(view.shape).value())), view.element,
          view.shape, row_major_strides(view.shape)};
}

/// A mask's matrices are its last two axes, so they wrap around nothing.
MatrixBatch mask_matrices(Shape shape, const Attention::Addressing& addressing) {
  if (shape.size() < 2) shape.insert(shape.begin(), 2 - shape.size(), 1);
  MatrixBatch matrices = ops::ElementMap(shape).matrices(addressing.batch).value();
  if (std::exchange(matrices.rows, addressing.result.rows) == 1) matrices.row_step = 0;
  if (std::exchange(matrices.columns, addressing.operands[1].columns) == 1) matrices.column_step = 0;
  return matrices;
}

}  // namespace

AttentionProblem AttentionProblem::of(const ir::Node& node) {
  const Attention& op = *node.op().as<Attention>();
  const Attention::Addressing addressing = Attention::addressing_of(node).value();
  AttentionProblem problem{.scale = op.scale, .zero_masked_rows = op.zero_masked_rows};

  const auto locate = [is_free = node.output()->generic != nullptr](const TensorView& view,
                                                                    const MatrixBatch& batch) {
    std::optional<HeadMatrices> heads = locate_heads(view, batch);
    if (heads && is_free) heads = with_free_extents(view, *std::move(heads));
    return heads;
  };
  const auto read = [&](size_t input, const MatrixBatch& batch) {
    const TensorView view = input_view(node, input);
    if (auto heads = locate(view, batch)) return *std::move(heads);
    const TensorView twin = dense_twin(view, problem.prologue);
    problem.prologue.launches.push_back(generate_copy(view, twin));
    return locate(twin, batch).value();
  };
  const auto read_mask = [&](size_t input) -> std::optional<HeadMatrices> {
    if (node.input(input) == nullptr) return std::nullopt;
    return read(input, mask_matrices(node.input(input)->type().shape(), addressing));
  };
  MatrixBatch keys = addressing.operands[1];
  std::swap(keys.rows, keys.columns);
  std::swap(keys.row_step, keys.column_step);
  problem.queries = read(0, addressing.operands[0]);
  problem.keys = read(1, keys);
  problem.values = read(2, addressing.operands[2]);
  problem.mask = read_mask(Attention::kMask);
  problem.visible = read_mask(Attention::kVisible);

  const TensorView output = output_view(node);
  std::optional<HeadMatrices> result = locate(output, addressing.result);
  if (!result) {
    const TensorView twin = dense_twin(output, problem.prologue);
    problem.epilogue = generate_copy(twin, output);
    result = locate(twin, addressing.result);
  }
  problem.result = std::move(result).value();
  return problem;
}

std::optional<LoopNest> LoopNest::through(Shape offsets) {
  LoopNest nest;
  while (offsets.size() > 1) {
    const int64_t stride = offsets[1] - offsets[0];
    // The innermost loop can start over only on a multiple of its size.
    size_t size = offsets.size();
    for (size_t i = 1; i < offsets.size(); ++i) {
      if (offsets[i] - offsets[i - 1] != stride) size = std::gcd(size, i);
    }
    if (size == 1) return std::nullopt;
    nest.sizes.insert(nest.sizes.begin(), static_cast<int64_t>(size));
    nest.strides.insert(nest.strides.begin(), stride);
    for (size_t i = 0; i < offsets.size() / size; ++i) offsets[i] = offsets[i * size];
    offsets.resize(offsets.size() / size);
  }
  return nest;
}

}  // namespace graphopt::gpu
