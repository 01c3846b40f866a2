#include "ir/graph.h"

#include <algorithm>
#include <unordered_set>

#include "base/fail.h"
#include "ir/dynamic_op.h"

namespace graphopt::ir {
namespace {

std::vector<const Fact*> facts_of(std::span<Value* const> values) {
  std::vector<const Fact*> facts;
  facts.reserve(values.size());
  for (const Value* value : values) facts.push_back(value != nullptr ? &value->fact() : nullptr);
  return facts;
}

std::string describe(const Op& op, std::span<const Origin> origins, std::span<Value* const> inputs) {
  const auto spell = [](const Origin& origin) { return text("{} ({})", quote(origin.name), origin.op); };
  std::string description = origins.empty() ? text("a {} node", op.name()) : "node " + spell(origins[0]);
  constexpr size_t kMostNamed = 3;  // The cause of an error comes after them.
  if (origins.size() > 1) {
    description += text(", fused with {}{},",
                        join(origins.first(std::min(origins.size(), kMostNamed)).subspan(1), ", ", spell),
                        origins.size() > kMostNamed ? text(" and {} more", origins.size() - kMostNamed) : "");
  }

  std::vector<std::string> types;
  for (const Value* input : inputs) {
    if (input != nullptr) types.push_back(to_string(input->type()));
  }
  return types.empty() ? description : description + " on " + join(types, ", ");
}

}  // namespace

bool Node::is_dead() const { return std::ranges::all_of(outputs_, &Value::is_dead); }

bool Node::is_static() const {
  const auto is_static = [](const Value* value) { return value == nullptr || value->type().is_static(); };
  return std::ranges::all_of(inputs_, is_static) && std::ranges::all_of(outputs_, is_static);
}

bool Node::has_free_sizes() const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i] != nullptr && op_->signature().input(i).decides_shape && !inputs_[i]->fact().is_known())
      return true;
  }
  return !is_static();
}

std::vector<const Fact*> Node::input_facts() const { return facts_of(inputs_); }

std::string describe(const Node& node) { return describe(node.op(), node.origins, node.inputs()); }

Node* Graph::after(const Node& node) {
  const auto next = std::next(node.position_);
  return next == nodes_.end() ? nullptr : &*next;
}

Node* Graph::before(const Node& node) {
  return node.position_ == nodes_.begin() ? nullptr : &*std::prev(node.position_);
}

std::span<const Graph::Entry> Graph::index() {
  if (!std::exchange(is_indexed_, true)) {
    index_.clear();
    index_.reserve(nodes_.size());
    for (Node& node : nodes_) index_.push_back({node.op().kind_of(), &node});
  }
  return index_;
}

std::vector<Value*> Graph::constants() const {
  std::vector<Value*> constants;
  std::unordered_set<const Value*> shared;
  const auto note = [&](Value* value) {
    if (value == nullptr || !value->constant()) return;
    if (value->uses_.size() + value->output_positions_.size() == 1 || shared.insert(value).second)
      constants.push_back(value);
  };
  for (const Node& node : nodes_) std::ranges::for_each(node.inputs_, note);
  for (const Output& output : outputs_) note(output.value);
  return constants;
}

void Graph::for_each_graph(absl::FunctionRef<void(const Graph&)> visit) const {
  visit(*this);
  for (const Node& node : nodes_) {
    for (const auto& body : bodies_of(node.op())) body->for_each_graph(visit);
  }
}

Value& Graph::add_source(std::string name, Fact fact) {
  const auto position = sources_.emplace(sources_.end());
  position->position_ = position;
  position->name = std::move(name);
  position->fact_ = std::move(fact);
  return *position;
}

Value* Graph::add_input(std::string name, Type type, std::optional<Dims> contents) {
  return inputs_.emplace_back(&add_source(std::move(name), {std::move(type), std::move(contents)}));
}

Value* Graph::add_constant(ConstantPtr constant, std::string name) {
  return &add_source(std::move(name), Fact::of(std::move(constant)));
}

Value* Graph::add_constant(Tensor tensor, std::string name) {
  return add_constant(std::make_shared<const Constant>(std::move(tensor)), std::move(name));
}

void Graph::add_output(std::string name, Value* value) {
  outputs_.push_back({std::move(name), value});
  value->output_positions_.push_back(static_cast<uint32_t>(outputs_.size() - 1));
}

