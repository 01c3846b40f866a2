#include <algorithm>

#include "onnx/translate/translation.h"
#include "ops/common/axes.h"
#include "tensor/elements.h"

// Ops whose attributes or meaning have changed between opsets.

namespace graphopt::importer {
namespace {

Values cast(Translation& node) {
  if (node.op == "CastLike") {
    node.attributes.emplace_back("to", static_cast<int64_t>(node.input(1)->type().element()));
    node.inputs.resize(1);
  }
  return node.emit_as("Cast");
}

Values clip(Translation& node) {
  node.move_to_input("min", 1, node.input(0)->type().element());
  node.move_to_input("max", 2, node.input(0)->type().element());
  return node.emit_self();
}

Values dropout(Translation& node) {
  node.take("ratio");
  node.take("is_test");
  if (const Value* training = node.optional_input(2)) {
    const Tensor flag = training->fact().known_tensor();
    if (flag.type() != ElementType::Bool || read_elements<int64_t>(flag) != Ints{0})
      return node.emit_as("RandomDropout");
  }
  node.take("seed");
  node.inputs = {node.input(0)};
  Values outputs = node.emit_self();
  if (node.opset < 10 && outputs.size() > 1) outputs[1] = node.cast(outputs[1], outputs[0]->type().element());
  return outputs;
}

Values with_axes_as_input(Translation& node) {
  node.move_to_input("axes", 1);
  return node.emit_self();
}

Values split(Translation& node) {
  node.move_to_input("split", 1);
  const Value* sizes = node.optional_input(1);
  const int64_t parts = node.take_int("num_outputs", static_cast<int64_t>(node.output_count));
  if (sizes == nullptr || product(sizes->dims()) == 0) node.attributes.emplace_back("num_outputs", parts);
  return node.emit_self();
}

Values slice(Translation& node) {
  node.move_to_input("starts", 1);
  node.move_to_input("ends", 2);
  node.move_to_input("axes", 3);
  return node.emit_self();
}

Values pad(Translation& node) {
  node.move_to_input("pads", 1);
  node.move_to_input("value", 2, node.input(0)->type().element());
  return node.emit_self();
}

Values top_k(Translation& node) {
  node.move_to_input("k", 1);
  return node.emit_self();
}

/// Before opset 13 it spans the axis and all that follow.
Values softmax(Translation& node) {
  if (node.opset >= 13) return node.emit_self();
  const int64_t axis = node.take_int("axis", 1);
  Value* x = node.input(0);
  if (axis == -1 || (x->type().has_rank() && axis == std::ssize(x->dims()) - 1)) return node.emit_self();
  node.inputs[0] = node("Flatten", {x}, {{"axis", axis}});
  return {node.reshape_like(node.emit_self()[0], x)};
}

/// Lines the second input up with the first one's axes from `axis` on.
void align_second_input(Translation& node, int64_t axis) {
  const int64_t rank = node.rank_of(node.input(0));
  const auto first = static_cast<int64_t>(node.in_context([&] { return ops::resolve_axis(axis, rank); }));
  Ints added;
  for (int64_t next = node.rank_of(node.input(1)); first + next < rank; ++next) added.push_back(next);
  if (!added.empty()) node.inputs[1] = node.unsqueeze(node.input(1), added);
}

Values broadcasting(Translation& node) {
  if (node.opset < 7) {
    const bool broadcasts = node.take_int("broadcast", 0) != 0;
    const int64_t axis = node.take_int("axis", INT64_MAX);
    if (broadcasts && axis != INT64_MAX) align_second_input(node, axis);
  }
  return node.emit_self();
}

/// Before opset 7 a list of slopes has one for each channel.
Values prelu(Translation& node) {
  if (node.opset < 7 && node.rank_of(node.input(0)) > 2 && node.rank_of(node.input(1)) == 1)
    align_second_input(node, 1);
  return node.emit_self();
}

Values resize(Translation& node) {
  if (node.opset >= 11 && node.op == "Resize") return node.emit_self();
  if (node.opset < 7) {
    node.attributes.emplace_back(
        "scales", ir::Floats{1, 1, node.take("height_scale", 0.0F), node.take("width_scale", 0.0F)});
  }
  const auto mode = node.take<std::string>("mode", "nearest");
  node.move_to_input("scales", 1);
  node.inputs = {node.input(0), nullptr, node.input(1)};
  node.attributes.insert(node.attributes.end(), {{"mode", mode == "bilinear" ? "linear" : mode},
                                                 {"coordinate_transformation_mode", "asymmetric"},
                                                 {"nearest_mode", "legacy"}});
  return node.emit_as("Resize");
}

Values grid_sample(Translation& node) {
  const auto mode = node.take<std::string>("mode", "linear");
  node.attributes.emplace_back("mode", mode.starts_with("bi") ? mode.substr(2) : mode);
  return node.emit_self();
}

Values roi_align(Translation& node) {
  constexpr std::string_view kName = "coordinate_transformation_mode";
  node.attributes.emplace_back(
      kName, node.take<std::string>(kName, node.opset < 16 ? "output_half_pixel" : "half_pixel"));
  return node.emit_self();
}

Values dft(Translation& node) {
  if (node.opset < 20) {
    node.attributes.emplace_back("axis", node.take_int("axis", 1));
    node.move_to_input("axis", 2);
  }
  return node.emit_self();
}

/// Ours computes in the widest type anyway.
Values range(Translation& node) {
  node.take("stash_type");
  return node.emit_self();
}

Values scatter(Translation& node) { return node.emit_as("ScatterElements"); }

/// With layout = 1 the batch comes first.
Values recurrent(Translation& node) {
  node.take("output_sequence");
  if (node.take_int("layout", 0) == 0) return node.emit_self();
  for (const size_t i : {0, 5, 6}) {
    if (node.optional_input(i) != nullptr) node.inputs[i] = node.transpose(node.inputs[i], {1, 0, 2});
  }
  Values outputs = node.emit_self();
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = node.transpose(outputs[i], i == 0 ? Ints{2, 0, 1, 3} : Ints{1, 0, 2});
  return outputs;
}

}  // namespace

Translators versioned_translators() {
  Translators all{{"Cast", cast},      {"CastLike", cast},      {"Clip", clip},
                  {"DFT", dft},        {"Dropout", dropout},    {"GridSample", grid_sample},
                  {"Pad", pad},        {"PRelu", prelu},        {"Range", range},
                  {"Resize", resize},  {"RoiAlign", roi_align}, {"Scatter", scatter},
                  {"Slice", slice},    {"Split", split},        {"TopK", top_k},
                  {"Upsample", resize}};
  const auto add = [&](Translator translator, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) all.emplace(name, translator);
  };
  add(broadcasting,
      {"Add", "And", "Div", "Equal", "Gemm", "Greater", "Less", "Mul", "Or", "Pow", "Sub", "Xor"});
  add(recurrent, {"GRU", "LSTM", "RNN"});
  add(softmax, {"Hardmax", "LogSoftmax", "Softmax"});
  add(with_axes_as_input,
      {"ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum", "Squeeze", "Unsqueeze"});
  return all;
}

}  // namespace graphopt::importer
