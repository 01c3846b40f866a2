#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/dynamic_op.h"
#include "ir/graph.h"

namespace graphopt::importer {

using ir::Attribute;
using ir::Attributes;
using ir::Ints;
using ir::Value;
using Values = std::vector<Value*>;

/// A node of the ONNX model, with the meaning that its opset gives it.
struct SourceNode {
  ir::Origin origin;
  std::string op;
  int64_t opset = 0;  ///< Of the default domain.
  Attributes attributes;
  Values inputs;
  size_t output_count = 1;

  /// Its graphs, and what they read of the graph around them.
  ir::Bodies bodies;
  std::vector<std::string> body_names;
  Values captures;
};

/// Numbers take the element type `real` if they are floating-point.
Tensor tensor_of(const Attribute& attribute, ElementType real = ElementType::Float32);

/// Translates one source node into IR ops, which have the meaning of the newest opset.
class Translation : public SourceNode {
 public:
  Translation(SourceNode node, ir::Graph& graph) : SourceNode(std::move(node)), graph_(graph) {}

  template <class... Args>
  [[noreturn]] void refuse(ErrorCode code, Pattern<Args...> pattern, const Args&... arguments) const {
    fail(code, "{}: {}", subject(), text<Args...>(pattern, arguments...));
  }

  template <class Body>
  decltype(auto) in_context(Body body) const {
    return guarded([&] { return subject(); }, body);
  }

  /// Refuses an absent one, for which optional_input() gives null.
  Value* input(size_t index) const;
  Value* optional_input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }

  /// Refuses a value whose rank is unknown.
  int64_t rank_of(const Value* value) const;

  // These remove an attribute.
  std::optional<Attribute> take(std::string_view name);
  template <class T>
  T take(std::string_view name, T value) {
    if (const auto stated = take(name)) in_context([&] { ir::Field(name, value).set(*stated); });
    return value;
  }
  int64_t take_int(std::string_view name, int64_t value) { return take(name, value); }

  Value* constant(const Attribute& attribute, ElementType real = ElementType::Float32);
  Value* scalar_like(const Value* model, double number);

  /// For what later opsets made an input.
  void move_to_input(std::string_view name, size_t index, ElementType real = ElementType::Float32);

  Values emit(std::string_view name, Values operands, const Attributes& stated, size_t results);
  Values emit(ir::OpPtr made, Values operands, size_t results);

  /// Adds an op with one result.
  Value* operator()(std::string_view name, Values operands, const Attributes& stated = {}) {
    return emit(name, std::move(operands), stated, 1)[0];
  }

  /// Null if the node has no graph of that name.
  const ir::Graph* body(std::string_view name) const;

  /// Adds the nodes of one of its graphs, on these arguments and the captures. Returns the graph's outputs.
  Values inline_body(const ir::Graph& inner, Values arguments);

  /// Emits the node with its current inputs and attributes.
  Values emit_as(std::string_view name);
  Values emit_self() { return emit_as(op); }

  /// Refuses an attribute that is left: ignoring it could change the result.
  void require_all_taken() const;

  // Shorthands. Sizes are lists of one, which hold for free dimensions too.
  Value* cast(Value* value, ElementType to);
  Value* cast_like(Value* value, const Value* model) { return cast(value, model->type().element()); }
  /// Casts to a type with enough range and precision for sums of squares.
  Value* as_real(Value* value);
  /// The addend may be absent.
  Value* plus(Value* value, Value* addend) {
    return addend != nullptr ? (*this)("Add", {value, addend}) : value;
  }
  Value* size(Value* value, int64_t axis);
  Value* list(Values sizes) { return (*this)("Concat", std::move(sizes), {{"axis", int64_t{0}}}); }
  Value* reshape(Value* value, Value* shape) {
    return (*this)("Reshape", {value, shape}, {{"allowzero", int64_t{1}}});
  }
  Value* reshape_like(Value* value, Value* model) { return reshape(value, (*this)("Shape", {model})); }
  Value* transpose(Value* value, Ints order) {
    return (*this)("Transpose", {value}, {{"perm", std::move(order)}});
  }
  Value* unsqueeze(Value* value, Ints axes) {
    return (*this)("Unsqueeze", {value, constant(std::move(axes))});
  }
  Value* axes_from(Value* value, int64_t first);
  Value* count_up(Value* from, Value* to);

 private:
  std::string subject() const { return text("node {} ({})", quote(origin.name), origin.op); }

  ir::Graph& graph_;
};

/// sqrt(mean(x^2) + epsilon) over the axes from `axis` on, and x / root * scale in the type of `scale`.
struct RootMeanSquare {
  Value* root;
  Value* normalized;
};
RootMeanSquare root_mean_square(Translation& node, Value* x, Value* scale, int64_t axis, float epsilon);

/// Adds what a node means to the graph, and returns its outputs. It may return more than the node has.
using Translator = Values (*)(Translation&);
using Translators = std::map<std::string_view, Translator>;

// Translators for the ops that do not map directly to an IR op of the same name.
Translators versioned_translators();
Translators composite_translators();
Translators normalization_translators();
Translators attention_translators();
Translators language_model_translators();
Translators loss_translators();
Translators control_flow_translators();
Translators text_translators();
Translators withdrawn_translators();
Translators ml_feature_translators();
Translators ml_linear_translators();
Translators ml_tree_translators();
Translators preview_translators();
Translators microsoft_translators();
Translators microsoft_attention_translators();
Translators microsoft_block_translators();
Translators microsoft_quantized_translators();
Translators microsoft_variant_translators();

}  // namespace graphopt::importer
