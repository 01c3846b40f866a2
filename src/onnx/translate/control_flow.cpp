#include "onnx/translate/loop_counters.h"
#include "onnx/translate/translation.h"
#include "ops/common/axes.h"
#include "ops/sequence/sequence.h"
#include "tensor/elements.h"

// Control flow and sequences.

namespace graphopt::importer {
namespace {

/// Identity on a sequence or an optional needs no node.
Values identity(Translation& node) {
  return node.input(0)->type().is_tensor() ? node.emit_self() : node.inputs;
}

Values with_captures(Translation& node) {
  node.inputs.resize(std::max<size_t>(node.inputs.size(), node.op == "Loop" ? 2 : 1));
  node.inputs.insert(node.inputs.end(), node.captures.begin(), node.captures.end());
  if (node.op != "If") node.attributes.emplace_back("captures", std::ssize(node.captures));
  return node.emit_self();
}

/// Returns whether the body needed it.
bool give_counter(Translation& node, ir::Graph (&with_counter)(const ir::Graph&)) {
  if (node.bodies.size() != 1 || !needs_counter(*node.bodies[0])) return false;
  node.bodies[0] =
      std::make_shared<const ir::Graph>(node.in_context([&] { return with_counter(*node.bodies[0]); }));
  return true;
}

Values loop(Translation& node) {
  give_counter(node, with_loop_counter);
  return with_captures(node);
}

Values plain_scan(Translation& node) {
  if (!give_counter(node, with_scan_counter)) return with_captures(node);
  node.inputs.insert(node.inputs.begin(), node.constant(int64_t{0}));
  ++node.output_count;
  const Values results = with_captures(node);
  return {results.begin() + 1, results.end()};
}

/// In opset 8 every tensor has a batch axis first. That is a Scan along the batch, around the newer kind.
Values scan(Translation& node) {
  if (node.opset > 8) return plain_scan(node);
  if (node.inputs.size() < 2 || node.inputs[0] != nullptr)
    node.refuse(ErrorCode::Unsupported,
                "sequence_lens is not supported; convert the model to opset 9 or later");
  node.inputs.erase(node.inputs.begin());

  ir::Graph entry;
  Translation inner(node, entry);
  for (Values* values : {&inner.inputs, &inner.captures}) {
    for (Value*& value : *values)
      value = value != nullptr ? entry.add_input(value->name, value->type().without_rank()) : nullptr;
  }
  inner.attributes.emplace_back("scan_input_directions", inner.take("directions", Ints{}));
  for (Value* result : plain_scan(inner)) entry.add_output({}, result);

  node.bodies = {std::make_shared<const ir::Graph>(std::move(entry))};
  node.attributes = {{"num_scan_inputs", std::ssize(node.inputs)}};
  return plain_scan(node);
}

// PyTorch writes chunk() and unbind() as the ops below. Where the parts are known they need no sequence.

Values split_to_sequence(Translation& node) {
  constexpr int64_t kMostParts = 1024;
  Value* x = node.input(0);
  const Value* split = node.optional_input(1);
  const int64_t axis = node.take_int("axis", 0);
  node.attributes.emplace_back("axis", axis);
  if (!x->type().has_rank() || (split != nullptr && !split->fact().is_known())) return node.emit_self();
  const ir::Dim length =
      x->dims()[node.in_context([&] { return ops::resolve_axis(axis, x->type().rank()); })];
  const Tensor stated = split != nullptr ? split->fact().known_tensor() : Tensor();
  const bool is_listed = stated.shape().size() == 1;
  if (!is_listed && (!length.is_static() || length.value() > kMostParts * kMostParts))
    return node.emit_self();
  const Ints sizes = node.in_context([&] {
    return is_listed ? read_elements<int64_t>(stated) : ops::sequence_parts(length.value(), stated);
  });
  if (sizes.empty() || std::ssize(sizes) > kMostParts) return node.emit_self();

  const bool keeps_axis = node.take_int("keepdims", 1) != 0 || split != nullptr;
  Values parts =
      node.emit("Split", {x, node.constant(sizes)}, std::exchange(node.attributes, {}), sizes.size());
  if (!keeps_axis) {
    for (Value*& part : parts) part = node("Squeeze", {part, node.constant(Ints{axis})});
  }
  return {node("SequenceConstruct", parts)};
}

/// The SequenceConstruct that gives a node's first input, if one does.
const ir::Node* sequence_maker(Translation& node) {
  const ir::Node* maker = node.input(0)->producer();
  return maker != nullptr && maker->op().is<ops::SequenceConstruct>() ? maker : nullptr;
}

Values sequence_length(Translation& node) {
  const ir::Node* maker = sequence_maker(node);
  return maker != nullptr ? Values{node.constant(int64_t{std::ssize(maker->inputs())})} : node.emit_self();
}

Values concat_from_sequence(Translation& node) {
  const ir::Node* maker = sequence_maker(node);
  if (maker == nullptr) return node.emit_self();
  Values parts(maker->inputs().begin(), maker->inputs().end());
  const int64_t axis = node.take_int("axis", 0);
  if (node.take_int("new_axis", 0) != 0) {
    for (Value*& part : parts) part = node("Unsqueeze", {part, node.constant(Ints{axis})});
  }
  return node.emit("Concat", parts, {{"axis", axis}}, 1);
}

Values sequence_at(Translation& node) {
  const ir::Node* maker = sequence_maker(node);
  const Tensor position = node.input(1)->fact().known_tensor();
  if (maker == nullptr || position.size() != 1) return node.emit_self();
  const int64_t index = node.in_context([&] { return read_scalar<int64_t>(position); });
  const int64_t length = std::ssize(maker->inputs());
  if (index < -length || index >= length)
    node.refuse(ErrorCode::InvalidModel, "position {} is outside a sequence of {}", index, length);
  return {maker->input(ops::resolve_index(index, length))};
}

}  // namespace

Translators control_flow_translators() {
  return {{"Identity", identity},
          {"If", with_captures},
          {"Loop", loop},
          {"Scan", scan},
          {"SequenceAt", sequence_at},
          {"SplitToSequence", split_to_sequence},
          {"SequenceLength", sequence_length},
          {"ConcatFromSequence", concat_from_sequence}};
}

}  // namespace graphopt::importer
