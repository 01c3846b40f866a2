#include <algorithm>

#include "ops/data_movement/movement.h"
#include "ops/data_movement/slicing.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/image/resize.h"
#include "passes/quantize/quantize.h"
#include "passes/quantize/rules.h"

// The rules that keep tensors in 8 bits between one integer GEMM and the next.

namespace graphopt::passes {
namespace {

/// Finds the one 8-bit tensor that a value is an elementwise function of, and tabulates that function.
class LutBuilder {
 public:
  explicit LutBuilder(Match& match) : match_(match) {}

  Value* source() const { return source_; }

  /// An empty handle if there is no such tensor.
  Tensor of(const Node& node) {
    constexpr int kMostNodes = 32;
    const auto is_scalar = [](const Value* input) {
      return input == nullptr || !input->constant() || has_one_element(input);
    };
    if (++nodes_ > kMostNodes || !std::ranges::all_of(node.inputs(), is_scalar)) return {};
    const Tensor lut = evaluate_on(node, [&](const Value* input) { return of(input); });
    return lut && lut.size() > 1 ? lut.reshaped({ops::TableLookup::kEntries}) : lut;
  }

 private:
  Tensor of(const Value* value) {
    if (const auto input = dequantized(value)) {
      if (input->quantized->constant()) return of(*value->producer());
      Tensor quantized = of_quantized(input->quantized, value->uses().size() == 1);
      return evaluate_on(*value->producer(), [&](const Value* /*quantized*/) { return quantized; });
    }
    const Node* node = value->producer();
    if (node == nullptr || !node->op().traits().elementwise ||
        value->type().element() != ElementType::Float32)
      return {};
    return of(*match_.absorb(value));
  }

  /// A LUT that nothing else reads becomes part of this one.
  Tensor of_quantized(Value* quantized, bool is_only_read_here) {
    const Node* lookup = Match::producer<ops::TableLookup>(quantized);
    if (lookup != nullptr && is_only_read_here && quantized->is_read_once())
      return evaluate_on(*lookup,
                         [&](const Value* /*quantized*/) { return of_quantized(lookup->input(0), true); });
    if (source_ != nullptr && source_ != quantized) return {};
    source_ = quantized;
    return all_8bit_values(quantized->type().element());
  }

  Match& match_;
  Value* source_ = nullptr;
  int nodes_ = 0;
};

/// Returns what Relu or a Clip with constant bounds reads, or else the value itself.
Value* take_bounds(Match& match, Value* value, ops::QuantizedArithmetic& arithmetic) {
  const Node* node = Match::producer<ops::Relu, ops::Clip>(value);
  if (node == nullptr || !std::ranges::all_of(node->inputs().subspan(1), ir::is_fixed)) return value;
  const auto bound = [&](size_t input, float absent) {
    const Value* stated = node->input(input);
    return stated != nullptr ? static_cast<float>(read_scalar<double>(stated->constant()->tensor())) : absent;
  };
  arithmetic.low = bound(1, node->op().is<ops::Relu>() ? 0 : -INFINITY);
  arithmetic.high = bound(2, INFINITY);
  return arithmetic.low <= arithmetic.high ? match.absorb(value)->input(0) : value;
}

bool is_quantized_again(const Value* value) {
  return std::ranges::any_of(value->uses(),
                             [](const ir::Use& use) { return use.node->op().is<ops::QuantizeLinear>(); });
}

}  // namespace

bool only_picks(const Node& node) {
  if (const auto* resize = node.op().as<ops::Resize>()) return resize->only_picks();
  if (const auto* pool = node.op().as<ops::MaxPool>()) {
    const ops::Window& window = pool->window;
    // A window that may miss the image gives -inf.
    return node.outputs().size() == 1 && !window.kernel_shape.empty() &&
           std::ranges::all_of(window.dilations, [](int64_t step) { return step == 1; }) &&
           (window.pads.empty() || std::ranges::max(window.pads) < std::ranges::min(window.kernel_shape));
  }
  return node.op().traits().moves_data && !node.op().signature().variadic &&
         std::ranges::count(node.op().signature().inputs, true, &ir::Operand::is_data) == 1;
}

Proposal make_lut(Match& match) {
  const Node& root = match.root();
  if (!quant_params_of(root) || root.input(0)->constant()) return no_match();
  LutBuilder builder(match);
  Tensor lut = builder.of(root);
  Value* source = builder.source();
  if (!lut || source == nullptr || !source->type().same_dims(root.output()->type())) return no_match();
  if (identical(lut, all_8bit_values(source->type().element()))) return source;
  return match.add(ops::TableLookup(std::move(lut)), {source});
}

Proposal make_arithmetic(Match& match) {
  using Kind = ops::QuantizedArithmetic::Kind;
  const auto to = quant_params_of(match.root());
  if (!to) return no_match();
  ops::QuantizedArithmetic arithmetic;
  const Node* node =
      match.absorb<ops::Add, ops::Sub, ops::Mul>(take_bounds(match, match.root().input(0), arithmetic));
  const auto a = node != nullptr ? dequantized(node->input(0)) : std::nullopt;
  const auto b = node != nullptr ? dequantized(node->input(1)) : std::nullopt;
  if (!a || !b) return no_match();
  arithmetic.kind = node->op().is<ops::Add>() ? Kind::Add : node->op().is<ops::Sub>() ? Kind::Sub : Kind::Mul;
  std::tie(arithmetic.a, arithmetic.b, arithmetic.to) = std::tuple(a->params, b->params, *to);
  return match.add(arithmetic, {a->quantized, b->quantized});
}

Proposal make_average_pool(Match& match) {
  const auto to = quant_params_of(match.root());
  const Node* node =
      to ? match.absorb<ops::AveragePool, ops::GlobalAveragePool>(match.root().input(0)) : nullptr;
  if (node == nullptr) return no_match();
  const auto image = dequantized(node->input(0));
  if (!image || image->quantized->type().rank() < 3 || image->quantized->type().rank() > 4) return no_match();
  ops::QuantizedAveragePool average;
  if (const auto* pool = node->op().as<ops::AveragePool>()) average.pool = *pool;
  average.from = image->params;
  average.to = *to;
  return match.add(average, {image->quantized});
}

Proposal move_quantized(Match& match) {
  const Node& node = match.root();
  const auto source = only_picks(node) ? dequantized(node.input(0)) : std::nullopt;
  if (!source) return no_match();
  const bool is_embedding = node.op().is<ops::Gather>() && source->quantized->constant();
  if (!is_embedding && std::ranges::none_of(node.outputs(), is_quantized_again)) return no_match();
  Values inputs(node.inputs().begin(), node.inputs().end());
  inputs[0] = source->quantized;
  Values results;
  for (Value* quantized : match.add_node(node.shared_op(), inputs, node.outputs().size()).outputs())
    results.push_back(ops::add_dequantize_linear(match, quantized, source->params));
  return results;
}

Proposal concat_quantized(Match& match) {
  const auto to = quant_params_of(match.root());
  const Node* concat = to ? match.absorb<ops::Concat>(match.root().input(0)) : nullptr;
  const auto is_quantized = [](const Value* part) { return dequantized(part).has_value(); };
  if (concat == nullptr || std::ranges::none_of(concat->inputs(), is_quantized)) return no_match();
  Values parts;
  for (Value* part : concat->inputs()) parts.push_back(ops::add_quantize_linear(match, part, *to));
  return match.add(concat->shared_op(), std::move(parts));
}

}  // namespace graphopt::passes
