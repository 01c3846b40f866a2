#include <algorithm>

#include "cpu/ops/common/window.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/common/axes.h"
#include "ops/conv/conv_transpose.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {
namespace {

/// Copies runs of the channels that are neighbours on both sides.
class InterleaveKernel final : public target::OpaqueKernel {
 public:
  InterleaveKernel(const Node& node, Workers workers)
      : input_(flat_images(node.input(0)->type())),
        output_(flat_images(node.output()->type())),
        workers_(workers) {
    info_.name = "copy:interleave";
    const auto& op = *node.op().as<ops::Interleave>();
    const Shape from = node.input(0)->type().shape();
    const Shape to = node.output()->type().shape();
    run_ = std::min<size_t>(output_.block, output_.channels / op.group);
    for (const auto& [phase, pixel] : op.sources(from, to))
      pixels_.push_back(input_.offset(0, op.channel_of(0, phase, from, to), pixel));
    for (int64_t channel = 0; channel < to[1]; channel += static_cast<int64_t>(run_))
      runs_.push_back(input_.offset(0, op.channel_of(channel, 0, from, to)));
  }

  void run(const KernelCall& call) const override {
    workers_.split(pixels_.size(), divide_up(kElementsPerThread, output_.channels),
                   [&](size_t first, size_t end) {
                     for (size_t image = 0; image < output_.count; ++image) {
                       for (size_t i = 0; i < runs_.size(); ++i) {
                         const float* from = call.input<float>(0) + input_.offset(image, 0) + runs_[i];
                         float* to = call.output<float>() + output_.offset(image, i * run_);
                         for (size_t pixel = first; pixel < end; ++pixel)
                           std::copy_n(from + pixels_[pixel], run_, to + pixel * output_.block);
                       }
                     }
                   });
  }

 private:
  Images input_;
  Images output_;
  size_t run_;

  // An element of the result comes from the sum of its pixel's offset and its run's.
  std::vector<size_t> pixels_;
  std::vector<size_t> runs_;
  Workers workers_;
};

std::optional<LayoutOffer> offer_interleave(const Node& node, Layout region,
                                            const KernelContext& /*context*/) {
  const auto* op = node.op().as<ops::Interleave>();
  const ir::Type& result = node.output()->type();
  if (op == nullptr || result.element() != ElementType::Float32 || !fills_layout(result, region) ||
      result.dims()[1].value() / op->group % block_size(region) != 0) {
    return std::nullopt;
  }
  return offer_through(node, region);
}

}  // namespace

const KernelDef kInterleave{.offer = offer_interleave, .make = construct<InterleaveKernel>};

}  // namespace graphopt::cpu
