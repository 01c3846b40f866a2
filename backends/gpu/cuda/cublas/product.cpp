#include "gpu/cuda/cublas/product.h"

#include <algorithm>
#include <span>

#include "base/format.h"
#include "gpu/cuda/staging.h"
#include "ops/common/axes.h"
#include "ops/matmul/matmul.h"

namespace graphopt::cuda::cublas {
namespace {

/// A Problem, and where a node has its tensors.
struct Product {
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
std::optional<Product> bare_product(const ir::Node& node, ElementType element) {
  Shape left = node.input(0)->type().shape();
  Shape right = node.input(1)->type().shape();
  if (left.size() == 1) left.insert(left.begin(), 1);
  if (right.size() == 1) right.push_back(1);
  const ops::Gemm gemm = gemm_of(node);
  Problem problem{.left = {element, left.end()[-2], left.back(), gemm.transpose_a},
                  .right = {element, right.end()[-2], right.back(), gemm.transpose_b}};
  // A stack of matrices times one matrix is one taller product.
  if (matrix_count(right) == 1) problem.left.rows *= matrix_count(left);

  // Halves give float32 sums just as well, so the output is written as it is stored.
  const ElementType stored = node.output()->type().stored_element();
  const Form result =
      Form::row_major(element == ElementType::Float16 ? stored : element, main_type(node).shape());
  problem.result = {result.element, gemm.transpose_a ? problem.left.columns : problem.left.rows,
                    gemm.transpose_b ? problem.right.rows : problem.right.columns};

  const int64_t batch = ops::size_of(result.shape) / (problem.result.rows * problem.result.columns);
  if (batch > 1) {
    problem.left.is_shared = matrix_count(left) == 1;
    if (matrix_count(right) != batch || (!problem.left.is_shared && matrix_count(left) != batch))
      return std::nullopt;
  }
  if (std::max({batch, problem.left.rows, problem.left.columns, problem.result.columns}) > INT32_MAX)
    return std::nullopt;
  problem.batch = static_cast<int32_t>(batch);
  return Product{problem, result};
}

/// The same with all that follows the sums, if there is anything and cuBLASLt computes it exactly.
std::optional<Product> whole_product(const ir::Node& node, Product product) {
  if (!product.result.describes(gpu::output_view(node))) return std::nullopt;
  std::span steps = ir::epilogue_of(node.op());
  const ops::Gemm gemm = gemm_of(node);
  product.bias = bias_input(node);
  if (product.bias && gemm.beta != 1) return std::nullopt;
  if (!product.bias && !steps.empty() && addend_input(steps.front())) {
    product.bias = addend_input(steps.front());
    steps = steps.subspan(1);
  }

  Problem& problem = product.problem;
  if (product.bias) {
    const Shape bias = node.input(*product.bias)->type().shape();
    const int64_t columns = problem.result.columns;
    if (ops::size_of(bias) != columns || (!bias.empty() && bias.back() != columns)) return std::nullopt;
  }
  problem.alpha = gemm.alpha;
  problem.has_bias = product.bias.has_value();
  if (!steps.empty()) return std::nullopt;  // Not even its Relu, which does not promise to keep a NaN.
  product.is_whole = true;
  return problem.alpha != 1 || problem.has_bias ? std::optional(product) : std::nullopt;
}

gpu::Recipe recipe_for(const ir::Node& node, const Product& product,
                       const std::shared_ptr<const Plan>& plan) {
  LibraryCall call(node);
  const auto read = [&](size_t input, ElementType element) {
    call.read(input, Form::row_major(element, node.input(input)->type().shape()));
  };
  read(0, product.problem.left.element);
  read(1, product.problem.right.element);
  if (product.is_whole) {
    call.write_output(product.result);
  } else {
    call.write_sums(product.result);
  }
  if (product.bias) read(*product.bias, product.result.element);
  return call.finish("cublas_product", plan, plan->workspace_bytes());
}

}  // namespace

std::vector<gpu::Candidate> product_candidates(const ir::Node& node,
                                               const std::shared_ptr<const Planner>& planner) {
  const std::optional<ElementType> element = factor_element(node, planner->precision());
  const std::optional<Product> bare = element ? bare_product(node, *element) : std::nullopt;
  if (!bare) return {};

  std::vector<gpu::Candidate> candidates;
  const auto offer = [&](std::string_view kind, const Product& product) {
    for (size_t rank = 0; rank < Planner::kPlans; ++rank) {
      candidates.push_back({text("cublas:{}:{}", kind, rank), [&node, planner, product, rank] {
                              const auto plan = planner->plan(product.problem, rank);
                              return plan ? std::optional(recipe_for(node, product, plan)) : std::nullopt;
                            }});
    }
  };
  if (const std::optional<Product> whole = whole_product(node, *bare)) offer("fused", *whole);
  offer("plain", *bare);
  return candidates;
}

}  // namespace graphopt::cuda::cublas