Node& Graph::add_node(NodeSpec spec, Node* next) {
  std::vector<Fact> facts =
      guarded([&] { return describe(*spec.op, spec.origins, spec.inputs); },
              [&] { return infer(*spec.op, facts_of(spec.inputs), spec.output_count); });

  const auto position = nodes_.emplace(next != nullptr ? next->position_ : nodes_.end());
  Node& node = *position;
  is_indexed_ = false;
  node.position_ = position;
  node.op_ = std::move(spec.op);
  node.origins = std::move(spec.origins);
  node.exactness = spec.exactness;
  node.inputs_.resize(spec.inputs.size());
  node.use_slots_.resize(spec.inputs.size());
  for (size_t i = 0; i < spec.inputs.size(); ++i) link(node, i, spec.inputs[i]);

  if (facts.size() > 1) node.further_outputs_ = std::make_unique<Value[]>(facts.size() - 1);
  for (size_t i = 0; i < facts.size(); ++i) {
    Value& output = i == 0 ? node.first_output_ : node.further_outputs_[i - 1];
    output.fact_ = std::move(facts[i]);
    output.producer_ = &node;
    node.outputs_.push_back(&output);
  }
  return node;
}

void Graph::move_to_end(Node& node) {
  nodes_.splice(nodes_.end(), nodes_, node.position_);
  is_indexed_ = false;
}

void Graph::set_input_type(Value& input, Type type) { input.fact_.type = std::move(type); }

bool Graph::refine(Node& node) {
  const std::vector<Fact> inferred =
      guarded([&] { return describe(node); },
              [&] { return infer(node.op(), node.input_facts(), node.outputs_.size()); });
  bool changed = false;
  for (size_t i = 0; i < inferred.size(); ++i) {
    Fact& fact = node.outputs_[i]->fact_;
    if (fact.type.contradicts(inferred[i].type)) {
      fail(ErrorCode::InvalidModel, "{}: the result must be {}, but is {}", describe(node), fact.type,
           inferred[i].type);
    }
    Fact refined{fact.type.refined_by(inferred[i].type),
                 inferred[i].contents ? inferred[i].contents : fact.contents};
    changed |= refined.type != fact.type || refined.contents != fact.contents;
    fact = std::move(refined);
  }
  return changed;
}

void Graph::link(Node& node, size_t index, Value* value) {
  node.inputs_[index] = value;
  if (value == nullptr) return;
  node.use_slots_[index] = value->uses_.size();
  value->uses_.push_back({&node, index});
}

Value* Graph::unlink(Node& node, size_t index) {
  Value* value = std::exchange(node.inputs_[index], nullptr);
  if (value == nullptr) return nullptr;
  const Use moved = value->uses_.back();
  value->uses_[node.use_slots_[index]] = moved;
  moved.node->use_slots_[moved.input] = node.use_slots_[index];
  value->uses_.pop_back();
  return value;
}

void Graph::set_input(Node& node, size_t index, Value* value) {
  Value* old = unlink(node, index);
  link(node, index, value);
  release_if_dead(old);
}

void Graph::set_output(size_t index, Value* value) {
  Value* old = std::exchange(outputs_[index].value, value);
  auto& positions = old->output_positions_;
  *std::ranges::find(positions, index) = positions.back();
  positions.pop_back();
  value->output_positions_.push_back(static_cast<uint32_t>(index));
  release_if_dead(old);
}

void Graph::replace_uses(Value* old, Value* replacement) {
  if (old == replacement) return;
  if (!replacement->generic) replacement->generic = old->generic;
  for (const Use& use : old->uses_) link(*use.node, use.input, replacement);
  old->uses_.clear();
  for (const uint32_t position : old->output_positions_) {
    outputs_[position].value = replacement;
    replacement->output_positions_.push_back(position);
  }
  old->output_positions_.clear();
  release_if_dead(old);
}

void Graph::erase(Node& node) {
  if (!node.is_dead()) fail(ErrorCode::Internal, "{} was erased while it had readers", describe(node));
  for (size_t i = 0; i < node.inputs_.size(); ++i) release_if_dead(unlink(node, i));
  nodes_.erase(node.position_);
  is_indexed_ = false;
}

void Graph::erase_with_producers(Node& node) {
  std::vector<Node*> dead{&node};
  while (!dead.empty()) {
    Node& next = *dead.back();
    dead.pop_back();
    for (size_t i = 0; i < next.inputs_.size(); ++i) {
      Value* input = unlink(next, i);
      if (input != nullptr && input->producer_ != nullptr && input->producer_->is_dead()) {
        dead.push_back(input->producer_);
      }
      release_if_dead(input);
    }
    erase(next);
  }
}

void Graph::release_if_dead(Value* value) {
  if (value != nullptr && value->constant() && value->is_dead()) sources_.erase(value->position_);
}

void Graph::release_dead_constants() {
  sources_.remove_if([](const Value& value) { return value.constant() && value.is_dead(); });
}

}  // namespace graphopt::ir
