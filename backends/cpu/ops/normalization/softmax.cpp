#include "base/sizes.h"
#include "cpu/microkernels/f32/reduce.h"
#include "cpu/ops/common/row_groups.h"
#include "cpu/ops/normalization/row_prologue.h"
#include "cpu/select/family.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"
#include "ops/normalization/normalization.h"

namespace graphopt::cpu {
namespace {

Underflow underflow_of(const Node& node) {
  return node.exactness == ir::Exactness::None ? Underflow::Zero : Underflow::Gradual;
}

class SoftmaxKernel final : public target::Kernel {
 public:
  SoftmaxKernel(const Node& node, Workers workers) : underflow_(underflow_of(node)), workers_(workers) {
    info_ = {.name = "vector:softmax", .overwritable_inputs = {0}};
    const ir::Type& type = node.output()->type();
    const size_t axis = ops::resolve_axis(node.op().as<ops::Softmax>()->axis, type.rank());
    split_ = ops::split_at(type.physical_shape(), physical_axis(axis, type.rank(), type.layout()));
  }

  void run(const KernelCall& call) const override {
    for_each_group_of_lines(split_, workers_, [&](size_t offset, size_t /*line*/, Lines lines) {
      softmax_lines(call.input<float>(0) + offset, lines, underflow_, call.output<float>() + offset);
    });
  }

 private:
  Underflow underflow_;
  Workers workers_;
  ops::AxisSplit split_{};
};

/// Over the channels of a blocked layout.
class BlockedSoftmaxKernel final : public target::Kernel {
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
class FusedSoftmaxKernel final : public target::Kernel {
 public:
  FusedSoftmaxKernel(const Node& node, Workers workers)
      : underflow_(underflow_of(node)),
        stage_(*LineStage::of<ops::Softmax>(node)),
        length_(node.output()->dims().back().value()),
        count_(element_count(node.output()->type().shape()) / length_),
        workers_(workers) {
    info_ = {.name = "vector:softmax", .overwritable_inputs = stage_.overwritable_inputs()};
  }

  static bool serves(const Node& node) {
    const auto stage = LineStage::of<ops::Softmax>(node);
    const size_t rank = node.output()->type().rank();
    return stage && ops::resolve_axis(stage->op->as<ops::Softmax>()->axis, rank) == rank - 1;
  }

  void run(const KernelCall& call) const override {
    stage_.run(call, count_, length_, workers_, [&](const float* x, size_t line, size_t lines) {
      softmax_lines(x, {lines, length_, 1}, underflow_, call.output<float>() + line * length_);
    });
  }

 private:
  Underflow underflow_;
  LineStage stage_;
  size_t length_;
  size_t count_;
  Workers workers_;
};

KernelPtr lower_softmax(const Node& node, Workers workers) {
  if (!node.op().is<ops::Softmax>()) return construct<FusedSoftmaxKernel>(node, workers);
  const ir::Type& type = node.output()->type();
  const bool crosses_blocks = block_size(type.layout()) > 1 &&
                              ops::resolve_axis(node.op().as<ops::Softmax>()->axis, type.rank()) == 1;
  return crosses_blocks ? construct<BlockedSoftmaxKernel>(node, workers)
                        : construct<SoftmaxKernel>(node, workers);
}

std::optional<LayoutOffer> offer_softmax(const Node& node, Layout region) {
  const auto* softmax = node.op().as<ops::Softmax>();
  const ir::Type& type = node.output()->type();
  if (softmax == nullptr && region == Layout::Plain && FusedSoftmaxKernel::serves(node))
    return offer_through(node, region);
  if (softmax == nullptr || type.element() != ElementType::Float32 || !fills_layout(type, region))
    return std::nullopt;
  // Lines that lie along the vectors each cost two reductions across the lanes.
  constexpr double kMicrosecondsPerLine = 0.01;
  const size_t axis = ops::resolve_axis(softmax->axis, type.rank());
  const ops::AxisSplit split = ops::split_at(type.shape(), axis);
  const bool lies_along = region == Layout::Plain ? split.inner == 1 : axis == 1;
  return offer_through(
      node, region, lies_along ? kMicrosecondsPerLine * static_cast<double>(split.outer * split.inner) : 0);
}

}  // namespace

const KernelFamily kSoftmax{offer_softmax, lower_softmax};

}  // namespace graphopt::cpu
