#include "cpu/microkernels/f32/reduce.h"
#include "cpu/ops/normalization/row_prologue.h"
#include "cpu/ops/reduction/row_groups.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/common/axes.h"
#include "ops/normalization/normalization.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {
namespace {

Underflow underflow_of(const Node& node) {
  return node.exactness == ir::Exactness::None ? Underflow::Zero : Underflow::Gradual;
}

class SoftmaxKernel final : public target::OpaqueKernel {
 public:
  SoftmaxKernel(const Node& node, Workers workers) : underflow_(underflow_of(node)), workers_(workers) {
    info_ = {.name = "vector:softmax", .overwritable_inputs = {0}};
    const ir::Type& type = node.output()->type();
    const size_t axis = ops::resolve_axis(node.op().as<ops::Softmax>()->axis, type.rank());
    split_ = ops::split_at(type.physical_shape(), physical_axis(axis, type.rank(), type.layout()));
  }

  void run(const KernelCall& call) const override {
    for_each_row_group(split_, workers_, [&](size_t offset, size_t /*row*/, RowSpan rows) {
      softmax_rows(call.input<float>(0) + offset, rows, underflow_, call.output<float>() + offset);
    });
  }

 private:
  Underflow underflow_;
  Workers workers_;
  ops::AxisSplit split_{};
};

/// Over the channels of a blocked layout.
class BlockedSoftmaxKernel final : public target::OpaqueKernel {
 public:
  BlockedSoftmaxKernel(const Node& node, Workers workers)
      : underflow_(underflow_of(node)),
        workers_(workers),
        split_(ops::split_at(node.output()->type().shape(), 1)),
        block_(block_size(node.output()->type().layout())) {
    info_ = {.name = "vector:softmax", .overwritable_inputs = {0}};
  }

  void run(const KernelCall& call) const override {
    const size_t pixels = split_.inner;
    workers_.split(pixels, divide_up<size_t>(kElementsPerThread, split_.outer * split_.length),
                   [&](size_t begin, size_t end) {
                     for (int64_t image = 0; image < split_.outer; ++image) {
                       const size_t offset = image * split_.length * pixels + begin * block_;
                       softmax_blocks(call.input<float>(0) + offset, {end - begin, block_, 1},
                                      split_.length / block_, pixels * block_, underflow_,
                                      call.output<float>() + offset);
                     }
                   });
  }

 private:
  Underflow underflow_;
  Workers workers_;
  ops::AxisSplit split_;
  size_t block_;
};

/// Along the last axis, after elementwise steps.
class FusedSoftmaxKernel final : public target::OpaqueKernel {
 public:
  FusedSoftmaxKernel(const Node& node, Workers workers)
      : underflow_(underflow_of(node)),
        row_op_(*RowOp::of<ops::Softmax>(node)),
        length_(node.output()->dims().back().value()),
        count_(element_count(node.output()->type().shape()) / length_),
        workers_(workers) {
    info_ = {.name = "vector:softmax", .overwritable_inputs = row_op_.overwritable_inputs()};
  }

  static bool serves(const Node& node) {
    const auto row_op = RowOp::of<ops::Softmax>(node);
    const size_t rank = node.output()->type().rank();
    return row_op && ops::resolve_axis(row_op->op->as<ops::Softmax>()->axis, rank) == rank - 1;
  }

  void run(const KernelCall& call) const override {
    row_op_.run(call, count_, length_, workers_, [&](const float* x, size_t row, size_t rows) {
      softmax_rows(x, {rows, length_, 1}, underflow_, call.output<float>() + row * length_);
    });
  }

 private:
  Underflow underflow_;
  RowOp row_op_;
  size_t length_;
  size_t count_;
  Workers workers_;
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
  const ops::AxisSplit split = ops::split_at(type.shape(), axis);
  const bool lies_along = region == Layout::Plain ? split.inner == 1 : axis == 1;
  return offer_through(node, region,
                       lies_along ? kMicrosecondsPerRow * static_cast<double>(split.outer * split.inner) : 0);
}

}  // namespace

const KernelDef kSoftmax{.offer = offer_softmax, .make = make_softmax};

}  // namespace graphopt::cpu
