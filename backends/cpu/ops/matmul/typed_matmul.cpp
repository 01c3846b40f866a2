#include <algorithm>

#include "cpu/microkernels/typed/gemm.h"
#include "cpu/ops/conv/problem.h"
#include "cpu/ops/matmul/gemm_blocks.h"
#include "cpu/ops/matmul/matmul_shape.h"
#include "cpu/select/layouts.h"
#include "ops/common/gemm_like.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

// MatMul in float64 and in integers, and the product of a matrix and a vector, which is not worth packing.

namespace graphopt::cpu {
namespace {

bool is_matrix_vector_shape(const MatMulShape& shape) { return shape.rows == 1 || shape.columns == 1; }

/// Whether that holds for all sizes.
bool is_matrix_vector(const Node& node) {
  const ops::Gemm flags = ops::gemm_attributes(node.op());
  const ir::Dims& a = node.input(0)->dims();
  const ir::Dims& b = node.input(1)->dims();
  if (a.size() == 1 || b.size() == 1 || b.rbegin()[flags.transpose_b ? 1 : 0] == 1) return true;
  const auto is_single = [](const ir::Dims& dims) { return product(dims.begin(), dims.end() - 2) == 1; };
  return a.rbegin()[flags.transpose_a ? 0 : 1] == 1 && (is_single(a) || !is_single(b));
}

class TypedMatMulKernel final : public target::Kernel {
 public:
  TypedMatMulKernel(const Node& node, Workers workers)
      : flags_(ops::gemm_attributes(node.op())),
        type_(node.output()->type().element()),
        element_bytes_(bit_width(type_) / 8),
        threads_(workers.threads()) {
    info_.name = is_matrix_vector(node) ? "vector:matrix_vector" : "vector:typed_gemm";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const MatMulShape shape(operands.input(0), operands.input(1), flags_);
    if (is_matrix_vector_shape(shape)) return by_vector(shape);
    if (type_ == ElementType::Float32) return std::nullopt;
    return by_panels(shape);
  }

 private:
  Phase by_vector(const MatMulShape& shape) const {
    constexpr size_t kBytesPerBlock = size_t{8} << 20;
    constexpr size_t kLongRow = 1024;  // Reading a part of each row is slow unless the parts are long.
    constexpr size_t kGrain = 16;
    const size_t longest = kBytesPerBlock / (shape.depth * element_bytes_);
    const double time = streaming_microseconds(shape.count * shape.rows * shape.columns * element_bytes_) *
                        product_of(shape.depth + kGrain);
    const GemmBlocks blocks(
        shape.count, {shape.rows, std::max(longest, flags_.transpose_a ? kLongRow : 1), kGrain},
        {shape.columns, std::max(longest, flags_.transpose_b ? 1 : kLongRow), kGrain}, time, threads_);
    return blocks.phase(
        0, [this, shape](const KernelCall& call, const GemmBlock& block, std::byte* /*scratch*/) {
          typed::Product product = product_for(shape, call, block);
          if (shape.columns > 1) {
            product.a = std::exchange(product.b, product.a).transposed();
            std::swap(product.rows, product.columns);
          }
          typed::multiply_by_vector(product);
        });
  }

  Phase by_panels(const MatMulShape& shape) const {
    constexpr size_t kMostMultiplyAdds = size_t{1} << 25;
    constexpr size_t kFewestColumns = 64;
    constexpr double kFmaCyclesPerBlock = 200;
    const Processor core = processor();
    const size_t most_rows = core.l2_bytes / 2 / (typed::kDepthBlock * element_bytes_);
    const size_t most_columns = kMostMultiplyAdds / (std::min(most_rows, shape.rows) * shape.depth);
    // The FMA cycles of a vector's multiply-add. Most processors have no 64-bit vector multiplication.
    const double slowness = type_ == ElementType::Float64 ? 1 : element_bytes_ == sizeof(int32_t) ? 2 : 5;
    const double vectors = product_of(round_up(shape.rows, typed::kTileRows), shape.depth,
                                      divide_up(shape.columns * element_bytes_, core.lanes * sizeof(float)));
    const GemmBlocks blocks(
        shape.count, {shape.rows, most_rows, typed::kTileRows},
        {shape.columns, std::max(most_columns, kFewestColumns), typed::kPanelBytes / element_bytes_},
        microseconds({.fma_cycles = product_of(shape.count, slowness * vectors + kFmaCyclesPerBlock)}, 1, 1),
        threads_);
    return blocks.phase(typed::scratch_bytes(blocks.most_rows(), element_bytes_),
                        [this, shape](const KernelCall& call, const GemmBlock& block, std::byte* scratch) {
                          typed::multiply(product_for(shape, call, block), scratch);
                        });
  }

  typed::Product product_for(const MatMulShape& shape, const KernelCall& call, const GemmBlock& block) const {
    const auto& [matrix, rows, columns] = block;
    typed::Matrix a = flags_.transpose_a ? typed::Matrix{call.inputs[0], 1, shape.rows}
                                         : typed::Matrix{call.inputs[0], shape.depth, 1};
    typed::Matrix b = flags_.transpose_b ? typed::Matrix{call.inputs[1], 1, shape.depth}
                                         : typed::Matrix{call.inputs[1], shape.columns, 1};
    a.data += (shape.offset_in_a(matrix) + rows.begin * a.row_step) * element_bytes_;
    b.data += (shape.offset_in_b(matrix) + columns.begin * b.column_step) * element_bytes_;
    const size_t first = (matrix * shape.rows + rows.begin) * shape.columns + columns.begin;
    return {type_,         a,           b,           call.outputs[0] + first * element_bytes_,
            shape.columns, rows.size(), shape.depth, columns.size()};
  }

  ops::Gemm flags_;
  ElementType type_;
  size_t element_bytes_;
  int threads_;
};

std::optional<LayoutOffer> offer_typed_matmul(const Node& node, Layout region,
                                              const KernelContext& /*context*/) {
  if (!node.op().is<ops::MatMul, ops::TransposedMatMul>() || region != Layout::Plain) return std::nullopt;
  const ElementType type = node.output()->type().element();
  const bool fits = type == ElementType::Float32
                        ? is_matrix_vector(node) && !convolution_of_gemm(node, region)
                        : type == ElementType::Float64 || (is_integer(type) && bit_width(type) >= 32);
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kTypedMatMul{
    .offer = offer_typed_matmul, .make = construct<TypedMatMulKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
