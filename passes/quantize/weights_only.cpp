#include <algorithm>

#include "base/rounding.h"
#include "ops/common/axes.h"
#include "ops/common/gemm_like.h"
#include "ops/data_movement/slicing.h"
#include "ops/quantization/block_weights.h"
#include "ops/quantization/quantization.h"
#include "ops/registry.h"
#include "passes/common/fusion.h"
#include "passes/quantize/quantize.h"
#include "tensor/elements.h"

// Weights behind a DequantizeLinear that no integer op has taken stay narrow, in the form of MatMulNBits.

namespace graphopt::passes {
namespace {

/// Reads a tensor of small integers as unsigned codes. A signed one has its middle added.
class CodeReader {
 public:
  explicit CodeReader(Tensor tensor)
      : tensor_(std::move(tensor)),
        bits_(bit_width(tensor_.type())),
        flip_(is_signed(tensor_.type()) ? 1 << (bits_ - 1) : 0) {}

  static bool is_signed(ElementType type) {
    return type == ElementType::Int8 || type == ElementType::Int4 || type == ElementType::Int2;
  }
  static bool reads(ElementType type) { return ops::is_8bit(type) || is_narrow_integer(type); }

  uint8_t operator()(size_t index) const {
    const size_t bit = index * bits_;
    return (static_cast<const uint8_t*>(tensor_.raw_data())[bit / 8] >> bit % 8 & ((1 << bits_) - 1)) ^ flip_;
  }

 private:
  Tensor tensor_;
  size_t bits_;
  int flip_;
};

/// Makes rows of packed codes from read(row, column).
template <class Read>
Tensor packed_rows(const ops::BlockFormat& format, int64_t rows, int64_t columns, int64_t row_bytes,
                   const Read& read) {
  constexpr int64_t kRowsAtOnce = 64;  // The source may be transposed.
  Tensor packed(ElementType::UInt8, {rows, row_bytes});
  auto* bytes = packed.data<uint8_t>();
  for (int64_t top = 0; top < rows; top += kRowsAtOnce) {
    for (int64_t column = 0; column < columns; ++column) {
      const int64_t bit = column * format.bits;
      for (int64_t row = top; row < std::min(top + kRowsAtOnce, rows); ++row)
        bytes[row * row_bytes + bit / 8] |= read(row, column) << bit % 8;
    }
  }
  return packed;
}

/// A constant matrix behind a DequantizeLinear, whose scales vary along the depth in blocks or not at all.
class QuantizedMatrix {
 public:
  static std::optional<QuantizedMatrix> of(const Value* weights, size_t depth_axis, bool is_for_gpu) {
    constexpr int64_t kFewestWeights = int64_t{1} << 16;  // Fewer stay in the cache as floats.
    const Node* node = Match::producer<ops::DequantizeLinear>(weights);
    if (node == nullptr || !std::ranges::all_of(node->inputs(), ir::is_fixed) ||
        weights->type().rank() != 2 || weights->type().element() != ElementType::Float32 ||
        !CodeReader::reads(node->input(0)->type().element()) ||
        product(weights->dims()).value() < kFewestWeights)
      return std::nullopt;
    const auto [axis, block_size] = node->op().as<ops::DequantizeLinear>()->granularity;
    const int64_t depth = weights->dims()[depth_axis].value();
    const bool is_blocked = block_size > 0 && product(node->input(1)->dims()) != 1;
    // A GPU's libraries multiply faster than its generated kernels, so there only language models' forms
    // stay.
    if (is_for_gpu && !is_blocked && ops::is_8bit(node->input(0)->type().element())) return std::nullopt;
    if (product(node->input(1)->dims()) != 1 && (ops::resolve_axis(axis, 2) == depth_axis) != is_blocked)
      return std::nullopt;
    if (node->input(2) != nullptr && product(node->input(2)->dims()) != product(node->input(1)->dims()))
      return std::nullopt;
    const int64_t whole = round_up(depth, ops::BlockFormat::kShortestBlock);
    const ops::BlockFormat format{static_cast<int64_t>(bit_width(node->input(0)->type().element())),
                                  is_blocked && block_size < depth ? block_size : whole, depth};
    if (format.block_size % ops::BlockFormat::kShortestBlock != 0) return std::nullopt;
    return QuantizedMatrix(*node, depth_axis, format);
  }

  const ops::BlockFormat& format() const { return format_; }

