#include "cpu/onednn/post_ops.h"

#include <algorithm>

#include "ops/common/axes.h"

namespace graphopt::cpu::onednn {
namespace {

// oneDNN takes 32, and a GEMM may need two for itself.
constexpr size_t kMaxSteps = 30;

dnnl::algorithm algorithm_for(Function::Kind kind) {
  using enum dnnl::algorithm;
  using Kind = Function::Kind;
  switch (kind) {
    case Kind::Relu:
    case Kind::LeakyRelu:
      return eltwise_relu;
    case Kind::Clip:
      return eltwise_clip;
    case Kind::Elu:
      return eltwise_elu;
    case Kind::Sigmoid:
      return eltwise_logistic;
    case Kind::Swish:
      return eltwise_swish;
    case Kind::HardSigmoid:
      return eltwise_hardsigmoid;
    case Kind::HardSwish:
      return eltwise_hardswish;
    case Kind::Tanh:
      return eltwise_tanh;
    case Kind::GeluErf:
      return eltwise_gelu_erf;
    case Kind::GeluTanh:
      return eltwise_gelu_tanh;
    case Kind::Add:
      return binary_add;
    case Kind::Sub:
      return binary_sub;
    case Kind::Mul:
      return binary_mul;
    case Kind::Div:
      return binary_div;
    case Kind::Min:
      return binary_min;
    case Kind::Max:
      return binary_max;
    default:
      return undef;
  }
}

}  // namespace

std::optional<std::vector<PointwiseStep>> fast_epilogue(const Node& node,
                                                        std::optional<size_t> channel_axis) {
  const ir::Dims& result = node.output()->dims();
  ir::Dims per_channel(result.size(), 1);
  if (channel_axis) per_channel[*channel_axis] = result[*channel_axis];
  const auto is_fast = [&](const PointwiseStep& step) {
    // In float32, cut_tail() leaves all such steps to our own loop.
    const bool has_float32 = node.output()->type().element() == ElementType::Float32;
    if (!has_float32 && algorithm_for(step.function.kind) == dnnl::algorithm::undef) return false;
    if (!step.function.is_binary()) return true;
    // Our other kernels do not take one, so they would lose the main op.
    if (step.function.kind == Function::Kind::BinaryFormula) return false;
    const ir::Dims& operand = node.input(step.operand)->dims();
    const bool may_be_whole = step.function.kind != Function::Kind::PRelu;
    return !step.operand_first &&
           ((may_be_whole && operand == result) || ops::broadcasts_into(operand, per_channel));
  };
  auto steps = epilogue_steps(node);
  // What follows a step with an operand may have to run in a binary primitive, which has no PRelu.
  for (bool has_operand = false; const PointwiseStep& step : steps.value_or(std::vector<PointwiseStep>())) {
    if (has_operand && step.function.kind == Function::Kind::PRelu) return std::nullopt;
    has_operand |= step.function.is_binary();
  }
  return steps && steps->size() <= kMaxSteps && std::ranges::all_of(*steps, is_fast) ? steps : std::nullopt;
}

void append_post_ops(const Node& node, std::span<const PointwiseStep> steps, size_t rank,
                     dnnl::post_ops& post_ops, std::vector<Argument>& arguments) {
  for (const auto& [function, index, is_first, program] : steps) {
    if (!function.is_binary()) {
      post_ops.append_eltwise(algorithm_for(function.kind), function.alpha, function.beta);
      continue;
    }
    const Descriptor operand = describe(at_rank(node.input(index)->type(), rank));
    const bool is_slope = function.kind == Function::Kind::PRelu;
    arguments.push_back(Argument::input(
        DNNL_ARG_ATTR_MULTIPLE_POST_OP(post_ops.len()) | (is_slope ? DNNL_ARG_WEIGHTS : DNNL_ARG_SRC_1),
        operand, index));
    constexpr int kAlongChannels = 1 << 1;
    is_slope ? post_ops.append_prelu(product(node.input(index)->dims()) == 1 ? 0 : kAlongChannels)
             : post_ops.append_binary(algorithm_for(function.kind), operand);
  }
}

void append_in_place(const Node& node, std::span<const PointwiseStep> steps, Workers workers,
                     PrimitiveKernel& kernel) {
  const size_t rank = node.output()->type().rank();
  const Descriptor result = describe(node.output()->type());
  const Descriptor operand = describe(at_rank(node.input(steps[0].operand)->type(), rank));
  std::vector<Argument> arguments{{DNNL_ARG_SRC_0, result, Argument::Source::Output},
                                  Argument::input(DNNL_ARG_SRC_1, operand, steps[0].operand),
                                  Argument::output(result)};
  dnnl::post_ops post_ops;
  append_post_ops(node, steps.subspan(1), rank, post_ops, arguments);
  dnnl::primitive_attr attributes = begin_primitive(workers);
  attributes.set_post_ops(post_ops);
  kernel.append(dnnl::binary::primitive_desc(engine(), algorithm_for(steps[0].function.kind), result, operand,
                                             result, attributes),
                std::move(arguments));
}

}  // namespace graphopt::cpu::onednn
