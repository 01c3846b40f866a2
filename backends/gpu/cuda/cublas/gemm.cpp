#include "gpu/cuda/cublas/gemm.h"

#include <algorithm>
#include <span>

#include "base/format.h"
#include "gpu/cuda/library_call.h"
#include "ops/common/axes.h"
#include "ops/matmul/matmul.h"

namespace graphopt::cuda::cublas {
namespace {

/// A Problem, and where a node has its tensors.
struct NodeGemm {
  Problem problem;
  Form result;
  bool is_whole = false;  ///< Whether it leaves nothing to do.
  std::optional<size_t> bias;
};

ops::Gemm gemm_of(const ir::Node& node) {
  const auto* gemm = ir::main_op(node.op()).as<ops::Gemm>();
  return gemm != nullptr ? *gemm : ops::Gemm();
}

int64_t matrix_count(const Shape& shape) { return ops::size_of(std::span(shape).first(shape.size() - 2)); }

/// The sums of products alone.
std::optional<NodeGemm> bare_gemm(const ir::Node& node, ElementType element) {
  Shape a = node.input(0)->type().shape();
  Shape b = node.input(1)->type().shape();
  if (a.size() == 1) a.insert(a.begin(), 1);
  if (b.size() == 1) b.push_back(1);
  const ops::Gemm gemm = gemm_of(node);
  Problem problem{.a = {element, a.end()[-2], a.back(), gemm.transpose_a},
                  .b = {element, b.end()[-2], b.back(), gemm.transpose_b}};
  // A batch of matrices times one matrix is one taller GEMM.
  if (matrix_count(b) == 1) problem.a.rows *= matrix_count(a);

  // Halves give float32 sums just as well, so the output is written as it is stored.
  const ElementType stored = node.output()->type().stored_element();
  const Form result =
      Form::row_major(element == ElementType::Float16 ? stored : element, main_type(node).shape());
  problem.result = {result.element, gemm.transpose_a ? problem.a.columns : problem.a.rows,
                    gemm.transpose_b ? problem.b.rows : problem.b.columns};

  const int64_t batch = ops::size_of(result.shape) / (problem.result.rows * problem.result.columns);
  if (batch > 1) {
    problem.a.is_shared = matrix_count(a) == 1;
    if (matrix_count(b) != batch || (!problem.a.is_shared && matrix_count(a) != batch)) return std::nullopt;
  }
  if (std::max({batch, problem.a.rows, problem.a.columns, problem.result.columns}) > INT32_MAX)
    return std::nullopt;
  problem.batch = static_cast<int32_t>(batch);
  return NodeGemm{problem, result};
}

/// The same with all that follows the sums, if there is anything and cuBLASLt computes it exactly.
std::optional<NodeGemm> fused_gemm(const ir::Node& node, NodeGemm matmul) {
  if (!matmul.result.describes(gpu::output_view(node))) return std::nullopt;
  std::span steps = ir::epilogue_of(node.op());
  const ops::Gemm gemm = gemm_of(node);
  matmul.bias = bias_input(node);
  if (matmul.bias && gemm.beta != 1) return std::nullopt;
  if (!matmul.bias && !steps.empty() && residual_input(steps.front())) {
    matmul.bias = residual_input(steps.front());
    steps = steps.subspan(1);
  }

  Problem& problem = matmul.problem;
  if (matmul.bias) {
    const Shape bias = node.input(*matmul.bias)->type().shape();
    const int64_t columns = problem.result.columns;
    if (ops::size_of(bias) != columns || (!bias.empty() && bias.back() != columns)) return std::nullopt;
  }
  problem.alpha = gemm.alpha;
  problem.has_bias = matmul.bias.has_value();
  if (!steps.empty()) return std::nullopt;  // Not even its Relu, which does not promise to keep a NaN.
  matmul.is_whole = true;
  return problem.alpha != 1 || problem.has_bias ? std::optional(matmul) : std::nullopt;
}

gpu::LaunchSequence launches_for(const ir::Node& node, const NodeGemm& matmul,
                                 const std::shared_ptr<const Plan>& plan) {
  LibraryCall call(node);
  const auto read = [&](size_t input, ElementType element) {
    call.read(input, Form::row_major(element, node.input(input)->type().shape()));
  };
  read(0, matmul.problem.a.element);
  read(1, matmul.problem.b.element);
  if (matmul.is_whole) {
    call.write_output(matmul.result);
  } else {
    call.write_sums(matmul.result);
  }
  if (matmul.bias) read(*matmul.bias, matmul.result.element);
  return call.finish("cublas_product", plan, plan->workspace_bytes());
}

}  // namespace

std::vector<gpu::Candidate> gemm_candidates(const ir::Node& node,
                                            const std::shared_ptr<const Planner>& planner) {
  const std::optional<ElementType> element = operand_element(node, planner->precision());
  const std::optional<NodeGemm> bare = element ? bare_gemm(node, *element) : std::nullopt;
  if (!bare) return {};

  std::vector<gpu::Candidate> candidates;
  const auto offer = [&](std::string_view kind, const NodeGemm& matmul) {
    for (size_t rank = 0; rank < Planner::kPlans; ++rank) {
      candidates.push_back({text("cublas:{}:{}", kind, rank), [&node, planner, matmul, rank] {
                              const auto plan = planner->plan(matmul.problem, rank);
                              return plan ? std::optional(launches_for(node, matmul, plan)) : std::nullopt;
                            }});
    }
  };
  if (const std::optional<NodeGemm> whole = fused_gemm(node, *bare)) offer("fused", *whole);
  offer("plain", *bare);
  return candidates;
}

}  // namespace graphopt::cuda::cublas