  /// `first`, and then the operands that the format describes.
  Values operands(Match& match, Value* first) const {
    const int64_t blocks = format_.blocks();
    const CodeReader codes(tensor(0));
    const std::vector<double> given = read_elements<double>(tensor(1));
    const auto parameter = [&](int64_t row, int64_t block) {
      return given.size() == 1 ? 0 : index_of(row, block, blocks);
    };
    std::vector<double> scales(rows_ * blocks);
    for (int64_t i = 0; i < rows_ * blocks; ++i) scales[i] = given[parameter(i / blocks, i % blocks)];
    Values all{first,
               match.constant(packed_rows(
                   format_, rows_, format_.depth, format_.row_bytes(),
                   [&](int64_t row, int64_t k) { return codes(index_of(row, k, format_.depth)); })),
               match.constant(make_tensor(ElementType::Float32, {rows_, blocks}, scales))};
    const bool has_zeros = node_.input(2) != nullptr;
    if (!has_zeros && CodeReader::is_signed(node_.input(0)->type().element())) return all;
    const CodeReader zeros(has_zeros ? tensor(2)
                                     : Tensor(node_.input(0)->type().element(), tensor(1).shape()));
    bool is_symmetric = true;
    for (size_t i = 0; i < given.size(); ++i) is_symmetric &= zeros(i) == format_.middle();
    if (!is_symmetric) {
      all.push_back(match.constant(
          packed_rows(format_, rows_, blocks, format_.bytes_for(blocks),
                      [&](int64_t row, int64_t block) { return zeros(parameter(row, block)); })));
    }
    return all;
  }

 private:
  QuantizedMatrix(const Node& node, size_t depth_axis, const ops::BlockFormat& format)
      : node_(node),
        depth_axis_(depth_axis),
        format_(format),
        rows_(node.output()->dims()[1 - depth_axis].value()) {}

  Tensor tensor(size_t input) const { return node_.input(input)->constant()->tensor(); }

  size_t index_of(int64_t row, int64_t column, int64_t columns) const {
    return depth_axis_ == 1 ? row * columns + column : column * rows_ + row;
  }

  const Node& node_;
  size_t depth_axis_;
  ops::BlockFormat format_;
  int64_t rows_;
};

Proposal multiply_narrow(bool is_for_gpu, Match& match) {
  const Node& root = match.root();
  const ir::Op& op = main_op(root.op());
  if (!op.is<ops::MatMul, ops::Gemm>()) return no_match();
  const ops::Gemm gemm = ops::gemm_attributes(op);
  const auto matrix = QuantizedMatrix::of(root.input(1), gemm.transpose_b ? 1 : 0, is_for_gpu);
  if (!matrix || !root.input(0)->type().has_rank()) return no_match();
  if (gemm.transpose_a || gemm.alpha != 1 || gemm.beta != 1)
    return decline("the Gemm transposes A or has a factor");
  ops::MatMulNBits narrow;
  narrow.format = matrix->format();
  Fusion fusion(ir::share(narrow), matrix->operands(match, root.input(0)));
  if (main_input(root, 2) != nullptr)
    fusion.then(ops::named("Add"), std::array<Value*, 2>{nullptr, root.input(2)}, 0);
  return fusion.then_epilogue_of(root).add_to(match).output();
}

Proposal gather_narrow(bool is_for_gpu, Match& match) {
  const Node& root = match.root();
  const auto matrix = QuantizedMatrix::of(root.input(0), 1, is_for_gpu);
  if (!matrix || !root.input(1)->type().has_rank() ||
      ops::resolve_axis(root.op().as<ops::Gather>()->axis, 2) != 0)
    return no_match();
  ops::GatherNBits narrow;
  narrow.format = matrix->format();
  return match.add(narrow, matrix->operands(match, root.input(1)));
}

}  // namespace

void keep_weights_narrow(PassRun& run) {
  if (run.options.precision == Precision::BFloat16) return;  // It is asked for to multiply faster.
  const bool is_for_gpu = run.backend.placement() != nullptr;
  apply_rules(
      run, {rule<ops::MatMul, ops::Gemm, ir::Fused>("product", std::bind_front(multiply_narrow, is_for_gpu)),
            rule<ops::Gather>("look-up", std::bind_front(gather_narrow, is_for_gpu))});
}

}  // namespace graphopt::passes
