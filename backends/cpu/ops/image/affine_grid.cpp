#include <algorithm>
#include <array>

#include "base/rounding.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/data_movement/physical.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "ops/image/sampling.h"

// AffineGrid. A grid decides which pixels are read, so it is summed in double and in the reference's order.

namespace graphopt::cpu {
namespace {

/// Its items are the rows of a strip of columns, whose own terms they share.
template <size_t kAxes>
Phase affine_grid_phase(const ops::AffineGrid& op, const Shape& shape, int threads) {
  static constexpr size_t kStrip = 256;
  const size_t width = shape[kAxes];
  const size_t height = shape[kAxes - 1];
  const size_t depth = kAxes == 3 ? shape[1] : 1;
  const size_t rows = depth * height;
  const size_t strips = divide_up(width, kStrip);
  return split(shape[0] * strips * rows,
               streaming_microseconds(shape[0] * rows * width * kAxes * sizeof(double)), threads,
               [=, &op](const KernelCall& call, size_t begin, size_t end) {
                 std::array<double, kStrip * kAxes> column_terms{};
                 for (size_t item = begin; item < end; ++item) {
                   const size_t image = item / rows / strips;
                   const size_t first = item / rows % strips * kStrip;
                   const size_t columns = std::min(kStrip, width - first);
                   const size_t row = item % rows;
                   const auto entry = [&](size_t axis, size_t term) -> double {
                     return call.input<float>(0)[(image * kAxes + axis) * (kAxes + 1) + term];
                   };
                   for (size_t i = 0; (item == begin || row == 0) && i < columns * kAxes; ++i)
                     column_terms[i] =
                         entry(i % kAxes, kAxes) + entry(i % kAxes, 0) * op.place(first + i / kAxes, width);
                   std::array<double, kAxes> row_terms{};
                   std::array<double, kAxes> slice_terms{};
                   for (size_t axis = 0; axis < kAxes; ++axis) {
                     row_terms[axis] = entry(axis, 1) * op.place(row % height, height);
                     if (kAxes == 3) slice_terms[axis] = entry(axis, 2) * op.place(row / height, depth);
                   }
                   float* to = call.output<float>() + ((image * rows + row) * width + first) * kAxes;
                   for (size_t i = 0; i < columns; ++i) {
                     for (size_t axis = 0; axis < kAxes; ++axis) {
                       const double sum = column_terms[i * kAxes + axis] + row_terms[axis];
                       to[i * kAxes + axis] = static_cast<float>(kAxes == 3 ? sum + slice_terms[axis] : sum);
                     }
                   }
                 }
               });
}

class AffineGridKernel final : public target::Kernel {
 public:
  AffineGridKernel(const Node& node, Workers workers) : threads_(workers.threads()) {
    info_ = {.name = "loop:affine_grid", .prepacked_inputs = size_operands(node)};
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const auto& op = *operands.node().op().as<ops::AffineGrid>();
    const Shape shape = operands.output().shape();
    return shape.back() == 2 ? affine_grid_phase<2>(op, shape, threads_)
                             : affine_grid_phase<3>(op, shape, threads_);
  }

 private:
  int threads_;
};

std::optional<LayoutOffer> offer_affine_grid(const Node& node, Layout region,
                                             const KernelContext& /*context*/) {
  const bool fits = node.op().is<ops::AffineGrid>() && region == Layout::Plain &&
                    node.output()->type().element() == ElementType::Float32;
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kAffineGrid{
    .offer = offer_affine_grid, .make = construct<AffineGridKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
