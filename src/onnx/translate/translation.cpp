#include "onnx/translate/translation.h"

#include <algorithm>

#include "base/overloaded.h"
#include "ir/clone.h"
#include "ops/definition.h"
#include "ops/registry.h"
#include "tensor/elements.h"

namespace graphopt::importer {

Tensor tensor_of(const Attribute& attribute, ElementType real) {
  return std::visit(
      Overloaded{
          [](const Tensor& tensor) { return tensor; },
          [](int64_t value) { return make_list({value}).reshaped({}); },
          [](const Ints& values) { return make_list(values); },
          [&](float value) { return make_scalar(real, value); },
          [&](const ir::Floats& values) {
            return make_tensor<double>(real, {std::ssize(values)}, {values.begin(), values.end()});
          },
          [](const std::string& value) { return Tensor::view(&value, {}).clone(); },
          [](const ir::Strings& values) { return Tensor::copy_of(values, {std::ssize(values)}); },
      },
      attribute);
}

Value* Translation::input(size_t index) const {
  if (optional_input(index) == nullptr) refuse(ErrorCode::InvalidModel, "input {} is missing", index);
  return inputs[index];
}

int64_t Translation::rank_of(const Value* value) const {
  if (!value->type().has_rank())
    refuse(ErrorCode::Unsupported, "the rank of {} must be known", quote(value->name));
  return std::ssize(value->dims());
}

std::optional<Attribute> Translation::take(std::string_view name) {
  const auto found = std::ranges::find(attributes, name, &Attributes::value_type::first);
  if (found == attributes.end()) return std::nullopt;
  Attribute value = std::move(found->second);
  attributes.erase(found);
  return value;
}

Value* Translation::constant(const Attribute& attribute, ElementType real) {
  return graph_.add_constant(in_context([&] { return tensor_of(attribute, real); }));
}

Value* Translation::scalar_like(const Value* model, double number) {
  return constant(in_context([&] { return make_scalar(model->type().element(), number); }));
}

void Translation::move_to_input(std::string_view name, size_t index, ElementType real) {
  const auto attribute = take(name);
  if (!attribute) return;
  inputs.resize(std::max(inputs.size(), index + 1));
  inputs[index] = constant(*attribute, real);
}

Values Translation::emit(std::string_view name, Values operands, const Attributes& stated, size_t results) {
  return emit(in_context([&] { return ops::Registry::instance().make(name, stated); }), std::move(operands),
              results);
}

Values Translation::emit(ir::OpPtr made, Values operands, size_t results) {
  // Some exporters give an empty tensor for an absent input.
  for (size_t i = 0; i < std::min(operands.size(), made->signature().inputs.size()); ++i) {
    const bool may_lack = made->signature().input(i).is_optional && !made->traits().states_types;
    if (may_lack && operands[i] != nullptr && operands[i]->constant() && operands[i]->type().byte_size() == 0)
      operands[i] = nullptr;
  }
  const auto outputs = graph_.add_node({std::move(made), std::move(operands), results, {origin}}).outputs();
  return {outputs.begin(), outputs.end()};
}

const ir::Graph* Translation::body(std::string_view name) const {
  const auto found = std::ranges::find(body_names, name);
  return found != body_names.end() ? bodies[found - body_names.begin()].get() : nullptr;
}

Values Translation::inline_body(const ir::Graph& inner, Values arguments) {
  arguments.insert(arguments.end(), captures.begin(), captures.end());
  ir::Copier copier(graph_);
  for (size_t i = 0; i < arguments.size(); ++i) copier.map(inner.inputs()[i], arguments[i]);
  for (const ir::Node& node : inner.nodes()) copier.copy(node);
  Values results;
  for (const ir::Output& output : inner.outputs()) results.push_back(copier.copy_of(output.value));
  return results;
}

Values Translation::emit_as(std::string_view name) {
  const Attributes stated = std::exchange(attributes, {});
  return emit(
      in_context([&] { return ir::with_bodies(ops::Registry::instance().make(name, stated), bodies); }),
      inputs, output_count);
}

void Translation::require_all_taken() const {
  in_context([&] { ops::assign_attributes({}, attributes); });
}

Value* Translation::cast(Value* value, ElementType to) {
  return value->type().element() == to ? value : (*this)("Cast", {value}, {{"to", static_cast<int64_t>(to)}});
}

Value* Translation::as_real(Value* value) {
  const ElementType type = value->type().element();
  return cast(
      value, is_floating(type) && type != ElementType::Float64 ? ElementType::Float32 : ElementType::Float64);
}

Value* Translation::size(Value* value, int64_t axis) {
  return (*this)("Shape", {value}, {{"start", axis}, {"end", axis == -1 ? INT64_MAX : axis + 1}});
}

Value* Translation::axes_from(Value* value, int64_t first) {
  return count_up(constant(first), (*this)("Size", {(*this)("Shape", {value})}));
}

Value* Translation::count_up(Value* from, Value* to) {
  return (*this)("Range", {from, to, constant(int64_t{1})});
}

}  // namespace graphopt::importer
