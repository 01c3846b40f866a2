#include "gpu/cuda/cublas/gemm.h"

#include <algorithm>
#include <span>

#include "base/format.h"
#include "gpu/cuda/library_call.h"
#include "ops/common/axes.h"
#include "ops/matmul/matmul.h"

namespace graphopt::cuda::cublas {
namespace {

using gpu::TensorView;

/// A Problem, and where a node has its tensors.
struct NodeGemm {
  Problem problem;
  Form a;
  Form b;
  Form result;
  bool is_whole = false;  ///< Whether it leaves nothing to do.
  std::optional<size_t> bias;
  std::optional<size_t> residual;
};

ops::Gemm gemm_of(const ir::Node& node) {
  const ir::Op& op = ir::main_op(node.op());
  if (const auto* gemm = op.as<ops::Gemm>()) return *gemm;
  ops::Gemm gemm;
  if (const auto* transposed = op.as<ops::TransposedMatMul>()) {
    gemm.transpose_a = transposed->transpose_a;
    gemm.transpose_b = transposed->transpose_b;
  }
  return gemm;
}

int64_t matrix_count(const Shape& shape) { return ops::size_of(std::span(shape).first(shape.size() - 2)); }

Form own_form(const TensorView& view) {
  return {view.element, values_of(view.shape), values_of(view.strides)};
}

/// Gives `matrices` the strides with which they lie in a tensor. Nothing if they do not lie evenly, row by
/// row.
std::optional<Matrices> lying_in(const Form& form, Matrices matrices) {
  size_t axis = form.shape.size();
  bool is_even = true;
  // Takes the next axes from the end, as many as hold `count` steps, as one.
  const auto stride_over = [&](int64_t count, int64_t stride) {
    for (int64_t length = 1; length < count; length *= form.shape[axis]) {
      if (form.shape[--axis] == 1) continue;
      if (length == 1) stride = form.strides[axis];
      is_even = is_even && form.strides[axis] == stride * length;
    }
    return stride;
  };
  const int64_t step = stride_over(matrices.columns, 1);
  matrices.leading = stride_over(matrices.rows, matrices.columns);
  matrices.batch_stride = stride_over(ops::size_of(form.shape) / (matrices.rows * matrices.columns), 0);
  const bool fits = is_even && step == 1 && matrices.leading >= matrices.columns;
  return fits ? std::optional(matrices) : std::nullopt;
}

std::optional<Matrices> in_place(const TensorView& view, const Matrices& matrices) {
  return view.element == matrices.element && view.origin == 0 ? lying_in(own_form(view), matrices)
                                                              : std::nullopt;
}

/// The tensor's own form if cuBLASLt can take it, and otherwise a dense one. Sets the strides of `matrices`.
Form choose_form(const TensorView& view, Matrices& matrices) {
  Form form =
      in_place(view, matrices) ? own_form(view) : Form::row_major(matrices.element, values_of(view.shape));
  matrices = *lying_in(form, matrices);
  return form;
}

/// The sums of products alone.
std::optional<NodeGemm> bare_gemm(const ir::Node& node, Precision precision) {
  const std::optional<ElementType> element = operand_element(node, precision);
  if (!element) return std::nullopt;
  Shape a = node.input(0)->type().shape();
  Shape b = node.input(1)->type().shape();
  if (a.size() == 1) a.insert(a.begin(), 1);
  if (b.size() == 1) b.push_back(1);
  const ops::Gemm gemm = gemm_of(node);
  Problem problem{.a = {*element, a.end()[-2], a.back(), gemm.transpose_a},
                  .b = {*element, b.end()[-2], b.back(), gemm.transpose_b}};
  // A batch of matrices times one matrix is one taller GEMM.
  if (matrix_count(b) == 1 && !gemm.transpose_a) problem.a.rows *= matrix_count(a);

  // 16-bit factors give float32 sums just as well, so the output is written as it is stored.
  const TensorView output = gpu::output_view(node);
  problem.result = {output.element == *element ? *element : ElementType::Float32,
                    gemm.transpose_a ? problem.a.columns : problem.a.rows,
                    gemm.transpose_b ? problem.b.rows : problem.b.columns};

  const int64_t batch = count_of(output.shape).value() / (problem.result.rows * problem.result.columns);
  const auto has_all_or_one = [&](const Shape& shape) {
    return matrix_count(shape) == batch || matrix_count(shape) == 1;
  };
  if (batch > 1 && !(has_all_or_one(a) && has_all_or_one(b))) return std::nullopt;
  if (std::max({batch, problem.a.rows, problem.a.columns, problem.result.columns}) > INT32_MAX)
    return std::nullopt;
  problem.batch = static_cast<int32_t>(batch);

  NodeGemm matmul{problem};
  matmul.a = choose_form(gpu::input_view(node, 0), matmul.problem.a);
  matmul.b = choose_form(gpu::input_view(node, 1), matmul.problem.b);
  matmul.result = choose_form(output, matmul.problem.result);
  return matmul;
}

/// Makes an input times a factor the bias or the residual. False if it can be neither.
bool take_addend(const ir::Node& node, size_t input, float factor, NodeGemm& matmul) {
  Problem& problem = matmul.problem;
  const TensorView addend = gpu::input_view(node, input);
  const int64_t columns = problem.result.columns;
  const bool is_row =
      count_of(addend.shape).value() == columns && (addend.shape.empty() || addend.shape.back() == columns);
  if (is_row && factor == 1 && !matmul.bias) {
    matmul.bias = input;
    problem.has_bias = true;
    return true;
  }
  // With a beta of 0, C is not read, and its NaN would be lost. Converting it would cost the launch that is
  // saved.
  if (matmul.residual || factor == 0 || count_of(addend.shape).value() != ops::size_of(matmul.result.shape))
    return false;
  matmul.residual = input;
  problem.beta = factor;
  problem.residual = in_place(addend, problem.result);
  return problem.residual.has_value();
}

/// The same with all that follows the sums, if there is anything and cuBLASLt computes it exactly.
std::optional<NodeGemm> fused_gemm(const ir::Node& node, NodeGemm matmul) {
  if (!matmul.result.describes(gpu::output_view(node))) return std::nullopt;
  const ops::Gemm gemm = gemm_of(node);
  if (const auto c = bias_input(node); c && !take_addend(node, *c, gemm.beta, matmul)) return std::nullopt;
  for (const ir::EpilogueStep& step : ir::epilogue_of(node.op())) {
    // No activation: its Relu does not promise to keep a NaN, and its GELU is approximate.
    const std::optional<size_t> term = residual_input(step);
    if (!term || !take_addend(node, *term, 1, matmul)) return std::nullopt;
  }
  // It adds the two in an order of its own.
  if (matmul.bias && matmul.residual && node.exactness == ir::Exactness::Full &&
      matmul.problem.a.element == ElementType::Float32)
    return std::nullopt;
  matmul.problem.alpha = gemm.alpha;
  matmul.is_whole = true;
  return gemm.alpha != 1 || matmul.bias || matmul.residual ? std::optional(matmul) : std::nullopt;
}

gpu::LaunchSequence launches_for(const ir::Node& node, const NodeGemm& matmul,
                                 const std::shared_ptr<const Plan>& plan) {
  LibraryCall call(node);
  call.read(0, matmul.a);
  call.read(1, matmul.b);
  if (matmul.is_whole) {
    call.write_output(matmul.result);
  } else {
    call.write_sums(matmul.result);
  }
  if (matmul.bias)
    call.read(*matmul.bias, Form::row_major(matmul.result.element, node.input(*matmul.bias)->type().shape()));
  if (matmul.residual) call.read(*matmul.residual, own_form(gpu::input_view(node, *matmul.residual)));
  return call.finish("cublas_product", plan, plan->workspace_bytes());
}

}  // namespace

std::vector<gpu::Candidate> gemm_candidates(const ir::Node& node,
                                            const std::shared_ptr<const Planner>& planner) {
  const std::optional<NodeGemm> bare = bare_gemm(node, planner->precision());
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

bool strides_cost_a_copy(const ir::Node& node, const ir::Value& value, Precision precision) {
  const std::optional<NodeGemm> bare = bare_gemm(node, precision);
  if (!bare) return false;
  const Problem& problem = bare->problem;
  const auto is_uneven = [](const TensorView& view, const Matrices& matrices) {
    return view.element == matrices.element && !in_place(view, matrices);
  };
  if (&value == node.output()) return is_uneven(gpu::output_view(node), problem.result);
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (node.input(i) != &value) continue;
    const TensorView view = gpu::input_view(node, i);
    if (i >= 2 && count_of(view.shape).value() != ops::size_of(bare->result.shape)) return true;
    if (is_uneven(view, i == 0 ? problem.a : i == 1 ? problem.b : problem.result)) return true;
  }
  return false;
}

}  // namespace graphopt::cuda::cublas
