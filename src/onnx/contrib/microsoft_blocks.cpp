#include "onnx/translate/translation.h"
#include "ops/common/axes.h"
#include "ops/quantization/block_weights.h"

// The ops of com.microsoft whose weights are quantized in blocks.

namespace graphopt::importer {
namespace {

/// Files give these operands in several shapes, so only the count is checked.
Value* as_rows(Translation& node, Value* operand, std::string_view role, int64_t rows, int64_t columns) {
  const ir::Dim wanted = node.in_context([&] { return ir::Dim(rows) * columns; });
  if (operand->type().has_rank() && product(operand->dims()).differs_from(wanted))
    node.refuse(ErrorCode::InvalidModel, "its {} are {}, but its sizes need {} rows of {}", role,
                operand->type(), rows, columns);
  return node.reshape(operand, node.constant(Ints{rows, columns}));
}

/// `first`, and then the operands that ops::BlockFormat describes. The zero points follow the scales.
Values block_operands(Translation& node, Value* first, Value* codes, const ops::BlockFormat& format,
                      int64_t rows) {
  node.in_context([&] { format.check(); });
  Value* zeros = node.optional_input(3);
  const bool is_packed = zeros != nullptr && zeros->type().element() == ElementType::UInt8;
  return {first, as_rows(node, codes, "weights", rows, format.row_bytes()),
          as_rows(node, node.input(2), "scales", rows, format.blocks()),
          zeros != nullptr ? as_rows(node, zeros, "zero points", rows,
                                     is_packed ? format.bytes_for(format.blocks()) : format.blocks())
                           : nullptr};
}

int64_t take_columns(Translation& node) {
  const int64_t columns = node.take_int("N", 0);
  if (columns < 1) node.refuse(ErrorCode::InvalidModel, "N cannot be {}", columns);
  return columns;
}

/// Inputs: A, codes, scales, zero points, each row's block, and a bias.
Values matmul_nbits(Translation& node) {
  constexpr int64_t kInt8Level = 4;
  if (node.optional_input(4) != nullptr) node.refuse(ErrorCode::Unsupported, "g_idx is not supported");
  if (node.take_int("weight_prepacked", 0) != 0)
    node.refuse(ErrorCode::Unsupported, "weight_prepacked is not supported");
  ops::MatMulNBits op;
  op.format = {node.take_int("bits", 4), node.take_int("block_size", 0), node.take_int("K", 0)};
  op.may_quantize = node.take_int("accuracy_level", 0) == kInt8Level;
  const Values operands = block_operands(node, node.input(0), node.input(1), op.format, take_columns(node));
  Value* product = node.emit(ir::share(op), operands, 1)[0];
  return {node.plus(product, node.optional_input(5))};
}

/// Inputs: a table, indices, scales and zero points. A table of uint8 holds packed codes.
Values gather_block_quantized(Translation& node) {
  Value* table = node.input(0);
  const int64_t rank = node.rank_of(table);
  const auto take_axis = [&](const char* name, int64_t usual) {
    const int64_t axis = node.take_int(name, usual);
    return static_cast<int64_t>(node.in_context([&] { return ops::resolve_axis(axis, rank); }));
  };
  const int64_t gather_axis = take_axis("gather_axis", 0);
  const int64_t quantize_axis = take_axis("quantize_axis", 1);
  const int64_t bits = node.take_int("bits", 4);
  const int64_t block_size = node.take_int("block_size", 128);
  if (block_size < 1) node.refuse(ErrorCode::Unsupported, "a block_size of {} is not supported", block_size);
  if (table->type().element() != ElementType::UInt8) {
    Value* real = node("DequantizeLinear", {table, node.input(2), node.optional_input(3)},
                       {{"axis", quantize_axis}, {"block_size", block_size}});
    return {node("Gather", {real, node.input(1)}, {{"axis", gather_axis}})};
  }
  if (rank != 2 || gather_axis != 0 || quantize_axis != 1 || !table->type().is_static())
    node.refuse(ErrorCode::Unsupported,
                "a table of uint8 must be a matrix of known size whose rows are gathered");
  const Shape shape = table->type().shape();
  ops::GatherNBits op;
  op.format = {bits, block_size, bits > 0 ? shape[1] * 8 / bits : 0};
  node.in_context([&] { op.format.check(); });
  if (const int64_t lacking = op.format.row_bytes() - shape[1]; lacking > 0)
    table = node("Pad", {table, node.constant(Ints{0, 0, 0, lacking})});
  return node.emit(ir::share(op), block_operands(node, node.input(1), table, op.format, shape[0]), 1);
}

/// The numbers for which the codes of FP4 and of NF4 stand, as bitsandbytes defines them.
ir::Floats bnb4_levels(bool is_normal) {
  if (is_normal) {
    return {
        -1,         -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
        0.0795803F, 0.1609302F,  0.2461123F,   0.33791524F,  0.44070983F,  0.562617F,    0.72295684F,   1};
  }
  ir::Floats levels;
  for (const float sign : {1.0F, -1.0F}) {
    for (const float size : {0.0F, 0.0625F, 8.0F, 12.0F, 4.0F, 6.0F, 2.0F, 3.0F})
      levels.push_back(sign * size / 12);
  }
  return levels;
}

/// Inputs: A, the codes of all rows in one list with the first in a byte's high half, and the blocks' scales.
Values matmul_bnb4(Translation& node) {
  node.take("training_mode");
  const ops::BlockFormat all{4, node.take_int("block_size", 0), node.take_int("K", 0)};
  node.in_context([&] { all.check(); });
  const int64_t columns = take_columns(node);
  const int64_t kind = node.take_int("quant_type", -1);
  if (kind != 0 && kind != 1) node.refuse(ErrorCode::InvalidModel, "quant_type cannot be {}", kind);
  const int64_t count = node.in_context([&] { return ir::Dim(columns) * all.depth; }).value();
  const int64_t blocks = (count - 1) / all.block_size + 1;

  const ir::Floats levels = bnb4_levels(kind == 1);
  ir::Floats pairs;
  for (size_t byte = 0; byte < 256; ++byte) pairs.insert(pairs.end(), {levels[byte >> 4], levels[byte & 15]});
  Value* scales = as_rows(node, node.input(2), "scales", blocks, 1);
  Value* table = node.reshape(node.constant(pairs, scales->type().element()), node.constant(Ints{256, 2}));
  Value* bytes = as_rows(node, node.input(1), "weights", 1, (count + 1) / 2);
  bytes = node("Pad", {bytes, node.constant(Ints{0, 0, 0, blocks * all.block_size / 2 - (count + 1) / 2})});
  Value* numbers = node("Gather", {table, node.cast(bytes, ElementType::Int32)});
  Value* weights = node("Mul", {node.reshape(numbers, node.constant(Ints{blocks, all.block_size})), scales});
  weights = node("Slice", {node.reshape(weights, node.constant(Ints{-1})), node.constant(Ints{0}),
                           node.constant(Ints{count})});
  weights = node.reshape(weights, node.constant(Ints{columns, all.depth}));
  return {node("MatMul",
               {node.input(0), node.take_int("transB", 1) != 0 ? node.transpose(weights, {1, 0}) : weights})};
}

}  // namespace

Translators microsoft_block_translators() {
  return {{"GatherBlockQuantized", gather_block_quantized},
          {"MatMulBnb4", matmul_bnb4},
          {"MatMulNBits", matmul_nbits}};
}

}  // namespace graphopt::importer
