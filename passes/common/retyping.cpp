#include "passes/common/retyping.h"

#include <algorithm>

#include "ops/elementwise/cast.h"

namespace graphopt::passes {

using ir::Node;
using ir::Value;

void Retyping::apply(PassRun& run, ElementType type, absl::FunctionRef<void(Retyping&, Node&)> visit) {
  Retyping retyping(run, type);
  for (Node *node = run.graph.first(), *next = nullptr; node != nullptr; node = next) {
    next = run.graph.after(*node);
    visit(retyping, *node);
  }
  if (retyping.casts_back_.empty()) return;
  // Backwards, as one Cast back may read another.
  for (Node *node = run.graph.last(), *next = nullptr; node != nullptr; node = next) {
    next = run.graph.before(*node);
    if (retyping.casts_back_.contains(node) && node->is_dead()) run.graph.erase(*node);
  }
}

Value* Retyping::converted(Value* value, Node& reader) {
  Value*& retyped = converted_[value];
  if (retyped != nullptr) return retyped;
  const ops::Cast cast(type_);
  if (!value->constant()) return retyped = run_.graph.add_node({ir::share(cast), {value}}, &reader).output();
  const Tensor original = value->constant()->tensor();
  return retyped = run_.graph.add_constant(ir::evaluate(cast, {&original, 1}, 1)[0], value->name);
}

void Retyping::let_readers_skip(Node& cast) {
  Value* source = cast.input(0)->type().element() == type_ ? cast.input(0) : converted(cast.input(0), cast);
  converted_[cast.output()] = source;
  casts_back_.insert(&cast);
}

void Retyping::retype(Node& node, absl::FunctionRef<bool(size_t)> is_chosen) {
  ir::Graph& graph = run_.graph;
  ir::NodeSpec spec = ir::NodeSpec::like(node);
  for (Value* input : node.inputs())
    spec.inputs.push_back(input != nullptr && is_chosen(spec.inputs.size()) ? converted(input, node) : input);
  const Node& retyped = graph.add_node(std::move(spec), &node);
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    Value* result = retyped.output(i);
    result->name = node.output(i)->name;
    if (const ElementType original = node.output(i)->type().element(); result->type().element() != original) {
      Node& cast = graph.add_node({ir::share(ops::Cast(original)), {result}}, &node);
      casts_back_.insert(&cast);
      converted_[cast.output()] = result;
      result = cast.output();
    }
    graph.replace_uses(node.output(i), result);
  }
  // A constant is freed with its last reader, and another may then get its address.
  for (const Value* input : node.inputs()) {
    const auto is_this = [&](const ir::Use& use) { return use.node == &node; };
    if (input != nullptr && std::ranges::all_of(input->uses(), is_this) && input->constant())
      converted_.erase(input);
  }
  graph.erase(node);
  ++run_.rewrites;
}

}  // namespace graphopt::passes
