#include "cpu/vector/folds.h"

#include <algorithm>

#include "cpu/family.h"
#include "cpu/folded_axes.h"
#include "cpu/layouts.h"
#include "cpu/line_stage.h"
#include "ops/axes.h"
#include "ops/normalization.h"
#include "ops/reductions.h"
#include "support/memory.h"

// Softmax, and sums and means over neighbouring axes.

namespace graphopt::cpu {
namespace {

/// Shares out the lines along the middle factor of `split`: calls body(offset, first line, lines).
template <class Body>
void for_each_group_of_lines(const ops::AxisSplit& split, Workers workers, const Body& body) {
  const size_t length = split.length;
  const size_t inner = split.inner;
  workers.split(split.outer * inner, divide_up(kElementsPerThread, length), [&](size_t line, size_t end) {
    while (line < end) {
      const size_t count = inner == 1 ? end - line : std::min(end - line, inner - line % inner);
      body(line / inner * length * inner + line % inner, line, Lines{count, length, inner});
      line += count;
    }
  });
}

class SoftmaxKernel final : public target::Kernel {
 public:
  SoftmaxKernel(const Node& node, Workers workers) : workers_(workers) {
    info_ = {.name = "vector:softmax", .overwritable_inputs = {0}};
    const ir::Type& type = node.output()->type();
    const size_t axis = ops::resolve_axis(node.op().as<ops::Softmax>()->axis, type.rank());
    split_ = ops::split_at(type.physical_shape(), physical_axis(axis, type.rank(), type.layout()));
  }

  void run(const KernelCall& call) const override {
    for_each_group_of_lines(split_, workers_, [&](size_t offset, size_t /*line*/, Lines lines) {
      softmax_lines(call.input<float>(0) + offset, lines, call.output<float>() + offset);
    });
  }

 private:
  Workers workers_;
  ops::AxisSplit split_{};
};

/// Over the channels of a blocked layout.
class BlockedSoftmaxKernel final : public target::Kernel {
 public:
  BlockedSoftmaxKernel(const Node& node, Workers workers)
      : workers_(workers),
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
                                      split_.length / block_, pixels * block_, call.output<float>() + offset);
                     }
                   });
  }

 private:
  Workers workers_;
  ops::AxisSplit split_;
  size_t block_;
};

/// Along the last axis, after elementwise steps.
class FusedSoftmaxKernel final : public target::Kernel {
 public:
  FusedSoftmaxKernel(const Node& node, Workers workers)
      : stage_(*LineStage::of<ops::Softmax>(node)),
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
      softmax_lines(x, {lines, length_, 1}, call.output<float>() + line * length_);
    });
  }

 private:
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

std::optional<std::pair<size_t, size_t>> summed_axes(const Node& node) {
  using Kind = ops::Reduction::Kind;
  const auto* reduction = dynamic_cast<const ops::Reduction*>(&node.op());
  const bool sums =
      reduction != nullptr && (reduction->kind() == Kind::Sum || reduction->kind() == Kind::Mean);
  return sums ? folded_span(node, *reduction) : std::nullopt;
}

class SumKernel final : public target::Kernel {
 public:
  SumKernel(const Node& node, Workers workers) : workers_(workers) {
    info_.name = "vector:sum";
    const ir::Type& type = node.input(0)->type();
    const Shape shape = type.physical_shape();
    const auto [first, last] = *summed_axes(node);
    split_.outer = ops::split_at(shape, physical_axis(first, type.rank(), type.layout())).outer;
    split_.inner = ops::split_at(shape, physical_axis(last, type.rank(), type.layout())).inner;
    split_.length = ops::size_of(shape) / split_.outer / split_.inner;
    const bool is_mean = static_cast<const ops::Reduction&>(node.op()).kind() == ops::Reduction::Kind::Mean;
    scale_ = is_mean ? 1 / static_cast<float>(split_.length) : 1;
  }

  void run(const KernelCall& call) const override {
    for_each_group_of_lines(split_, workers_, [&](size_t offset, size_t line, Lines lines) {
      sum_lines(call.input<float>(0) + offset, lines, scale_, call.output<float>() + line);
    });
  }

 private:
  Workers workers_;
  ops::AxisSplit split_{};
  float scale_;
};

/// Within a region it takes whole images, which leaves [N,C] in the plain order whatever the layout.
std::optional<LayoutOffer> offer_sum(const Node& node, Layout region) {
  const auto axes = summed_axes(node);
  if (!axes) return std::nullopt;
  const ir::Type& input = node.input(0)->type();
  const bool sums_images = axes->first == 2 && axes->second == input.rank() - 1;
  if (region != Layout::Plain && !(sums_images && fills_layout(input, region))) return std::nullopt;
  LayoutOffer offer = offer_through(node, region);
  if (node.output()->type().rank() != input.rank()) offer.outputs[0] = Layout::Plain;
  return offer;
}

}  // namespace

const KernelFamily kSoftmax{offer_softmax, lower_softmax};
const KernelFamily kSum{offer_sum, construct<SumKernel>};

}  // namespace graphopt::cpu
