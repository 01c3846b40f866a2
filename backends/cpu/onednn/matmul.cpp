#include <algorithm>

#include "cpu/onednn/cost.h"
#include "cpu/onednn/epilogue_tail.h"
#include "cpu/onednn/post_ops.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ir/fused.h"
#include "ops/matmul/matmul.h"

namespace graphopt::cpu {
namespace {

using onednn::Argument;
using onednn::Descriptor;

bool has_gemm_c(const Node& node) {
  return main_op(node.op()).is<ops::Gemm>() && main_input(node, 2) != nullptr;
}

/// A batch of matrices times one matrix is one taller GEMM, for which oneDNN has more fast post-ops.
size_t primitive_rank(const Node& node) {
  const ir::Dims& b = node.input(1)->dims();
  return product(b.begin(), b.end() - 2) == 1 ? 2 : node.output()->type().rank();
}

/// A transposed operand is read in place.
Descriptor describe_operand(const ir::Value& operand, size_t rank, bool transposed) {
  const Descriptor stored = onednn::describe(onednn::at_rank(operand.type(), rank));
  return transposed ? stored.permute_axes({1, 0}) : stored;
}

std::optional<LayoutOffer> offer_onednn_matmul(const Node& node, Layout region,
                                               const KernelContext& context) {
  const ir::Op& op = main_op(node.op());
  const ir::Type& result = node.output()->type();
  if (!op.is<ops::MatMul, ops::Gemm>() || !onednn::computes_in(result.element()) || region != Layout::Plain)
    return std::nullopt;
  const bool has_vector = std::min(node.input(0)->type().rank(), node.input(1)->type().rank()) < 2;
  if (has_vector || result.rank() > DNNL_MAX_NDIMS) return std::nullopt;
  const auto channel_axis = primitive_rank(node) == 2 ? std::optional(result.rank() - 1) : std::nullopt;
  if (!onednn::fast_epilogue(node, channel_axis)) return std::nullopt;
  if (has_gemm_c(node) && op.as<ops::Gemm>()->beta != 1) return std::nullopt;
  return offer_through(node, region, onednn::cost_of(node, context.workers));
}

KernelPtr make_onednn_matmul(const Node& node, const KernelContext& context) {
  const Workers workers = context.workers;
  const auto* stated = main_op(node.op()).as<ops::Gemm>();
  const ops::Gemm gemm = stated != nullptr ? *stated : ops::Gemm();
  const size_t rank = primitive_rank(node);
  const Descriptor a = describe_operand(*node.input(0), rank, gemm.transpose_a);
  const Descriptor b = describe_operand(*node.input(1), rank, gemm.transpose_b);
  const Descriptor destination = onednn::describe(onednn::at_rank(node.output()->type(), rank));

  std::vector<PointwiseStep> steps = *epilogue_steps(node);
  std::vector<PointwiseStep> tail = onednn::cut_tail(node, steps);
  if (has_gemm_c(node)) steps.insert(steps.begin(), {{Function::Kind::Add}, 2});
  std::vector arguments{Argument::input(DNNL_ARG_SRC, a, 0), Argument::output(destination)};
  dnnl::post_ops post_ops;
  if (gemm.alpha != 1) post_ops.append_eltwise(dnnl::algorithm::eltwise_linear, gemm.alpha, 0);
  onednn::append_post_ops(node, steps, rank, post_ops, arguments);
  dnnl::primitive_attr attributes = onednn::begin_primitive(workers);
  attributes.set_post_ops(post_ops);

  const Descriptor free_form(b.get_dims(), b.get_data_type(), dnnl::memory::format_tag::any);
  const dnnl::matmul::primitive_desc description(
      onednn::engine(), a, node.input(1)->constant() ? free_form : b, destination, attributes);
  auto kernel = std::make_unique<onednn::PrimitiveKernel>(workers);
  arguments.push_back(kernel->weights(node, 1, b, description.weights_desc()));
  kernel->append(description, std::move(arguments));
  return onednn::with_tail(std::move(kernel), std::move(tail), workers);
}

}  // namespace

const KernelDef kOneDnnMatMul{
    .algorithm = "direct", .offer = offer_onednn_matmul, .make = make_onednn_matmul};

}  // namespace graphopt::cpu
