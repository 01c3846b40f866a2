#include "ops/attention/rotation.h"

#include <algorithm>
#include <type_traits>

#include "cpu/ops/common/loop_nest.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"

namespace graphopt::cpu {
namespace {

/// `gap` is the distance between a point's coordinates. With constant steps the compiler vectorizes the loop.
template <class Gap, class Step, class AngleStep>
void rotate_points(const float* __restrict from, float* __restrict to, Gap gap, Step step,
                   const float* __restrict cosines, const float* __restrict sines, AngleStep angle_step,
                   size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const float first = from[i * step];
    const float second = from[i * step + gap];
    to[i * step] = cosines[i * angle_step] * first - sines[i * angle_step] * second;
    to[i * step + gap] = sines[i * angle_step] * first + cosines[i * angle_step] * second;
  }
}

class RotationKernel final : public target::Kernel {
 public:
  RotationKernel(const Node& /*node*/, Workers workers) : threads_(workers.threads()) {
    info_.name = "loop:rotate";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const ir::Type& type = operands.output();
    const size_t axis = ops::resolve_axis(operands.node().op().as<ops::Rotate>()->axis, type.rank());
    PerAxis extents = logical_extents(type);
    const PerAxis strides = broadcasting_strides(extents, type.rank());
    extents[axis] = 1;
    const LoopNest nest(extents,
                        {strides, broadcasting_strides(logical_extents(operands.input(1)), type.rank())});
    return split(
        ops::size_of(extents), streaming_microseconds(3 * type.byte_size()), threads_,
        [nest, gap = static_cast<size_t>(strides[axis])](const KernelCall& call, size_t begin, size_t end) {
          rotate(call, nest, gap, {begin, end});
        });
  }

 private:
  static void rotate(const KernelCall& call, const LoopNest& nest, size_t gap, Share points) {
    constexpr std::integral_constant<size_t, 1> kOne;
    constexpr std::integral_constant<size_t, 2> kTwo;
    const size_t columns = nest.columns();
    const size_t plane = columns * nest.rows();
    const size_t step = nest.column_step(0);
    const size_t angle_step = nest.column_step(1);
    for (size_t point = points.begin; point < points.end;) {
      // Whole rows of one plane, or else a part of one row.
      const size_t count = std::min(points.end - point, columns - point % columns);
      const size_t rows = count < columns ? 1 : std::min(points.end - point, plane - point % plane) / columns;
      const auto rotate_rows = [&](auto known_gap, auto known_step, auto known_angle_step) {
        size_t at = nest.offset(0, point);
        size_t angle = nest.offset(1, point);
        for (size_t row = 0; row < rows; ++row, at += nest.row_step(0), angle += nest.row_step(1)) {
          rotate_points(call.input<float>(0) + at, call.output<float>() + at, known_gap, known_step,
                        call.input<float>(1) + angle, call.input<float>(2) + angle, known_angle_step, count);
        }
      };
      if (angle_step == 1 && step == 1) {
        rotate_rows(gap, kOne, kOne);
      } else if (angle_step == 1 && step == 2 && gap == 1) {
        rotate_rows(kOne, kTwo, kOne);
      } else {
        rotate_rows(gap, step, angle_step);
      }
      point += rows * count;
    }
  }

  int threads_;
};

// Some compilers fuse a product with the sum, so a node whose exactness decides is left to its parts.
std::optional<LayoutOffer> offer_rotation(const Node& node, Layout region, const KernelContext& /*context*/) {
  const auto* op = node.op().as<ops::Rotate>();
  const ir::Type& result = node.output()->type();
  if (op == nullptr || region != Layout::Plain || result.element() != ElementType::Float32 ||
      node.exactness == ir::Exactness::Full)
    return std::nullopt;
  const size_t axis = ops::resolve_axis(op->axis, result.rank());
  const bool fits = node.input(0)->dims() == result.dims() && result.dims()[axis] == 2 &&
                    node.input(1)->dims() == node.input(2)->dims();
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kRotation{
    .offer = offer_rotation, .make = construct<RotationKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
