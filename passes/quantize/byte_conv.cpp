#include <algorithm>
#include <numeric>

#include "ir/fused.h"
#include "ops/data_movement/movement.h"
#include "ops/elementwise/arithmetic.h"
#include "passes/fuse/fusion.h"
#include "passes/quantize/rules.h"

// A GPU's integer engines know no zero points, and only signed bytes.

namespace graphopt::passes {
namespace {

using In = ops::QuantizedGemmInputs;

/// With the zero point in the padding, which the convolution would fill with zeros.
Value* padded(Match& match, const Dequantized& image, ops::Window& window) {
  if (image.grid.zero_point == 0 || !window.may_pad()) return image.bytes;
  ir::Ints pads = std::exchange(window.pads, {});
  pads.insert(pads.begin() + std::ssize(pads) / 2, 2, 0);
  pads.insert(pads.begin(), 2, 0);
  const Tensor fill = make_scalar(image.grid.type, static_cast<double>(image.grid.zero_point));
  return match.add(ops::Pad(), {image.bytes, match.list(pads), match.constant(fill)});
}

}  // namespace

Proposal make_signed(Match& match) {
  const Node* quantize = match.absorb<ops::QuantizeLinear>(match.root().input(0));
  const auto to = quantize != nullptr ? grid_of(*quantize) : std::nullopt;
  const auto from = grid_of(match.root());
  if (!to || !from || from->type == ElementType::Int8) return no_match();
  Value* bytes = ops::add_quantize_linear(match, quantize->input(0), to->as(ElementType::Int8));
  return ops::add_dequantize_linear(match, bytes, from->as(ElementType::Int8));
}

// The image's zero point adds the same to all sums of a filter, so it goes into the bias.
Proposal make_byte_conv(Match& match) {
  const auto* conv = main_op(match.root().op()).as<ops::Conv>();
  Operands operands = conv != nullptr ? operands_of(match) : Operands();
  if (operands.inputs.empty()) return std::move(operands.refusal);
  const Values& inputs = operands.inputs;
  const QuantParams& grid = operands.image.grid;
  if (grid.type != ElementType::Int8) return decline("its input is unsigned, and is read elsewhere too");
  if (conv->group > 1) return decline("the integer engines are not given groups");
  if (grid.zero_point != 0 && conv->window.may_pad() && conv->window.auto_pad != ops::Window::AutoPad::NotSet)
    return decline("its input has a zero point, and its padding is automatic");

  const Value* zero_points = inputs[In::kWeightZeroPoint];
  const Tensor centred = ops::Granularity{0}.minus_zero_point(
      inputs[In::kWeights]->constant()->tensor(),
      zero_points != nullptr ? zero_points->constant()->tensor() : Tensor());
  const std::vector<double> weights = read_elements<double>(centred);
  if (std::ranges::min(weights) < INT8_MIN || std::ranges::max(weights) > INT8_MAX)
    return decline("its weights, less their zero points, do not fit signed bytes");
  const int64_t filters = centred.shape()[0];
  const int64_t depth = std::ssize(weights) / filters;
  std::vector<double> scales = per_filter(inputs[In::kWeightScale], filters);
  std::vector<double> biases = per_filter(inputs[In::kBias], filters);
  for (int64_t i = 0; i < filters; ++i) {
    scales[i] *= grid.scale;
    biases[i] -= scales[i] * static_cast<double>(grid.zero_point) *
                 std::reduce(weights.begin() + i * depth, weights.begin() + (i + 1) * depth);
  }

  ops::ByteConv sums;
  sums.conv = *conv;
  Value* image = padded(match, operands.image, sums.conv.window);
  Shape by_channel(centred.shape().size() - 1, 1);
  by_channel[0] = filters;
  const auto operand = [&](const std::vector<double>& numbers) {
    return Values{nullptr, match.constant(make_tensor(ElementType::Float32, by_channel, numbers))};
  };
  return Fusion(ir::share(sums),
                {image, match.constant(make_tensor(ElementType::Int8, centred.shape(), weights))})
      .then(ir::share(ops::Mul()), operand(scales), 0)
      .then(ir::share(ops::Add()), operand(biases), 0)
      .then_epilogue_of(match.root())
      .add_to(match)
      .output();
}

}  // namespace graphopt::passes
