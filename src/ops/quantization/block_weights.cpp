#include "ops/quantization/block_weights.h"

#include "ops/matmul/matmul.h"
#include "ops/registry.h"
#include "ops/shape/shapes.h"
#include "tensor/elements.h"

namespace graphopt::ops {
namespace {

using ir::Builder;
using ir::Value;

/// Keeps the first `kept` axes, and gives the rest these sizes.
Value* with_last_axes(Builder& build, Value* x, size_t kept, const Ints& sizes) {
  Ints shape(kept, 0);
  shape.insert(shape.end(), sizes.begin(), sizes.end());
  return build.add(Reshape(), {x, build.list(shape)});
}

Value* first_of_last_axis(Builder& build, Value* x, int64_t count) {
  if (x->dims().back() == count) return x;
  return build.add(named("Slice"), {x, build.list({0}), build.list({count}), build.list({-1})});
}

/// The codes in each row of bytes, as numbers of that type.
Value* unpacked_codes(Builder& build, Value* bytes, int64_t bits, int64_t row_bytes, ElementType type) {
  const int64_t per_byte = 8 / bits;
  Ints codes;
  for (int64_t i = 0; i < 256 * per_byte; ++i)
    codes.push_back(i / per_byte >> i % per_byte * bits & ((1 << bits) - 1));
  Value* table = build.constant(make_tensor(type, {256, per_byte}, codes));
  Value* indices = build.add(named("Cast", {{"to", static_cast<int64_t>(ElementType::Int32)}}), {bytes});
  return with_last_axes(build, build.add(named("Gather"), {table, indices}), bytes->type().rank() - 1,
                        {row_bytes * per_byte});
}

}  // namespace

void BlockFormat::check() const {
  constexpr int64_t kLongest = int64_t{1} << 30;
  if (bits != 2 && bits != 4 && bits != 8)
    fail(ErrorCode::Unsupported, "weights of {} bits are not supported", bits);
  if (block_size < 1 || block_size > kLongest || block_size % kShortestBlock != 0)
    fail(ErrorCode::InvalidModel, "block_size cannot be {}", block_size);
  if (depth < 1 || depth > kLongest)
    fail(ErrorCode::InvalidModel, "its weights cannot have rows of {}", depth);
}

Dim BlockFormat::rows_of(const Inference& inference, size_t codes) const {
  check();
  const size_t zeros = codes + 2;
  inference.require_rank(codes, 2);
  if (inference.element(codes) != ElementType::UInt8) inference.reject("its weights must be packed in uint8");
  const Dim rows = inference.dims(codes)[0];
  inference.require_dims(codes, {rows, row_bytes()});
  inference.require_dims(codes + 1, {rows, blocks()});
  if (!inference.has(zeros)) return rows;
  const bool is_packed = inference.element(zeros) == ElementType::UInt8;
  if (!is_packed && inference.element(zeros) != inference.element(codes + 1))
    inference.reject("its zero points must be uint8, or of the scales' type");
  inference.require_dims(zeros, {rows, is_packed ? bytes_for(blocks()) : blocks()});
  return rows;
}

Value* BlockFormat::dequantized(Builder& build, Value* codes, Value* scales, Value* zeros) const {
  const ElementType type = scales->type().element();
  const size_t leading = codes->type().rank() - 1;
  const auto by_block = [&](Value* x, int64_t size) {
    return with_last_axes(build, x, leading, {blocks(), size});
  };
  if (zeros != nullptr && zeros->type().element() == ElementType::UInt8)
    zeros =
        first_of_last_axis(build, unpacked_codes(build, zeros, bits, bytes_for(blocks()), type), blocks());
  Value* steps = build.add(
      named("Sub"),
      {by_block(unpacked_codes(build, codes, bits, row_bytes(), type), block_size),
       zeros != nullptr ? by_block(zeros, 1) : build.scalar_like(scales, static_cast<double>(middle()))});
  Value* weights = build.add(named("Mul"), {steps, by_block(scales, 1)});
  return first_of_last_axis(build, with_last_axes(build, weights, leading, {blocks() * block_size}), depth);
}

Fields MatMulNBits::fields() {
  Fields all = format.fields();
  all.emplace_back("may_quantize", may_quantize);
  return all;
}

void MatMulNBits::infer(Inference& inference) const {
  const Dim columns = format.rows_of(inference, 1);
  if (inference.rank(0) == 0) inference.reject("it cannot multiply a scalar");
  Dims dims = inference.dims(0);
  inference.unify(dims.back(), format.depth, "the lengths of the input's rows and of the weights'");
  dims.back() = columns;
  inference.set_dims(std::move(dims));
}

Value* MatMulNBits::decompose(Builder& build, const ir::Values& inputs) const {
  Value* weights = format.dequantized(build, inputs[1], inputs[2], inputs[3]);
  return build.add(MatMul(), {inputs[0], build.add(named("Transpose"), {weights})});
}

void GatherNBits::infer(Inference& inference) const {
  format.rows_of(inference, 1);
  Dims dims = inference.dims(0);
  dims.push_back(format.depth);
  inference.set_dims(std::move(dims));
}

Value* GatherNBits::decompose(Builder& build, const ir::Values& inputs) const {
  const auto rows = [&](Value* table) {
    return table != nullptr ? build.add(named("Gather"), {table, inputs[0]}) : nullptr;
  };
  Value* codes = rows(inputs[1]);
  Value* scales = rows(inputs[2]);
  return format.dequantized(build, codes, scales, rows(inputs[3]));
}

void add_block_weight_ops(Registry& registry) { registry.add<MatMulNBits, GatherNBits>(); }

}  // namespace graphopt::ops
