#include "onnx/translate/translation.h"
#include "tensor/elements.h"

// Ops that decompose into a few IR ops. ONNX's function bodies for them lose digits, overflow or refuse valid
// inputs.

namespace graphopt::importer {
namespace {

Values constant(Translation& node) {
  if (node.attributes.size() != 1) node.refuse(ErrorCode::InvalidModel, "it needs exactly one value");
  return {node.constant(std::exchange(node.attributes, {})[0].second)};
}

Values variadic(Translation& node) {
  const bool is_mean = node.op == "Mean";
  const std::string step = is_mean || node.op == "Sum" ? "Add" : node.op;
  Value* result = node.input(0);
  for (size_t i = 1; i < node.inputs.size(); ++i) result = node(step, {result, node.input(i)});
  return {is_mean ? node("Div", {result, node.scalar_like(result, static_cast<double>(node.inputs.size()))})
                  : result};
}

Values swish(Translation& node) {
  return {node("QuickGelu", node.inputs, {{"alpha", node.take("alpha", 1.0F)}})};
}

Values random(Translation& node) {
  node.move_to_input("shape", 0);
  node.inputs = {node("ConstantOfShape", {node.input(0)})};
  return node.emit_as(node.op + "Like");
}

/// The draw is in float64, where it cannot round up to 1.
Values bernoulli(Translation& node) {
  Value* chance = node.input(0);
  const ElementType type = node.take("dtype", chance->type().element());
  node.attributes.emplace_back("dtype", static_cast<int64_t>(ElementType::Float64));
  Value* draw = node.emit_as("RandomUniformLike")[0];
  return {node.cast(node("Less", {draw, node.cast_like(chance, draw)}), type)};
}

/// Division rounds towards zero, so the odd pixel is added or cut at the end.
Values center_crop_pad(Translation& node) {
  Value* x = node.input(0);
  const auto stated = node.take("axes");
  Value* axes = stated ? node.constant(*stated) : node.axes_from(x, 0);
  Value* growth =
      node("Sub", {node.cast(node.input(1), ElementType::Int64), node("Gather", {node("Shape", {x}), axes})});
  Value* before = node("Div", {growth, node.constant(int64_t{2})});
  return {node("Pad", {x, node.list({before, node("Sub", {growth, before})}), nullptr, axes})};
}

Values reduce(Translation& node) {
  node.move_to_input("axes", 1);
  const Attributes stated = std::exchange(node.attributes, {});
  const auto reduce = [&](std::string_view op, Value* value) {
    return node(op, {value, node.optional_input(1)}, stated);
  };
  Value* x = node.input(0);
  if (node.op == "ReduceL1") return {reduce("ReduceSum", node("Abs", {x}))};
  if (node.op == "ReduceSumSquare") return {reduce("ReduceSum", node("Mul", {x, x}))};

  Value* real = node.as_real(x);
  Value* result = nullptr;
  if (node.op == "ReduceL2") {
    result = node("Sqrt", {reduce("ReduceSum", node("Mul", {real, real}))});
  } else if (node.op == "ReduceLogSum") {
    result = node("Log", {reduce("ReduceSum", real)});
  } else {
    Attributes keeping = stated;
    keeping.emplace_back("keepdims", int64_t{1});
    Value* peak = node("ReduceMax", {real, node.optional_input(1)}, keeping);
    peak = node("Where", {node("IsInf", {peak}), node.scalar_like(real, 0), peak});
    Value* sum = reduce("ReduceSum", node("Exp", {node("Sub", {real, peak})}));
    result = node("Add", {node("Log", {sum}), node.reshape_like(peak, sum)});
  }
  return {node.cast(result, x->type().element())};
}

Value* block_size(Translation& node) {
  const int64_t size = node.take_int("blocksize", 0);
  if (size < 1 || size > INT16_MAX) node.refuse(ErrorCode::InvalidModel, "blocksize cannot be {}", size);
  return node.constant(Ints{size});
}

Values depth_to_space(Translation& node) {
  const auto mode = node.take<std::string>("mode", "DCR");
  if (mode != "DCR" && mode != "CRD")
    node.refuse(ErrorCode::InvalidModel, "the mode {} is neither DCR nor CRD", quote(mode));
  Value* x = node.input(0);
  Value* block = block_size(node);
  Value* batch = node.size(x, 0);
  Value* depth = node("Div", {node.size(x, 1), node("Mul", {block, block})});
  Value* height = node.size(x, 2);
  Value* width = node.size(x, 3);
  Value* moved = mode == "DCR"
                     ? node.transpose(node.reshape(x, node.list({batch, block, block, depth, height, width})),
                                      {0, 3, 4, 1, 5, 2})
                     : node.transpose(node.reshape(x, node.list({batch, depth, block, block, height, width})),
                                      {0, 1, 4, 2, 5, 3});
  return {node.reshape(moved,
                       node.list({batch, depth, node("Mul", {height, block}), node("Mul", {width, block})}))};
}

Values space_to_depth(Translation& node) {
  Value* x = node.input(0);
  Value* block = block_size(node);
  Value* batch = node.size(x, 0);
  Value* depth = node.size(x, 1);
  Value* height = node("Div", {node.size(x, 2), block});
  Value* width = node("Div", {node.size(x, 3), block});
  Value* moved = node.transpose(node.reshape(x, node.list({batch, depth, height, block, width, block})),
                                {0, 3, 5, 1, 2, 4});
  return {node.reshape(moved,
                       node.list({batch, node("Mul", {depth, node("Mul", {block, block})}), height, width}))};
}

}  // namespace

Translators composite_translators() {
  return {{"Bernoulli", bernoulli},
          {"CenterCropPad", center_crop_pad},
          {"Constant", constant},
          {"DepthToSpace", depth_to_space},
          {"Max", variadic},
          {"Mean", variadic},
          {"Min", variadic},
          {"RandomNormal", random},
          {"RandomUniform", random},
          {"ReduceL1", reduce},
          {"ReduceL2", reduce},
          {"ReduceLogSum", reduce},
          {"ReduceLogSumExp", reduce},
          {"ReduceSumSquare", reduce},
          {"SpaceToDepth", space_to_depth},
          {"Sum", variadic},
          {"Swish", swish}};
}

}  // namespace graphopt::importer
