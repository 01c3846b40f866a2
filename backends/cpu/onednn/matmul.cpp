#include <algorithm>

#include "cpu/onednn/cost.h"
#include "cpu/onednn/epilogue_tail.h"
#include "cpu/onednn/post_ops.h"
#include "cpu/select/algorithm.h"
#include "cpu/select/layouts.h"
#include "ir/fused.h"
#include "ops/matmul/matmul.h"

namespace graphopt::cpu {
namespace {

using onednn::Argument;
using onednn::Descriptor;

bool has_gemm_addend(const Node& node) {
  return main_op(node.op()).is<ops::Gemm>() && main_input(node, 2) != nullptr;
}

/// A stack of matrices times one matrix is one taller product, for which oneDNN has more fast post-ops.
size_t primitive_rank(const Node& node) {
  const ir::Dims& right = node.input(1)->dims();
  return product(right.begin(), right.end() - 2) == 1 ? 2 : node.output()->type().rank();
}

/// A transposed factor is read in place.
Descriptor describe_factor(const ir::Value& factor, size_t rank, bool transposed) {
  const Descriptor stored = onednn::describe(onednn::at_rank(factor.type(), rank));
  return transposed ? stored.permute_axes({1, 0}) : stored;
}

std::optional<LayoutOffer> offer_onednn_matmul(const Node& node, Layout region, Workers workers) {
  const ir::Op& op = main_op(node.op());
  const ir::Type& result = node.output()->type();
  if (!op.is<ops::MatMul, ops::Gemm>() || !onednn::computes_in(result.element()) || region != Layout::Plain)
    return std::nullopt;
  const bool has_vector = std::min(node.input(0)->type().rank(), node.input(1)->type().rank()) < 2;
  if (has_vector || result.rank() > DNNL_MAX_NDIMS) return std::nullopt;
  const auto channel_axis = primitive_rank(node) == 2 ? std::optional(result.rank() - 1) : std::nullopt;
  if (!onednn::fast_epilogue(node, channel_axis)) return std::nullopt;
  if (has_gemm_addend(node) && op.as<ops::Gemm>()->beta != 1) return std::nullopt;
  return offer_through(node, region, onednn::cost_of(node, workers));
}

KernelPtr lower_onednn_matmul(const Node& node, Schedule schedule) {
  const Workers workers = schedule.workers;
  const auto* stated = main_op(node.op()).as<ops::Gemm>();
  const ops::Gemm gemm = stated != nullptr ? *stated : ops::Gemm();
  const size_t rank = primitive_rank(node);
  const Descriptor left = describe_factor(*node.input(0), rank, gemm.transpose_a);
  const Descriptor right = describe_factor(*node.input(1), rank, gemm.transpose_b);
  const Descriptor destination = onednn::describe(onednn::at_rank(node.output()->type(), rank));

  std::vector<PointwiseStep> steps = *epilogue_steps(node);
  std::vector<PointwiseStep> tail = onednn::cut_tail(node, steps);
  if (has_gemm_addend(node)) steps.insert(steps.begin(), {{Function::Kind::Add}, 2});
  std::vector arguments{Argument::input(DNNL_ARG_SRC, left, 0), Argument::output(destination)};
  dnnl::post_ops chain;
  if (gemm.alpha != 1) chain.append_eltwise(dnnl::algorithm::eltwise_linear, gemm.alpha, 0);
  onednn::append_post_ops(node, steps, rank, chain, arguments);
  dnnl::primitive_attr attributes = onednn::begin_primitive(workers);
  attributes.set_post_ops(chain);

  const Descriptor free_form(right.get_dims(), right.get_data_type(), dnnl::memory::format_tag::any);
  const dnnl::matmul::primitive_desc description(
      onednn::engine(), left, node.input(1)->constant() ? free_form : right, destination, attributes);
  auto kernel = std::make_unique<onednn::PrimitiveKernel>(workers);
  arguments.push_back(kernel->weights(node, 1, right, description.weights_desc()));
  kernel->append(description, std::move(arguments));
  return onednn::with_tail(std::move(kernel), node, std::move(tail), workers);
}

}  // namespace

const Algorithm kDirectProduct{
    .name = "direct", .offer = offer_onednn_matmul, .lower = lower_onednn_matmul, .has_blocks = false};

}  // namespace graphopt::cpu
