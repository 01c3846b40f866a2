#include <algorithm>
#include <numeric>

#include "cpu/microkernels/f32/matrix_copy.h"
#include "cpu/microkernels/int8/elementwise.h"
#include "cpu/ops/common/loop_nest.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/common/axes.h"
#include "ops/data_movement/movement.h"
#include "ops/quantization/quantization.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

// A plain Transpose that moves the last axis. Others copy whole rows: see index_map.cpp.

namespace graphopt::cpu {
namespace {

/// The result's axes, merged where they are neighbours in the input too.
struct Axes {
  Axes(const Shape& input, const std::vector<size_t>& order) {
    const ir::Ints strides = ops::strides_of(input);
    for (const size_t axis : order) {
      if (input[axis] == 1) continue;
      if (sizes.empty() || from.back() != strides[axis] * input[axis]) {
        sizes.push_back(1);
        from.emplace_back();
      }
      sizes.back() *= input[axis];
      from.back() = strides[axis];
    }
    to = ops::strides_of(sizes);
  }

  bool moves_last() const { return !from.empty() && from.back() != 1; }

  Shape sizes;
  ir::Ints from;
  ir::Ints to;
};

/// A Reorder between plain and channels-last is a Transpose of the memory.
Axes axes_of(const Node& node) {
  const ir::Type& input = node.input(0)->type();
  if (const auto* transpose = node.op().as<ops::Transpose>())
    return {input.shape(), transpose->order(input.rank())};
  std::vector<size_t> order(input.rank());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, input.layout() == Layout::Plain ? order.begin() + 2 : order.end() - 1,
              order.end());
  return {input.physical_shape(), order};
}

/// The input's last axis gives the rows of a matrix, and the result's its columns.
class TransposeKernel final : public target::OpaqueKernel {
 public:
  TransposeKernel(const Node& node, Workers workers)
      : is_int8_(ops::is_8bit(node.output()->type().element())),
        band_(is_int8_ ? 4 * kAlignment : kLineFloats),
        workers_(workers) {
    info_.name = "copy:transpose";
    Axes axes = axes_of(node);
    const size_t across = std::ranges::find(axes.from, 1) - axes.from.begin();
    rows_ = std::exchange(axes.sizes[across], 1);
    columns_ = std::exchange(axes.sizes.back(), 1);
    from_step_ = axes.from.back();
    to_step_ = axes.to[across];
    count_ = ops::size_of(axes.sizes);
    matrices_.emplace(axes.sizes, std::vector{axes.from, axes.to});
  }

  void run(const KernelCall& call) const override {
    const size_t bands = divide_up(rows_, band_);
    workers_.split(count_ * bands, divide_up(kElementsPerThread, band_ * columns_),
                   [&](size_t task, size_t end) {
                     for (; task < end; ++task) {
                       const size_t row = task % bands * band_;
                       const size_t rows = std::min(band_, rows_ - row);
                       const size_t from = matrices_->offset(0, task / bands) + row;
                       const size_t to = matrices_->offset(1, task / bands) + row * to_step_;
                       if (is_int8_) {
                         int8::transpose(call.input<uint8_t>(0) + from, call.output<uint8_t>() + to, columns_,
                                         rows, from_step_, to_step_);
                       } else {
                         copy_matrix({call.input<float>(0) + from, 1, from_step_},
                                     {call.output<float>() + to, to_step_, 1}, rows, columns_);
                       }
                     }
                   });
  }

 private:
  bool is_int8_;
  size_t band_;  // The rows of a task.
  std::optional<LoopNest> matrices_;
  size_t count_;
  size_t rows_;
  size_t columns_;
  int64_t from_step_;
  int64_t to_step_;
  Workers workers_;
};

std::optional<LayoutOffer> offer_transpose(const Node& node, Layout region,
                                           const KernelContext& /*context*/) {
  const ElementType element = node.output()->type().element();
  const bool fits = node.op().is<ops::Transpose>() && region == Layout::Plain &&
                    (element == ElementType::Float32 || ops::is_8bit(element));
  return fits && axes_of(node).moves_last() ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kTranspose{.offer = offer_transpose, .make = construct<TransposeKernel>};

}  // namespace graphopt::cpu
