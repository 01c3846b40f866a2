#include "target/bound_sizes.h"

#include <algorithm>
#include <cstring>

#include "base/fail.h"
#include "platform/memory.h"
#include "tensor/elements.h"

namespace graphopt::target {
namespace {

using Kind = SizeProgram::Instruction::Kind;

bool has_shape(const ir::Type& type, const Shape& shape) {
  return type.has_rank() && std::ranges::equal(type.dims(), shape, {}, &ir::Dim::value);
}

bool has_same_bytes(const Tensor& a, const Tensor& b) {
  return a && b && a.shape() == b.shape() &&
         (a.size() == 0 || std::memcmp(a.raw_data(), b.raw_data(), a.byte_size()) == 0);
}

/// Whether a fact has the tensor's elements. A Loop asks in each iteration, so integers are compared in
/// place.
bool has_elements_of(const ir::Fact& fact, const Tensor& tensor) {
  if (!fact.contents) return has_same_bytes(fact.known_tensor(), tensor);
  return has_shape(fact.type, tensor.shape()) &&
         std::ranges::equal(*fact.contents, read_elements<int64_t>(tensor), {}, &ir::Dim::value);
}

ir::Fact fact_of_input(const Tensor& tensor, const ir::Value& input) {
  if (!input.fact().contents) return ir::Fact::of(tensor.clone());
  return {ir::Type::of(tensor), ir::to_dims(read_elements<int64_t>(tensor))};
}

bool is_same_fact(const ir::Fact& a, const ir::Fact& b) {
  if (a.type != b.type || a.contents != b.contents) return false;
  return a.contents || !(a.constant || b.constant) || has_same_bytes(a.known_tensor(), b.known_tensor());
}

}  // namespace

BoundSizes::BoundSizes(const ir::Graph& graph, const SizeProgram& program)
    : program_(program),
      facts_(program.slots.size()),
      bytes_(program.slots.size()),
      has_changed_(program.slots.size()) {
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    if (const std::optional<size_t> slot = slot_of(graph.inputs()[i])) inputs_.emplace_back(i, *slot);
  }
  instructions_.reserve(program.instructions.size());
  for (const SizeProgram::Instruction& instruction : program.instructions) {
    const ir::Node& node = *instruction.node;
    Linked& linked = instructions_.emplace_back();
    linked.instruction = instruction;
    linked.slots = slots_of(node);
    for (const ir::Value* input : node.inputs())
      linked.inputs.push_back(input != nullptr ? &fact(*input) : nullptr);
    for (const ir::Value* output : node.outputs()) linked.outputs.push_back(slot_of(output));
  }
}

const ir::Fact& BoundSizes::fact(const ir::Value& value) const {
  const std::optional<size_t> slot = slot_of(&value);
  return slot ? facts_[*slot] : value.fact();
}

std::optional<size_t> BoundSizes::slot_of(const ir::Value* value) const {
  const auto found = ir::is_fixed(value) ? program_.slot_of.end() : program_.slot_of.find(value);
  return found != program_.slot_of.end() ? std::optional(found->second) : std::nullopt;
}

BoundSizes::Slots BoundSizes::slots_of(const ir::Node& node) const {
  Slots slots;
  for (const auto values : {node.inputs(), node.outputs()}) {
    for (const ir::Value* value : values) {
      if (const std::optional<size_t> slot = slot_of(value)) slots.push_back(*slot);
    }
  }
  return slots;
}

bool BoundSizes::has_changed(std::span<const size_t> slots) const {
  return std::ranges::any_of(slots, [&](size_t slot) { return has_changed_[slot] != 0; });
}

bool BoundSizes::set_inputs(const RunInputs& inputs) {
  if (program_.is_empty()) return false;
  std::ranges::fill(has_changed_, is_complete_ ? 0 : 1);
  const bool agreed = std::exchange(inputs_agree_, true);
  bool differs = false;
  defined_ = 0;
  for (const auto& [i, slot] : inputs_) {
    const bool has_elements = program_.slots[slot].has_elements;
    const bool is_same = has_elements ? has_elements_of(facts_[slot], inputs.elements(i))
                                      : has_shape(facts_[slot].type, inputs.shape(i));
    if (slot < defined_) {
      inputs_agree_ &= is_same;
    } else if (!is_same) {
      differs = true;
      store(slot, has_elements ? fact_of_input(inputs.elements(i), *program_.slots[slot].value)
                               : ir::Fact{{program_.slots[slot].value->type().element(),
                                           ir::to_dims(inputs.shape(i))}});
    }
    defined_ = std::max(defined_, slot + 1);
  }
  return differs || agreed != inputs_agree_;
}

