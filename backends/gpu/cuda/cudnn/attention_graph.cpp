#include "gpu/cuda/cudnn/attention_graph.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/format.h"
#include "gpu/codegen/scalars.h"
#include "gpu/cuda/cudnn/operations.h"

namespace graphopt::cuda::cudnn {
namespace {

constexpr size_t kQueries = 0;
constexpr size_t kKeys = 1;
constexpr size_t kValues = 2;
constexpr size_t kAttended = 3;
constexpr size_t kScoreBias = 4;

/// A grid has no more blocks on its second or third axis.
constexpr int64_t kMostHeadsOrBatches = 65535;

/// Takes the matrices as batches of `heads`. Neighbouring heads that are one matrix become one head, and so
/// do batches.
std::optional<AttentionGraph::Operand> in_batches(const gpu::HeadMatrices& matrices, int64_t heads) {
  const Shape& origins = matrices.origins;
  const gpu::TensorView& matrix = matrices.matrix;
  int64_t group = 1;
  while (group < heads && origins[group] == origins[0]) ++group;
  const int64_t head_stride = group < heads ? origins[group] - origins[0] : 0;
  const int64_t batch_stride = heads < std::ssize(origins) ? origins[heads] - origins[0] : 0;
  for (int64_t i = 0; i < std::ssize(origins); ++i) {
    if (origins[i] != origins[0] + i / heads * batch_stride + i % heads / group * head_stride)
      return std::nullopt;
  }
  if (heads % group != 0 || matrix.strides[1] != 1) return std::nullopt;

  Form form{matrix.element,
            {batch_stride != 0 ? std::ssize(origins) / heads : 1, heads / group, matrices.rows().value(),
             matrices.columns()},
            {batch_stride, head_stride, matrix.strides[0].value(), 1}};
  // An axis of one element gets the stride that it would have as the outermost.
  int64_t span = matrices.columns();
  for (size_t axis = 3; axis-- > 0;) {
    if (form.shape[axis] == 1) form.strides[axis] = span;
    span = std::max(span, form.shape[axis] * form.strides[axis]);
  }
  // The engines move 16 bytes at a time, and do not check that they can.
  const size_t width = gpu::codegen::width_of(matrix.element);
  const auto is_aligned = [&](int64_t step) {
    return step >= 0 && step * width % gpu::kTensorAlignment == 0;
  };
  if (!std::ranges::all_of(std::array{origins[0], form.strides[0], form.strides[1], form.strides[2]},
                           is_aligned))
    return std::nullopt;
  return {{std::move(form), {matrix.operand, gpu::Access::Read, matrix.element}, origins[0] * width}};
}

std::optional<AttentionGraph> graph_with_heads(const gpu::AttentionProblem& problem, int64_t heads) {
  AttentionGraph graph{.scale = problem.scale};
  const int64_t batch = problem.heads().value() / heads;
  if (batch > kMostHeadsOrBatches) return std::nullopt;
  // Keys and values may each serve a group of heads, and a mask all heads or all batches.
  for (const auto* matrices : {&problem.queries, &problem.keys, &problem.values, &problem.result}) {
    auto operand = in_batches(*matrices, heads);
    const bool may_be_grouped = matrices == &problem.keys || matrices == &problem.values;
    if (!operand || operand->form.shape[0] != batch || (operand->form.shape[1] != heads && !may_be_grouped) ||
        operand->form.strides[2] == 0) {
      return std::nullopt;
    }
    graph.operands.push_back(*std::move(operand));
  }
  if (problem.mask) {
    auto mask = in_batches(*problem.mask, heads);
    if (!mask || (mask->form.shape[1] != 1 && mask->form.shape[1] != heads)) return std::nullopt;
    graph.operands.push_back(*std::move(mask));
  }
  graph.operands[kAttended].parameter.access = gpu::Access::Write;
  Form& keys = graph.operands[kKeys].form;
  std::swap(keys.shape[2], keys.shape[3]);
  std::swap(keys.strides[2], keys.strides[3]);
  return graph;
}

/// Collects operations, and makes the virtual tensors between them.
class OperationList {
 public:
  OperationList(const CudnnApi& api, int64_t first_id) : api_(api), next_id_(first_id) {}

  Descriptor tensor(const Shape& shape, ElementType element = ElementType::Float32,
                    Residence residence = Residence::Virtual) {
    return describe_tensor(api_, Form::row_major(element, shape), next_id_++, residence);
  }

