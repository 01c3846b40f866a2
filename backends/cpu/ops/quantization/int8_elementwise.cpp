#include <algorithm>

#include "cpu/ops/common/loop_nest.h"
#include "cpu/ops/quantization/int8_steps.h"
#include "cpu/select/layouts.h"

// LUTs and int8 arithmetic that are not fused into a convolution or a GEMM.

namespace graphopt::cpu {
namespace int8 {
namespace {

constexpr size_t kGrain = 4 * kElementsPerThread;

class ElementwiseKernel final : public target::OpaqueKernel {
 public:
  ElementwiseKernel(const Node& node, Workers workers)
      : op_(node.shared_op()),
        nest_(broadcasting_nest(node)),
        size_(node.output()->type().byte_size()),
        workers_(workers) {
    info_.name = op_->is<ops::TableLookup>() ? "integer:table" : "integer:arithmetic";
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (node.input(i)->dims() == node.output()->dims()) info_.overwritable_inputs.push_back(i);
    }
  }

  void run(const KernelCall& call) const override {
    workers_.split(size_, kGrain, [&](size_t position, size_t end) {
      auto* result = call.output<uint8_t>();
      if (const auto* lookup = op_->as<ops::TableLookup>()) {
        return apply_lut(static_cast<const uint8_t*>(lookup->table.raw_data()),
                         call.input<uint8_t>(0) + position, result + position, end - position);
      }
      const BinaryOp binary_op = binary_op_of(*op_->as<ops::QuantizedArithmetic>());
      const auto operand = [&](size_t i) {
        return Operand{call.input<uint8_t>(i) + nest_.offset(i, position), nest_.column_step(i) == 0};
      };
      for (size_t count = 0; position < end; position += count) {
        count = std::min(end - position, nest_.columns() - position % nest_.columns());
        combine(binary_op, operand(0), operand(1), result + position, count);
      }
    });
  }

 private:
  ir::OpPtr op_;
  LoopNest nest_;
  size_t size_;
  Workers workers_;
};

std::optional<LayoutOffer> offer_int8_elementwise(const Node& node, Layout region,
                                                  const KernelContext& /*context*/) {
  if (!node.op().is<ops::TableLookup, ops::QuantizedArithmetic>()) return std::nullopt;
  const ir::Type& result = node.output()->type();
  const auto can_join = [&](const ir::Value* input) { return input->type().rank() == result.rank(); };
  if (region != Layout::Plain &&
      (!fills_layout(result, region) || !std::ranges::all_of(node.inputs(), can_join)))
    return std::nullopt;
  return LayoutOffer{std::vector(node.inputs().size(), region), {region}};
}

}  // namespace
}  // namespace int8

const KernelDef kInt8Elementwise{.offer = int8::offer_int8_elementwise,
                                 .make = construct<int8::ElementwiseKernel>};

}  // namespace graphopt::cpu
