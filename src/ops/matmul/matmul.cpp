#include "ops/matmul/matmul.h"

#include <algorithm>

#include "ops/common/axes.h"
#include "ops/data_movement/movement.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/registry.h"
#include "platform/interruption.h"
#include "tensor/stored_types.h"

namespace graphopt::ops {
namespace {

struct GemmSize {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  bool transpose_a = false;
  bool transpose_b = false;
};

/// Appends the product of two row-major matrices to `result`.
template <class Wide>
void multiply(const Wide* a, const Wide* b, const GemmSize& size, std::vector<Wide>& result) {
  for (int64_t row = 0; row < size.rows; ++row) {
    check_interruption();
    for (int64_t column = 0; column < size.columns; ++column) {
      Wide sum = 0;
      for (int64_t k = 0; k < size.depth; ++k) {
        const Wide left = a[size.transpose_a ? k * size.rows + row : row * size.depth + k];
        const Wide right = b[size.transpose_b ? column * size.depth + k : k * size.columns + column];
        sum = Add::apply(sum, Mul::apply(left, right));
      }
      result.push_back(sum);
    }
  }
}

Dims leading(const Dims& dims) { return {dims.begin(), dims.end() - std::min<int64_t>(std::ssize(dims), 2)}; }

/// By elimination with the largest pivot. It overwrites the matrix.
double determinant(double* matrix, int64_t size) {
  const auto at = [=](int64_t row, int64_t column) -> double& { return matrix[row * size + column]; };
  double result = 1;
  for (int64_t k = 0; k < size; ++k) {
    check_interruption();
    int64_t pivot = k;
    for (int64_t row = k + 1; row < size; ++row) {
      if (std::abs(at(row, k)) > std::abs(at(pivot, k))) pivot = row;
    }
    if (at(pivot, k) == 0) return 0;
    if (pivot != k) std::swap_ranges(&at(k, 0), &at(k, 0) + size, &at(pivot, 0));
    result *= pivot == k ? at(k, k) : -at(k, k);
    for (int64_t row = k + 1; row < size; ++row) {
      const double factor = at(row, k) / at(k, k);
      for (int64_t column = k; column < size; ++column) at(row, column) -= factor * at(k, column);
    }
  }
  return result;
}

struct Det : Definition<Det> {
  static constexpr std::string_view kName = "Det";
  static Signature describe() { return {.inputs = {kReals}}; }

  void infer(Inference& inference) const override {
    const Dims& dims = inference.dims(0);
    if (dims.size() < 2) inference.reject("its input must be matrices");
    inference.unify(dims[dims.size() - 2], dims.back(), "the rows and the columns");
    inference.set_dims(leading(dims));
  }

  void compute(Inputs inputs, Outputs outputs) const override {
    const int64_t size = inputs[0].shape().back();
    std::vector<double> matrices = read_elements<double>(inputs[0]);
    std::vector<double> results(outputs[0].size());
    for (size_t i = 0; i < results.size(); ++i)
      results[i] = determinant(matrices.data() + i * size * size, size);
    write_elements(outputs[0], results);
  }
};

}  // namespace

void MatMul::infer(Inference& inference) const {
  const Dims& a = inference.dims(0);
  const Dims& b = inference.dims(1);
  if (a.empty() || b.empty()) inference.reject("a scalar cannot be a factor");
  inference.unify(a.back(), b[b.size() == 1 ? 0 : b.size() - 2], "the inner dimensions");
  Dims dims = broadcast(leading(a), leading(b));
  if (a.size() > 1) dims.push_back(a[a.size() - 2]);
  if (b.size() > 1) dims.push_back(b.back());
  inference.set_dims(std::move(dims));
}

void MatMul::compute(Inputs inputs, Outputs outputs) const {
  const Shape& a = inputs[0].shape();
  const Shape& b = inputs[1].shape();
  const GemmSize size{a.size() > 1 ? a[a.size() - 2] : 1, a.back(), b.size() > 1 ? b.back() : 1};
  const Shape batch(outputs[0].shape().begin(),
                    outputs[0].shape().end() - (a.size() > 1 ? 1 : 0) - (b.size() > 1 ? 1 : 0));
  const auto batched = [&](const Tensor& matrices, int64_t rows, int64_t columns) {
    Shape shape = batch;
    shape.insert(shape.end(), {rows, columns});
    return expanded(matrices.shape().size() == 1 ? matrices.reshaped({rows, columns}) : matrices, shape);
  };
  with_wide_type(inputs[0].type(), [&]<class Wide>(Wide) {
    const auto lefts = read_elements<Wide>(batched(inputs[0], size.rows, size.depth));
    const auto rights = read_elements<Wide>(batched(inputs[1], size.depth, size.columns));
    std::vector<Wide> result;
    for (int64_t i = 0; i < size_of(batch); ++i) {
      multiply(lefts.data() + i * size.rows * size.depth, rights.data() + i * size.depth * size.columns, size,
               result);
    }
    write_elements(outputs[0], result);
  });
}

void Gemm::infer(Inference& inference) const {
  const Dims& a = inference.dims(0);
  const Dims& b = inference.dims(1);
  if (a.size() != 2 || b.size() != 2) inference.reject("its factors must be matrices");
  inference.unify(a[transpose_a ? 0 : 1], b[transpose_b ? 1 : 0], "the inner dimensions");
  const Dims dims{a[transpose_a ? 1 : 0], b[transpose_b ? 0 : 1]};
  if (inference.has(2) &&
      !std::ranges::equal(broadcast(dims, inference.dims(2)), dims,
                          [](const Dim& x, const Dim& y) { return !x.differs_from(y); })) {
    inference.reject("C cannot be broadcast to {}", dims);
  }
  inference.set_dims(dims);
}

void Gemm::compute(Inputs inputs, Outputs outputs) const {
  const Shape& shape = outputs[0].shape();
  const GemmSize size{shape[0], inputs[0].shape()[transpose_a ? 0 : 1], shape[1], transpose_a, transpose_b};
  with_wide_type(inputs[0].type(), [&]<class Wide>(Wide) {
    std::vector<Wide> result;
    multiply(read_elements<Wide>(inputs[0]).data(), read_elements<Wide>(inputs[1]).data(), size, result);
    const auto c =
        inputs[2] ? read_elements<Wide>(expanded(inputs[2], shape)) : std::vector<Wide>(result.size());
    for (size_t i = 0; i < result.size(); ++i) {
      result[i] =
          alpha == 1 && beta == 1
              ? Add::apply(result[i], c[i])
              : convert<Wide>(alpha * static_cast<double>(result[i]) + beta * static_cast<double>(c[i]));
    }
    write_elements(outputs[0], result);
  });
}

ir::Value* TransposedMatMul::decompose(ir::Builder& build, const ir::Values& inputs) const {
  const auto factor = [&](ir::Value* stored, bool is_transposed) {
    return is_transposed ? build.add(Transpose::of_matrices(stored->type().rank()), {stored}) : stored;
  };
  return build.add(MatMul(), {factor(inputs[0], transpose_a), factor(inputs[1], transpose_b)});
}

void add_matmul_ops(Registry& registry) { registry.add<MatMul, Gemm, TransposedMatMul, Det>(); }

}  // namespace graphopt::ops