bool BoundSizes::compute() {
  is_complete_ = false;
  values_.clear();
  size_t checked = 0;
  const auto check_up_to = [&](size_t end) {
    for (defined_ = end; checked < end; ++checked) {
      if (!is_as_promised(checked)) return false;
    }
    return true;
  };
  try {
    if (!inputs_agree_ || !check_up_to(program_.input_slots)) return false;
    if (std::ranges::any_of(program_.guards,
                            [&](const ir::Dim& guard) { return values_.of(guard).value_or(-1) < 0; }))
      return false;
    for (const Linked& linked : instructions_) {
      if (!execute(linked) || !check_up_to(linked.instruction.end_slot)) return false;
    }
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Cancelled) throw;
    return false;
  }
  return is_complete_ = true;
}

bool BoundSizes::execute(const Linked& linked) {
  const auto [kind, node, end_slot] = linked.instruction;
  if (kind == Kind::Formula) {
    for (size_t slot = defined_; slot < end_slot; ++slot) evaluate_formula(slot);
    return true;
  }
  if (!has_changed(linked.slots)) return true;
  std::vector<ir::Fact> results = results_of(linked);
  for (size_t i = 0; i < results.size(); ++i) {
    const ir::Type& promised = node->output(i)->type();
    const std::optional<size_t> slot = linked.outputs[i];
    if (!results[i].type.is_static()) return false;
    if (slot && *slot >= defined_) {
      if (kind == Kind::Infer) results[i] = {results[i].type.with_layout(promised.layout())};
      store(*slot, std::move(results[i]));
      defined_ = *slot + 1;
    } else if (results[i].type.dims() != (slot ? facts_[*slot].type : promised).dims()) {
      return false;
    }
  }
  return true;
}

void BoundSizes::evaluate_formula(size_t slot) {
  ir::Fact fact = program_.slots[slot].value->fact();
  for (ir::Dim& element : *fact.contents) element = values_.of(element).value();
  store(slot, std::move(fact));
}

std::vector<ir::Fact> BoundSizes::results_of(const Linked& linked) {
  const ir::Node& node = *linked.instruction.node;
  if (linked.instruction.kind == Kind::Infer)
    return ir::infer_types(node.op(), linked.inputs, node.outputs().size());
  std::vector<ir::Fact> results = ir::infer(node.op(), linked.inputs, node.outputs().size());
  if (std::ranges::all_of(results, &ir::Fact::is_known)) return results;

  std::vector<Tensor> tensors;
  for (const ir::Fact* input : linked.inputs)
    tensors.push_back(input != nullptr ? input->known_tensor() : Tensor());
  results.clear();
  for (Tensor& result : ir::evaluate(node.op(), tensors, node.outputs().size()))
    results.push_back(ir::Fact::of(std::move(result)));
  return results;
}

void BoundSizes::store(size_t slot, ir::Fact fact) {
  if (is_same_fact(fact, facts_[slot])) return;
  bytes_[slot] = fact.type.byte_size();
  facts_[slot] = std::move(fact);
  has_changed_[slot] = 1;
}

// The passes and the kernels have relied on the symbolic type, and on its not being empty by chance.
bool BoundSizes::is_as_promised(size_t slot) {
  const ir::Fact& promised = program_.slots[slot].value->fact();
  const ir::Fact& actual = facts_[slot];
  const auto matches = [&](const ir::Dims& symbolic, const ir::Dims& values) {
    return std::ranges::equal(symbolic, values, [&](const ir::Dim& dim, const ir::Dim& value) {
      return values_.match(dim, value.value());
    });
  };
  if (!matches(promised.type.dims(), actual.type.dims())) return false;
  if (slot < program_.input_slots && promised.contents && !matches(*promised.contents, *actual.contents))
    return false;
  if (has_changed_[slot] != 0) check_memory_limit(bytes_[slot]);
  return actual.type.is_empty() == promised.type.is_empty();
}

}  // namespace graphopt::target
