#include <algorithm>

#include "onnx/translate/translation.h"

// Experimental ops that ONNX has withdrawn, and that old model-zoo files still hold.

namespace graphopt::importer {
namespace {

Value* times_attribute(Translation& node, Value* x, std::string_view name) {
  return node("Mul", {x, node.scalar_like(x, node.take(name, 1.0F))});
}

Values affine(Translation& node) {
  Value* scaled = times_attribute(node, node.input(0), "alpha");
  return {node("Add", {scaled, node.scalar_like(scaled, node.take("beta", 0.0F))})};
}

/// alpha * f(beta * x)
Values scaled_activation(Translation& node) {
  Value* inner =
      node(node.op == "ScaledTanh" ? "Tanh" : "Softplus", {times_attribute(node, node.input(0), "beta")});
  return {times_attribute(node, inner, "alpha")};
}

Values image_scaler(Translation& node) {
  Value* scaled = times_attribute(node, node.input(0), "scale");
  const ir::Floats bias = node.take("bias", ir::Floats{});
  return {bias.empty()
              ? scaled
              : node("Add", {scaled, node.unsqueeze(node.constant(bias, scaled->type().element()), {1, 2})})};
}

/// `border` is left, top, right and bottom. `scale`, a height and a width, overrules the last two.
Values crop(Translation& node) {
  const Ints border = node.take("border", Ints{});
  const Ints size = node.take("scale", Ints{});
  const auto is_size = [](int64_t number) { return number >= 0 && number <= INT32_MAX; };
  if (border.size() != 4 || (!size.empty() && size.size() != 2) || !std::ranges::all_of(border, is_size) ||
      !std::ranges::all_of(size, is_size))
    node.refuse(ErrorCode::InvalidModel, "it needs a border of four sizes, and a scale of two or none");
  Value* x = node.input(0);
  if (size.empty())
    return {
        node("Pad", {x, node.constant(Ints{0, 0, -border[1], -border[0], 0, 0, -border[3], -border[2]})})};
  Value* cut = node(
      "Slice", {x, node.constant(Ints{border[1], border[0]}),
                node.constant(Ints{border[1] + size[0], border[0] + size[1]}), node.constant(Ints{2, 3})});
  // Slice would give less of an image that is too small.
  return {node("Reshape", {cut, node.constant(Ints{0, 0, size[0], size[1]})})};
}

}  // namespace

Translators withdrawn_translators() {
  return {{"Affine", affine},
          {"Crop", crop},
          {"DynamicSlice", [](Translation& node) { return node.emit_as("Slice"); }},
          {"ImageScaler", image_scaler},
          {"ParametricSoftplus", scaled_activation},
          {"Scale", [](Translation& node) { return Values{times_attribute(node, node.input(0), "scale")}; }},
          {"ScaledTanh", scaled_activation}};
}

}  // namespace graphopt::importer
