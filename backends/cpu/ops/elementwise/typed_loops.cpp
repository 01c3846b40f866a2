#include <algorithm>
#include <array>

#include "cpu/ops/common/loop_nest.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/elementwise/pointwise_loop.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/cast.h"
#include "ops/elementwise/logic.h"
#include "tensor/stored_types.h"

// Casts, comparisons, Where and integer arithmetic, as plain loops over the stored types.

namespace graphopt::cpu {
namespace {

struct Row {
  const std::byte* data;
  size_t step;  ///< 0 or 1.

  template <class T>
  T at(size_t index) const {
    return reinterpret_cast<const T*>(data)[index * step];
  }
};

constexpr size_t kMostOperands = 3;
using OperandRows = std::array<Row, kMostOperands>;
using Loop = void (*)(OperandRows operands, std::byte* result, size_t count);

template <class From, class To>
void cast(OperandRows operands, std::byte* result, size_t count) {
  const auto* from = reinterpret_cast<const From*>(operands[0].data);
  std::transform(from, from + count, reinterpret_cast<To*>(result), convert<To, From>);
}

template <class Op, class T>
void combine(OperandRows operands, std::byte* result, size_t count) {
  auto* to = reinterpret_cast<decltype(Op::apply(T(), T()))*>(result);
  for (size_t i = 0; i < count; ++i) to[i] = Op::apply(operands[0].at<T>(i), operands[1].at<T>(i));
}

template <class T>
void choose(OperandRows operands, std::byte* result, size_t count) {
  auto* to = reinterpret_cast<T*>(result);
  for (size_t i = 0; i < count; ++i)
    to[i] = operands[0].at<uint8_t>(i) != 0 ? operands[1].at<T>(i) : operands[2].at<T>(i);
}

void find_nans(OperandRows operands, std::byte* result, size_t count) {
  const auto* from = reinterpret_cast<const float*>(operands[0].data);
  std::transform(from, from + count, reinterpret_cast<bool*>(result), [](float x) { return std::isnan(x); });
}

void negate(OperandRows operands, std::byte* result, size_t count) {
  for (size_t i = 0; i < count; ++i) result[i] = static_cast<std::byte>(operands[0].data[i] == std::byte{0});
}

template <class T, class... Ops>
Loop combination(const ir::Op& op) {
  Loop loop = nullptr;
  ((loop = op.is<Ops>() ? combine<Ops, T> : loop), ...);
  return loop;
}

template <class T>
Loop loop_on_numbers(const ir::Op& op) {
  using namespace ops;
  if (op.is<Where>()) return choose<T>;
  return combination<T, Equal, Less, LessOrEqual, Greater, GreaterOrEqual, Add, Sub, Mul, Min, Max>(op);
}

Loop loop_for(const Node& node) {
  const ir::Op& op = node.op();
  if (!op.traits().elementwise || !is_computable(node.output()->type().element())) return nullptr;
  const ElementType type = node.input(op.is<ops::Where>() ? 1 : 0)->type().element();
  if (op.is<ops::Cast>() && is_computable(type)) {
    Loop loop = nullptr;
    with_stored_type(type, [&]<class From>(From) {
      with_stored_type(node.output()->type().element(), [&]<class To>(To) { loop = cast<From, To>; });
    });
    return loop;
  }
  switch (type) {
    case ElementType::Float32:
      return op.is<ops::IsNaN>() ? find_nans : loop_on_numbers<float>(op);
    case ElementType::Int32:
      return loop_on_numbers<int32_t>(op);
    case ElementType::Int64:
      return loop_on_numbers<int64_t>(op);
    case ElementType::Bool:
      if (op.is<ops::Where>()) return choose<uint8_t>;
      return op.is<ops::Not>() ? negate : combination<uint8_t, ops::And, ops::Or>(op);
    default:
      return nullptr;
  }
}

class TypedLoopKernel final : public target::Kernel {
 public:
  TypedLoopKernel(const Node& node, Workers workers)
      : loop_(loop_for(node)),
        result_bytes_(bit_width(node.output()->type().element()) / 8),
        threads_(workers.threads()) {
    info_.name = "loop:typed";
    for (const ir::Value* input : node.inputs()) {
      if (gains_from_strides(node.output()->type()) && !input->constant())
        info_.strided_inputs.push_back(operand_bytes_.size());
      operand_bytes_.push_back(bit_width(input->type().element()) / 8);
    }
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    constexpr double kMicrosecondsPerElement = 0.0005;
    const size_t size = operands.output().byte_size() / result_bytes_;
    return split(size, product_of(size, kMicrosecondsPerElement), threads_,
                 [this, nest = broadcasting_nest(operands)](const KernelCall& call, size_t begin,
                                                            size_t end) { run(call, nest, begin, end); });
  }

 private:
  void run(const KernelCall& call, const LoopNest& nest, size_t position, size_t end) const {
    while (position < end) {
      OperandRows operands{};
      for (size_t i = 0; i < operand_bytes_.size(); ++i)
        operands[i] = {call.inputs[i] + nest.offset(i, position) * operand_bytes_[i], nest.column_step(i)};
      const size_t count = std::min(end - position, nest.columns() - position % nest.columns());
      loop_(operands, call.outputs[0] + position * result_bytes_, count);
      position += count;
    }
  }

  Loop loop_;
  size_t result_bytes_;
  std::vector<size_t> operand_bytes_;
  int threads_;
};

std::optional<LayoutOffer> offer_typed_loops(const Node& node, Layout region,
                                             const KernelContext& /*context*/) {
  return region == Layout::Plain && loop_for(node) != nullptr ? std::optional(offer_through(node, region))
                                                              : std::nullopt;
}

}  // namespace

const KernelDef kTypedLoop{
    .offer = offer_typed_loops, .make = construct<TypedLoopKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
