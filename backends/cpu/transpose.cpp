#include <algorithm>

#include "cpu/family.h"
#include "cpu/layouts.h"
#include "cpu/loop_nest.h"
#include "cpu/matrix_copy.h"
#include "ops/axes.h"
#include "ops/movement.h"
#include "support/memory.h"

// A plain Transpose that moves the last axis. Others copy whole rows: see rearrangement.cpp.

namespace graphopt::cpu {
namespace {

/// The result's axes, merged where they are neighbours in the input too.
struct Axes {
  explicit Axes(const Node& node) {
    const Shape input = node.input(0)->type().shape();
    const ir::Ints strides = ops::strides_of(input);
    for (const size_t axis : node.op().as<ops::Transpose>()->order(input.size())) {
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

/// The input's last axis gives the rows of a matrix, and the result's its columns.
class TransposeKernel final : public target::Kernel {
 public:
  TransposeKernel(const Node& node, Workers workers) : workers_(workers) {
    info_.name = "copy:transpose";
    Axes axes(node);
    const size_t across = std::ranges::find(axes.from, 1) - axes.from.begin();
    rows_ = std::exchange(axes.sizes[across], 1);
    columns_ = std::exchange(axes.sizes.back(), 1);
    from_step_ = axes.from.back();
    to_step_ = axes.to[across];
    count_ = ops::size_of(axes.sizes);
    matrices_.emplace(axes.sizes, std::vector{axes.from, axes.to});
  }

  void run(const KernelCall& call) const override {
    const size_t bands = divide_up(rows_, kLineFloats);
    workers_.split(
        count_ * bands, divide_up(kElementsPerThread, kLineFloats * columns_), [&](size_t task, size_t end) {
          for (; task < end; ++task) {
            const size_t row = task % bands * kLineFloats;
            copy_matrix(
                {call.input<float>(0) + matrices_->offset(0, task / bands) + row, 1, from_step_},
                {call.output<float>() + matrices_->offset(1, task / bands) + row * to_step_, to_step_, 1},
                std::min(kLineFloats, rows_ - row), columns_);
          }
        });
  }

 private:
  std::optional<LoopNest> matrices_;
  size_t count_;
  size_t rows_;
  size_t columns_;
  int64_t from_step_;
  int64_t to_step_;
  Workers workers_;
};

std::optional<LayoutOffer> offer(const Node& node, Layout region) {
  const bool fits = node.op().is<ops::Transpose>() && region == Layout::Plain &&
                    node.output()->type().element() == ElementType::Float32;
  return fits && Axes(node).moves_last() ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelFamily kTranspose{offer, construct<TransposeKernel>};

}  // namespace graphopt::cpu
