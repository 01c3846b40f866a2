#include "cpu/ops/matmul/integer_gemm.h"

#include <algorithm>

#include "cpu/ops/conv/int8/banded.h"
#include "ops/quantization/integer_conv_matmul.h"

namespace graphopt::cpu::int8 {
namespace {

constexpr size_t kResultScaleInput = 6;
constexpr size_t kResultZeroPointInput = 7;

}  // namespace

Factor FactorInputs::bind(const KernelCall& call, size_t offset, size_t row_step) const {
  return {call.input<uint8_t>(values) + offset,
          row_step,
          is_signed,
          {zero_point ? call.input<uint8_t>(*zero_point) : nullptr},
          {scale ? call.input<float>(*scale) : nullptr}};
}

std::optional<IntegerGemmInputs> IntegerGemmInputs::of(const Node& node) {
  const bool is_requantized = node.op().is<ops::QLinearMatMul, ops::QLinearConv>();
  if (!is_requantized && !node.op().is<ops::MatMulInteger, ops::ConvInteger>()) return std::nullopt;
  if (std::ranges::any_of(
          node.inputs(), [](const ir::Value* input) { return input != nullptr && input->type().is_empty(); }))
    return std::nullopt;
  const auto type_of = [&](size_t input) { return node.input(input)->type().element(); };
  const ElementType result = node.output()->type().element();
  IntegerGemmInputs inputs{{{{0, 2}, {1, 3}}}, is_requantized, result == ElementType::Int8};
  if (is_requantized) {
    inputs.factors = {{{0, 2, 1}, {3, 5, 4}}};
    const auto is_scalar = [&](size_t input) { return product(node.input(input)->dims()) == 1; };
    if (!ops::is_8bit(result) || type_of(kResultScaleInput) != ElementType::Float32 ||
        !is_scalar(kResultScaleInput) || !is_scalar(kResultZeroPointInput))
      return std::nullopt;
  }
  for (FactorInputs& factor : inputs.factors) {
    if (!ops::is_8bit(type_of(factor.values)) ||
        (factor.scale && type_of(*factor.scale) != ElementType::Float32))
      return std::nullopt;
    factor.is_signed = type_of(factor.values) == ElementType::Int8;
    if (factor.zero_point && node.input(*factor.zero_point) == nullptr) factor.zero_point.reset();
  }
  return inputs;
}

// Only a bare sum may wrap around.
bool IntegerGemmInputs::takes_depth(size_t depth) const {
  constexpr size_t kDeepest = size_t{1} << 24;
  return depth > 0 && depth <= (is_requantized ? INT32_MAX / (UINT8_MAX * UINT8_MAX) : kDeepest);
}

void IntegerGemmInputs::bind_result(const KernelCall& call, size_t first, UnpackedProduct& product) const {
  product.result = call.outputs[0] + first * (is_requantized ? sizeof(uint8_t) : sizeof(int32_t));
  if (!is_requantized) return;
  product.quantized = {*call.input<float>(kResultScaleInput), *call.input<uint8_t>(kResultZeroPointInput),
                       has_signed_result};
}

GemmBlocks integer_gemm_blocks(size_t count, size_t rows, size_t depth, size_t columns, int threads) {
  constexpr size_t kRowGrain = 12;
  constexpr size_t kShortest = 48;
  constexpr size_t kLongest = 384;
  constexpr double kRowsPerPacking = 8;  // They take as long to multiply as B does to pack.
  constexpr size_t kWordsPerResult = 4;
  const Registers core = registers();
  const size_t row_bytes = packed_row_bytes(depth);
  const auto fitting = [&](size_t line_bytes) {
    return std::clamp(processor().l2_bytes / 2 / line_bytes, kShortest, kLongest);
  };
  const double fma_cycles =
      product_of(count, product_of(rows) + kRowsPerPacking, divide_up(columns, core.lanes),
                 row_bytes / kWordBytes + kWordsPerResult, fma_cycles_per_word(Dot::Pmaddwd));
  return {count,
          {rows, fitting(row_bytes), kRowGrain},
          {columns, fitting(depth), core.panel_vectors * core.lanes},
          microseconds({.fma_cycles = fma_cycles}, 1, 1),
          threads};
}

}  // namespace graphopt::cpu::int8
