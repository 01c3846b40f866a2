#include "cpu/microkernels/reduction/softmax.h"
#include "cpu/ops/normalization/row_prologue.h"
#include "cpu/ops/reduction/row_groups.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/common/axes.h"
#include "ops/normalization/normalization.h"

namespace graphopt::cpu {
namespace {

constexpr double kSoftmaxFmaCyclesPerVector = 24;

SoftmaxForm form_of(const Node& node) {
  if (node.op().is<ops::LogSoftmax>()) return SoftmaxForm::Logarithm;
  return node.exactness == ir::Exactness::None ? SoftmaxForm::Flushing : SoftmaxForm::Gradual;
}

/// Nothing for a fused node.
std::optional<size_t> softmax_axis(const Node& node) {
  const auto* op = dynamic_cast<const ops::SoftmaxLike*>(&node.op());
  return op != nullptr ? std::optional(ops::resolve_axis(op->axis, node.output()->type().rank()))
                       : std::nullopt;
}

template <class T>
class SoftmaxKernel final : public target::Kernel {
 public:
  SoftmaxKernel(const Node& node, size_t axis, Workers workers)
      : form_(form_of(node)), threads_(workers.threads()) {
    info_ = {.name = "vector:softmax", .overwritable_inputs = {0}};
    const ir::Type& type = node.output()->type();
    axis_ = physical_axis(axis, type.rank(), type.layout());
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const ops::AxisSplit all = split_around(physical_extents(operands.output()), axis_, axis_);
    return split_rows(all, row_microseconds(all, kSoftmaxFmaCyclesPerVector), threads_,
                      [this](const KernelCall& call, size_t offset, size_t /*row*/, RowSpan rows) {
                        softmax_rows(call.input<T>(0) + offset, rows, form_, call.output<T>() + offset);
                      });
  }

 private:
  SoftmaxForm form_;
  int threads_;
  size_t axis_;
};

/// Over the channels of a blocked layout.
class BlockedSoftmaxKernel final : public target::Kernel {
 public:
  BlockedSoftmaxKernel(const Node& node, Workers workers)
      : form_(form_of(node)),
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
                     form_, call.output<float>() + offset);
      row += count;
    }
  }

  SoftmaxForm form_;
  int threads_;
  size_t block_;
};

/// Along the last axis, after elementwise steps.
class FusedSoftmaxKernel final : public target::Kernel {
 public:
  FusedSoftmaxKernel(const Node& node, Workers workers)
      : form_(form_of(node)), row_op_(*RowOp::of<ops::Softmax>(node)), threads_(workers.threads()) {
    info_ = row_op_.info("vector:softmax", node);
  }

  static bool serves(const Node& node) {
    const auto row_op = RowOp::of<ops::Softmax>(node);
    const size_t rank = node.output()->type().rank();
    return row_op && ops::resolve_axis(row_op->op->as<ops::Softmax>()->axis, rank) == rank - 1;
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const size_t length = operands.output().dims().back().value();
    return row_op_.phase<float>(
        operands, length, kSoftmaxFmaCyclesPerVector, threads_,
        [this, length](const KernelCall& call, const float* x, size_t row, size_t rows) {
          softmax_rows(x, {rows, length, 1}, form_, call.output<float>() + row * length);
        });
  }

 private:
  SoftmaxForm form_;
  RowOp row_op_;
  int threads_;
};

KernelPtr make_softmax(const Node& node, const KernelContext& context) {
  const auto axis = softmax_axis(node);
  if (!axis) return construct<FusedSoftmaxKernel>(node, context);
  const ir::Type& type = node.output()->type();
  if (block_size(type.layout()) > 1 && *axis == 1) return construct<BlockedSoftmaxKernel>(node, context);
  if (type.element() == ElementType::Float64)
    return std::make_unique<SoftmaxKernel<double>>(node, *axis, context.workers);
  return std::make_unique<SoftmaxKernel<float>>(node, *axis, context.workers);
}

std::optional<LayoutOffer> offer_softmax(const Node& node, Layout region, const KernelContext& /*context*/) {
  const auto axis = softmax_axis(node);
  const ir::Type& type = node.output()->type();
  if (!axis && region == Layout::Plain && FusedSoftmaxKernel::serves(node))
    return offer_through(node, region);
  const bool is_supported = type.element() == ElementType::Float32 || type.element() == ElementType::Float64;
  if (!axis || !is_supported || !fills_layout(type, region)) return std::nullopt;
  // Rows that lie along the vectors each cost two reductions across the lanes.
  constexpr double kMicrosecondsPerRow = 0.01;
  const ops::AxisSplit split = ops::split_at(type.typical().shape(), *axis);
  const bool lies_along = region == Layout::Plain ? split.inner == 1 : *axis == 1;
  return offer_through(node, region,
                       lies_along ? kMicrosecondsPerRow * static_cast<double>(split.outer * split.inner) : 0);
}

}  // namespace

const KernelDef kSoftmax{.offer = offer_softmax, .make = make_softmax, .takes_free_sizes = true};

}  // namespace graphopt::cpu
