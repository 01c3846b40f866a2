#include <algorithm>

#include "cpu/ops/matmul/integer_gemm.h"
#include "cpu/ops/matmul/matmul_shape.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"
#include "ops/quantization/integer_conv_matmul.h"

// MatMulInteger and QLinearMatMul of any ranks, with parameters for each row of A and each column of B.

namespace graphopt::cpu {
namespace int8 {
namespace {

/// A list that goes with A has a number for each row.
ir::Dims parameter_dims(const ir::Type& parameter, bool is_of_a) {
  ir::Dims dims = parameter.dims();
  if (is_of_a && dims.size() == 1) dims.emplace_back(1);
  return dims;
}

/// Whether it provably is the same for all terms of a sum.
bool is_constant_along_depth(const ir::Type& parameter, const ir::Type& factor, bool is_of_a) {
  const ir::Dims dims = parameter_dims(parameter, is_of_a);
  if (product(dims) == 1) return true;
  return factor.rank() > 1 && ops::broadcasts_into(dims, factor.dims()) &&
         (dims.size() == 1 || dims.rbegin()[is_of_a ? 0 : 1] == 1);
}

/// Calls visit(input, is_of_a) for each zero point and scale of A and B.
template <class Visit>
void for_each_parameter(const IntegerGemmInputs& inputs, const Visit& visit) {
  for (const FactorInputs& factor : inputs.factors) {
    for (const std::optional<size_t> input : {factor.zero_point, factor.scale}) {
      if (input) visit(*input, factor.values == 0);
    }
  }
}

/// Where the numbers of a zero point or a scale lie.
class ParameterSteps {
 public:
  ParameterSteps(const Operands& operands, std::optional<size_t> input, bool is_of_a, const PerAxis& batch) {
    if (!input || product(operands.input(*input).dims()) == 1) return;
    PerAxis extents = logical_extents(operands.input(*input));
    if (is_of_a && extents.size() == 1) extents.push_back(1);
    const PerAxis strides = broadcasting_strides(extents, batch.size() + 2);
    matrices_ = LoopNest(batch, {strides});
    line_step_ = strides[batch.size() + (is_of_a ? 0 : 1)];
  }

  template <class T>
  void advance(PerLine<T>& numbers, size_t matrix, size_t line) const {
    if (matrices_) numbers = PerLine<T>{numbers.data + matrices_->offset(0, matrix), line_step_}.from(line);
  }

 private:
  std::optional<LoopNest> matrices_;
  size_t line_step_ = 0;
};

class IntegerMatMulTasks {
 public:
  IntegerMatMulTasks(const IntegerGemmInputs& inputs, const Operands& operands, MatMulShape shape)
      : inputs_(inputs),
        shape_(std::move(shape)),
        a_zeros_(operands, inputs.factors[0].zero_point, true, shape_.batch),
        a_scales_(operands, inputs.factors[0].scale, true, shape_.batch),
        b_zeros_(operands, inputs.factors[1].zero_point, false, shape_.batch),
        b_scales_(operands, inputs.factors[1].scale, false, shape_.batch) {}

  void operator()(const KernelCall& call, const GemmBlock& block, std::byte* scratch) const {
    const auto& [matrix, rows, columns] = block;
    UnpackedProduct product{
        .a = inputs_.factors[0].bind(call, shape_.offset_in_a(matrix) + rows.begin * shape_.depth,
                                     shape_.depth),
        .b = inputs_.factors[1].bind(call, shape_.offset_in_b(matrix) + columns.begin, shape_.columns),
        .rows = rows.size(),
        .depth = shape_.depth,
        .columns = columns.size(),
        .result_step = shape_.columns};
    a_zeros_.advance(product.a.zeros, matrix, rows.begin);
    a_scales_.advance(product.a.scales, matrix, rows.begin);
    b_zeros_.advance(product.b.zeros, matrix, columns.begin);
    b_scales_.advance(product.b.scales, matrix, columns.begin);
    inputs_.bind_result(call, (matrix * shape_.rows + rows.begin) * shape_.columns + columns.begin, product);
    multiply_unpacked(product, scratch);
  }

 private:
  const IntegerGemmInputs& inputs_;
  MatMulShape shape_;
  ParameterSteps a_zeros_;
  ParameterSteps a_scales_;
  ParameterSteps b_zeros_;
  ParameterSteps b_scales_;
};

class IntegerMatMulKernel final : public target::Kernel {
 public:
  IntegerMatMulKernel(const Node& node, Workers workers)
      : inputs_(*IntegerGemmInputs::of(node)), threads_(workers.threads()) {
    info_.name = "integer:batched_matmul";
    for_each_parameter(inputs_, [&](size_t input, bool is_of_a) {
      if (is_of_a && product(node.input(input)->dims()) != 1) may_stack_ = false;
    });
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const MatMulShape shape(operands.input(0), operands.input(inputs_.factors[1].values), {}, may_stack_);
    if (!inputs_.takes_depth(shape.depth)) return std::nullopt;
    const GemmBlocks blocks =
        integer_gemm_blocks(shape.count, shape.rows, shape.depth, shape.columns, threads_);
    return blocks.phase(unpacked_scratch_bytes(blocks.most_rows(), shape.depth),
                        IntegerMatMulTasks(inputs_, operands, shape));
  }

 private:
  IntegerGemmInputs inputs_;
  bool may_stack_ = true;
  int threads_;
};

std::optional<LayoutOffer> offer_integer_matmul(const Node& node, Layout region,
                                                const KernelContext& /*context*/) {
  const auto inputs = region == Layout::Plain ? IntegerGemmInputs::of(node) : std::nullopt;
  if (!inputs) return std::nullopt;
  const ir::Dim& depth = node.input(0)->dims().back();
  bool fits = !depth.is_static() || inputs->takes_depth(depth.value());
  for_each_parameter(*inputs, [&](size_t input, bool is_of_a) {
    const ir::Type& factor = node.input(inputs->factors.at(is_of_a ? 0 : 1).values)->type();
    fits = fits && is_constant_along_depth(node.input(input)->type(), factor, is_of_a);
  });
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace
}  // namespace int8

const KernelDef kIntegerMatMul{.offer = int8::offer_integer_matmul,
                               .make = construct<int8::IntegerMatMulKernel>,
                               .takes_free_sizes = true};

}  // namespace graphopt::cpu