  Descriptor multiply(const Descriptor& a, const Descriptor& b, Descriptor c) {
    Descriptor matmul(api_, CUDNN_BACKEND_MATMUL_DESCRIPTOR);
    matmul.set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_DATA_FLOAT);
    operations_.push_back(Descriptor(api_, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
                              .set(CUDNN_ATTR_OPERATION_MATMUL_DESC, matmul.finalize())
                              .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a)
                              .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b)
                              .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, c)
                              .finalize());
    return c;
  }

  Descriptor apply(cudnnPointwiseMode_t mode, const Descriptor& x, const std::optional<Descriptor>& b,
                   Descriptor y) {
    operations_.push_back(describe_pointwise(api_, {mode}, x, b, y));
    return y;
  }

  Descriptor reduce(cudnnReduceTensorOp_t mode, const Descriptor& x, Descriptor y) {
    Descriptor reduction(api_, CUDNN_BACKEND_REDUCTION_DESCRIPTOR);
    reduction.set(CUDNN_ATTR_REDUCTION_OPERATOR, mode).set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_DATA_FLOAT);
    operations_.push_back(Descriptor(api_, CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
                              .set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, reduction.finalize())
                              .set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x)
                              .set(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, y)
                              .finalize());
    return y;
  }

  std::vector<Descriptor> take() { return std::move(operations_); }

 private:
  const CudnnApi& api_;
  int64_t next_id_;
  std::vector<Descriptor> operations_;
};

/// cuDNN 9.13 added one operation for all this, but without a mask. Every cuDNN 9 takes the graph.
std::vector<Descriptor> describe_attention(const CudnnApi& api, const std::vector<Form>& forms) {
  const auto stored = [&](size_t operand) { return describe_tensor(api, forms[operand], operand + 1); };
  Shape matrix = forms[kQueries].shape;
  Shape column = matrix;
  matrix.back() = forms[kKeys].shape.back();
  column.back() = 1;

  OperationList list(api, std::ssize(forms) + 1);
  const Descriptor scale = list.tensor({1, 1, 1, 1}, ElementType::Float32, Residence::Scalar);
  const Descriptor products = list.multiply(stored(kQueries), stored(kKeys), list.tensor(matrix));
  Descriptor scores = list.apply(CUDNN_POINTWISE_MUL, products, scale, list.tensor(matrix));
  if (forms.size() > kScoreBias)
    scores = list.apply(CUDNN_POINTWISE_ADD, scores, stored(kScoreBias), list.tensor(matrix));
  const Descriptor peaks = list.reduce(CUDNN_REDUCE_TENSOR_MAX, scores, list.tensor(column));
  const Descriptor shifted = list.apply(CUDNN_POINTWISE_SUB, scores, peaks, list.tensor(matrix));
  const Descriptor powers = list.apply(CUDNN_POINTWISE_EXP, shifted, std::nullopt, list.tensor(matrix));
  const Descriptor totals = list.reduce(CUDNN_REDUCE_TENSOR_ADD, powers, list.tensor(column));
  // Only training needs each row's log-sum-exp, but no engine recognizes the graph without it.
  const Descriptor logarithms = list.apply(CUDNN_POINTWISE_LOG, totals, std::nullopt, list.tensor(column));
  list.apply(CUDNN_POINTWISE_ADD, peaks, logarithms, list.tensor(column));
  const Descriptor weights =
      list.apply(CUDNN_POINTWISE_DIV, powers, totals, list.tensor(matrix, forms[kValues].element));
  list.multiply(weights, stored(kValues), stored(kAttended));
  return list.take();
}

/// What every cuDNN 9 takes, on every GPU from Ampere on.
bool is_supported_head_size(int64_t size) { return size % 8 == 0 && size <= 128; }

}  // namespace

std::optional<AttentionGraph> AttentionGraph::of(const gpu::AttentionProblem& problem) {
  const ElementType element = problem.result.matrix.element;
  const auto has_that_type = [&](const gpu::HeadMatrices* matrices) {
    return matrices->matrix.element == element;
  };
  const bool is_supported =
      (element == ElementType::Float16 || element == ElementType::BFloat16) &&
      std::ranges::all_of(std::array{&problem.queries, &problem.keys, &problem.values}, has_that_type) &&
      is_supported_head_size(problem.keys.columns()) && is_supported_head_size(problem.values.columns()) &&
      (!problem.mask || has_that_type(&*problem.mask) ||
       problem.mask->matrix.element == ElementType::Float32);
  // An engine may find a row's peak before it scales the scores.
  if (!is_supported || problem.scale <= 0 || problem.visible || problem.prologue.scratch_bytes > 0)
    return std::nullopt;
  for (int64_t heads = std::min(problem.heads().value(), kMostHeadsOrBatches); heads > 0; --heads) {
    if (problem.heads().value() % heads != 0) continue;
    if (auto graph = graph_with_heads(problem, heads)) return graph;
  }
  return std::nullopt;
}

Request AttentionGraph::request() const {
  std::string key = text("attention {}", scale);
  std::vector<Form> forms;
  for (const Operand& operand : operands) {
    const Form& form = forms.emplace_back(operand.form);
    key += text(" {}{}{}", form.element, form.shape, form.strides);
  }
  return {.key = std::move(key),
          .describe = [forms](const CudnnApi& api) { return describe_attention(api, forms); },
          .tensor_count = forms.size(),
          .scalars = {scale}};
}

}  // namespace graphopt::cuda::cudnn
