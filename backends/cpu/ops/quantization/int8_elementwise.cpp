#include <algorithm>

#include "cpu/ops/common/loop_nest.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/quantization/int8_steps.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"

// LUTs and int8 arithmetic that are not fused into a convolution or a GEMM.

namespace graphopt::cpu {
namespace int8 {
namespace {

class ElementwiseKernel final : public target::Kernel {
 public:
  ElementwiseKernel(const Node& node, Workers workers) : op_(node.shared_op()), threads_(workers.threads()) {
    info_.name = op_->is<ops::TableLookup>() ? "integer:table" : "integer:arithmetic";
    for (size_t i = 0; i < node.inputs().size(); ++i) {
      if (node.input(i)->dims() == node.output()->dims()) info_.overwritable_inputs.push_back(i);
    }
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const size_t size = operands.output().byte_size();
    // Its arithmetic takes about as long as a copy of as many floats.
    const double time = streaming_microseconds(2 * size * sizeof(float));
    if (const auto* lookup = op_->as<ops::TableLookup>()) {
      return split(size, time, threads_,
                   [lut = static_cast<const uint8_t*>(lookup->table.raw_data())](const KernelCall& call,
                                                                                 size_t begin, size_t end) {
                     apply_lut(lut, call.input<uint8_t>(0) + begin, call.output<uint8_t>() + begin,
                               end - begin);
                   });
    }
    return split(size, time, threads_,
                 [binary_op = binary_op_of(*op_->as<ops::QuantizedArithmetic>()),
                  nest = broadcasting_nest(operands)](const KernelCall& call, size_t position, size_t end) {
                   const auto operand = [&](size_t i) {
                     return Operand{call.input<uint8_t>(i) + nest.offset(i, position),
                                    nest.column_step(i) == 0};
                   };
                   for (size_t count = 0; position < end; position += count) {
                     count = std::min(end - position, nest.columns() - position % nest.columns());
                     combine(binary_op, operand(0), operand(1), call.output<uint8_t>() + position, count);
                   }
                 });
  }

 private:
  ir::OpPtr op_;
  int threads_;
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
                                 .make = construct<int8::ElementwiseKernel>,
                                 .takes_free_sizes = true};

}  // namespace graphopt::cpu
