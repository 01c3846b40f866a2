#include <cstring>

#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/common/axes.h"
#include "ops/data_movement/slicing.h"
#include "tensor/sizes.h"

// Gather with indices that are known only at run time, as in an embedding.

namespace graphopt::cpu {
namespace {

class GatherKernel final : public target::OpaqueKernel {
 public:
  GatherKernel(const Node& node, Workers workers)
      : indices_(element_count(node.input(1)->type().shape())),
        has_long_indices_(node.input(1)->type().element() == ElementType::Int64),
        workers_(workers) {
    info_.name = "copy:lookup";
    const ir::Type& table = node.input(0)->type();
    split_ = ops::split_at(table.shape(), ops::resolve_axis(node.op().as<ops::Gather>()->axis, table.rank()));
    row_bytes_ = storage_bytes(table.element(), split_.inner);
  }

  void run(const KernelCall& call) const override {
    workers_.split(
        split_.outer * indices_, divide_up<size_t>(kElementsPerThread, split_.inner),
        [&](size_t row, size_t end) {
          for (; row < end; ++row) {
            const size_t i = row % indices_;
            const int64_t index = has_long_indices_ ? call.input<int64_t>(1)[i] : call.input<int32_t>(1)[i];
            const size_t source = row / indices_ * split_.length + ops::resolve_index(index, split_.length);
            std::memcpy(call.outputs[0] + row * row_bytes_, call.inputs[0] + source * row_bytes_, row_bytes_);
          }
        });
  }

 private:
  ops::AxisSplit split_{};
  size_t row_bytes_;
  size_t indices_;
  bool has_long_indices_;
  Workers workers_;
};

std::optional<LayoutOffer> offer_gather(const Node& node, Layout region, const KernelContext& /*context*/) {
  return node.op().is<ops::Gather>() && region == Layout::Plain ? std::optional(offer_through(node, region))
                                                                : std::nullopt;
}

}  // namespace

const KernelDef kGather{.offer = offer_gather, .make = construct<GatherKernel>};

}  // namespace graphopt::cpu
