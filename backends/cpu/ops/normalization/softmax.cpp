#include "cpu/microkernels/f32/reduce.h"
#include "cpu/ops/normalization/row_prologue.h"
#include "cpu/ops/reduction/row_groups.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/common/axes.h"
#include "ops/normalization/normalization.h"

namespace graphopt::cpu {
namespace {

constexpr double kSoftmaxFmaCyclesPerVector = 24;

Underflow underflow_of(const Node& node) {
  return node.exactness == ir::Exactness::None ? Underflow::Zero : Underflow::Gradual;
}

class SoftmaxKernel final : public target::Kernel {
 public:
  SoftmaxKernel(const Node& node, Workers workers)
      : underflow_(underflow_of(node)), threads_(workers.threads()) {
    info_ = {.name = "vector:softmax", .overwritable_inputs = {0}};
    const ir::Type& type = node.output()->type();
    axis_ = physical_axis(ops::resolve_axis(node.op().as<ops::Softmax>()->axis, type.rank()), type.rank(),
                          type.layout());
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const ops::AxisSplit all = split_around(physical_extents(operands.output()), axis_, axis_);
    return split_rows(all, row_microseconds(all, kSoftmaxFmaCyclesPerVector), threads_,
                      [this](const KernelCall& call, size_t offset, size_t /*row*/, RowSpan rows) {
                        softmax_rows(call.input<float>(0) + offset, rows, underflow_,
                                     call.output<float>() + offset);
                      });
  }

 private:
  Underflow underflow_;
  int threads_;
  size_t axis_;
};

/// Over the channels of a blocked layout.
class BlockedSoftmaxKernel final : public target::Kernel {
 public:
  BlockedSoftmaxKernel(const Node& node, Workers workers)
      : underflow_(underflow_of(node)),
        threads_(workers.threads()),
        block_(block_size(node.output()->type().layout())) {
    info_ = {.name = "vector:softmax", .overwritable_inputs = {0}};
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const ops::AxisSplit all = split_around(logical_extents(operands.output()), 1, 1);
    return split(all.rows(), row_microseconds({all.rows(), all.length, 1}, kSoftmaxFmaCyclesPerVector),
                 threads_, [this, all](const KernelCall& call, size_t begin, size_t end) {
                   run(call, all.length, all.inner, begin, end);
                 });
  }

 private:
  /// The rows are the pixels of all images.
  void run(const KernelCall& call, size_t channels, size_t pixels, size_t row, size_t end) const {
    while (row < end) {
      const size_t count = std::min(end - row, pixels - row % pixels);
      const size_t offset = row / pixels * channels * pixels + row % pixels * block_;
      softmax_blocks(call.input<float>(0) + offset, {count, block_, 1}, channels / block_, pixels * block_,
                     underflow_, call.output<float>() + offset);
      row += count;
    }
  }

  Underflow underflow_;
  int threads_;
  size_t block_;
};

/// Along the last axis, after elementwise steps.
class FusedSoftmaxKernel final : public target::Kernel {
 public:
  FusedSoftmaxKernel(const Node& node, Workers workers)
      : underflow_(underflow_of(node)), row_op_(*RowOp::of<ops::Softmax>(node)), threads_(workers.threads()) {
    info_ = row_op_.info("vector:softmax", node);
  }

  static bool serves(const Node& node) {
    const auto row_op = RowOp::of<ops::Softmax>(node);
    const size_t rank = node.output()->type().rank();
    return row_op && ops::resolve_axis(row_op->op->as<ops::Softmax>()->axis, rank) == rank - 1;
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const size_t length = operands.output().dims().back().value();
    return row_op_.phase(operands, length, kSoftmaxFmaCyclesPerVector, threads_,
                         [this, length](const KernelCall& call, const float* x, size_t row, size_t rows) {
                           softmax_rows(x, {rows, length, 1}, underflow_,
                                        call.output<float>() + row * length);
                         });
  }

 private:
  Underflow underflow_;
  RowOp row_op_;
  int threads_;
};

KernelPtr make_softmax(const Node& node, const KernelContext& context) {
  if (!node.op().is<ops::Softmax>()) return construct<FusedSoftmaxKernel>(node, context);
  const ir::Type& type = node.output()->type();
  const bool crosses_blocks = block_size(type.layout()) > 1 &&
                              ops::resolve_axis(node.op().as<ops::Softmax>()->axis, type.rank()) == 1;
  return crosses_blocks ? construct<BlockedSoftmaxKernel>(node, context)
                        : construct<SoftmaxKernel>(node, context);
}

std::optional<LayoutOffer> offer_softmax(const Node& node, Layout region, const KernelContext& /*context*/) {
  const auto* softmax = node.op().as<ops::Softmax>();
  const ir::Type& type = node.output()->type();
  if (softmax == nullptr && region == Layout::Plain && FusedSoftmaxKernel::serves(node))
    return offer_through(node, region);
  if (softmax == nullptr || type.element() != ElementType::Float32 || !fills_layout(type, region))
    return std::nullopt;
  // Rows that lie along the vectors each cost two reductions across the lanes.
  constexpr double kMicrosecondsPerRow = 0.01;
  const size_t axis = ops::resolve_axis(softmax->axis, type.rank());
  const ops::AxisSplit split = ops::split_at(type.typical().shape(), axis);
  const bool lies_along = region == Layout::Plain ? split.inner == 1 : axis == 1;
  return offer_through(node, region,
                       lies_along ? kMicrosecondsPerRow * static_cast<double>(split.outer * split.inner) : 0);
}

}  // namespace

const KernelDef kSoftmax{.offer = offer_softmax, .make = make_softmax, .takes_free_sizes = true};

}  // namespace graphopt::cpu
