#include "ir/inference.h"

#include <algorithm>
#include <numeric>

#include "ir/assumptions.h"
#include "ir/dynamic_op.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

namespace graphopt::ir {
namespace {

// Enough for the pads of a tensor of the largest rank.
constexpr size_t kMaxContents = 2 * kMaxRank;

/// What the class demands, if `type` is not in it.
std::string_view unmet(TypeClass wanted, const Type& whole) {
  if (wanted == TypeClass::Sequence) return whole.kind() == ValueKind::Sequence ? "" : "a sequence";
  if (wanted == TypeClass::Map) return whole.kind() == ValueKind::Map ? "" : "a map";
  if (wanted != TypeClass::Value && !whole.is_tensor()) return "a tensor";
  const ElementType type = whole.element();
  switch (wanted) {
    case TypeClass::Computable:
      return is_computable(type) ? "" : "numeric or bool";
    case TypeClass::Numeric:
      return is_floating(type) || is_integer(type) ? "" : "numeric";
    case TypeClass::Integer:
      return is_integer(type) ? "" : "an integer";
    case TypeClass::String:
      return type == ElementType::String ? "" : "string";
    case TypeClass::Floating:
      return is_floating(type) ? "" : "floating-point";
    case TypeClass::Index:
      return type == ElementType::Int32 || type == ElementType::Int64 ? "" : "int32 or int64";
    case TypeClass::Bool:
      return type == ElementType::Bool ? "" : "bool";
    default:
      return "";
  }
}

/// Returns the element type that the data operands share.
ElementType check_inputs(const Signature& signature, Facts inputs) {
  if (inputs.size() > signature.inputs.size() && !signature.variadic) {
    fail(ErrorCode::InvalidModel, "it takes at most {} inputs, not {}", signature.inputs.size(),
         inputs.size());
  }
  ElementType data = ElementType::Undefined;
  for (size_t i = 0; i < std::max(inputs.size(), signature.inputs.size()); ++i) {
    const Operand& operand = signature.input(i);
    if (i >= inputs.size() || inputs[i] == nullptr) {
      if (!operand.is_optional) fail(ErrorCode::InvalidModel, "input {} is missing", i);
      continue;
    }
    const ElementType type = inputs[i]->type.element();
    if (const std::string_view wanted = unmet(operand.types, inputs[i]->type); !wanted.empty()) {
      fail(ErrorCode::InvalidModel, "input {} must be {}, not {}", i, wanted,
           inputs[i]->type.is_tensor() ? text("{}", type) : to_string(inputs[i]->type));
    }
    if (!operand.is_data) continue;
    if (data != ElementType::Undefined && data != type) {
      fail(ErrorCode::InvalidModel, "input {} is {} where the one before is {}", i, type, data);
    }
    data = type;
  }
  return data;
}

/// An element that inference could not follow becomes an unknown integer of either sign,
/// so that their neighbours in a list stay known.
std::optional<Dims> contents_or_placeholders(const Fact& fact) {
  if (fact.contents || !can_have_contents(fact.type)) return fact.contents;
  Dims placeholders(element_count(fact.type.shape()));
  std::ranges::generate(placeholders, [] { return Dim::unknown() - Dim::unknown(); });
  return placeholders;
}

/// Follows symbolic elements through an op that only moves data, by running its kernel on their numbers.
void move_contents(const Op& op, Facts inputs, std::span<Fact> outputs) {
  if (!std::ranges::all_of(outputs, can_have_contents, &Fact::type)) return;
  if (std::ranges::none_of(inputs, [](const Fact* input) { return input != nullptr && input->contents; }))
    return;
  Dims elements;
  std::vector<Tensor> arguments(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    if (!op.signature().input(i).is_data) {
      arguments[i] = inputs[i]->known_tensor();
    } else if (const auto contents = contents_or_placeholders(*inputs[i])) {
      Ints numbers(contents->size());
      std::iota(numbers.begin(), numbers.end(), std::ssize(elements));
      elements.insert(elements.end(), contents->begin(), contents->end());
      arguments[i] = make_tensor(ElementType::Int64, inputs[i]->type.shape(), numbers);
    }
    if (!arguments[i]) return;
  }

  std::vector<Tensor> results;
  for (const Fact& output : outputs) results.emplace_back(ElementType::Int64, output.type.shape());
  compute(op, arguments, results);
  for (size_t i = 0; i < outputs.size(); ++i) {
    Dims& contents = outputs[i].contents.emplace();
    for (const int64_t number : read_elements<int64_t>(results[i])) contents.push_back(elements[number]);
  }
}

bool is_rule_applied(const Op& op, Facts inputs) {
  const auto has_rank = [](const Fact* input) { return input == nullptr || input->type.has_rank(); };
  return op.signature().traits.states_types || std::ranges::all_of(inputs, has_rank);
}

}  // namespace

bool can_have_contents(const Type& type) {
  const ElementType element = type.element();
  return (element == ElementType::Int64 || element == ElementType::Int32 || element == ElementType::Bool) &&
         type.is_static() && type.byte_size() <= storage_bytes(element, kMaxContents);
}

Fact Fact::of(ConstantPtr constant) {
  Fact fact{.type = constant->type()};
  if (can_have_contents(fact.type)) fact.contents = to_dims(read_elements<int64_t>(constant->tensor()));
  fact.constant = std::move(constant);
  return fact;
}

bool Fact::is_known() const {
  return constant != nullptr || (contents && std::ranges::all_of(*contents, &Dim::is_static));
}

Tensor Fact::known_tensor() const {
  if (constant != nullptr) return constant->tensor();
  const auto values = contents ? static_values(*contents) : std::nullopt;
  return values ? make_tensor(type.element(), type.shape(), *values) : Tensor();
}

std::optional<Dims> Inference::contents(size_t input) const {
  const Fact& fact = *inputs_[input];
  if (fact.contents || fact.constant == nullptr) return fact.contents;
  return to_dims(read_elements<int64_t>(fact.constant->tensor()));
}

std::optional<Ints> Inference::ints(size_t input) const {
  const auto elements = contents(input);
  return elements ? static_values(*elements) : std::nullopt;
}

std::optional<size_t> Inference::list_length(size_t input) const {
  if (rank(input) != 1) reject("input {} must be a list, but has the shape {}", input, dims(input));
  return dims(input)[0].is_static() ? std::optional<size_t>(dims(input)[0].value()) : std::nullopt;
}

Dim Inference::size_in(size_t input) const {
  require_scalar(input);
  const auto elements = contents(input);
  if (!elements) return Dim::unknown();
  if (elements->front().is_static() && elements->front().value() < 0)
    reject("input {} is {}, but must not be negative", input, elements->front());
  return assume_at_least(elements->front(), 0) ? elements->front() : Dim::unknown();
}

void Inference::require_rank(size_t input, size_t rank) const {
  if (has(input) && dims(input).size() != rank)
    reject("input {} must have the rank {}, but has the shape {}", input, rank, dims(input));
}

void Inference::require_scalar(size_t input) const {
  if (has(input) && product(dims(input)).differs_from(1))
    reject("input {} must be a scalar, but has the shape {}", input, dims(input));
}

void Inference::require_dims(size_t input, const Dims& wanted) const {
  if (has(input) && type(input).contradicts({element(input), wanted}))
    reject("input {} must have the shape {}, not {}", input, wanted, dims(input));
}

void Inference::set_dims(Dims dims, size_t output) {
  check_dims(dims);
  outputs_[output].type = Type(outputs_[output].type.element(), std::move(dims));
}

void Inference::set_unknown_dims(size_t rank, size_t output) {
  check_rank(rank);
  Dims dims(rank);
  std::ranges::generate(dims, Dim::unknown);
  set_dims(std::move(dims), output);
}

void Inference::set_contents(Dims contents) {
  const auto fits = [&](const Dim& element) {
    if (outputs_[0].type.element() != ElementType::Int32) return true;
    return element.is_static() ? element.value() >= INT32_MIN && element.value() <= INT32_MAX
                               : assume_within(element, INT32_MIN, INT32_MAX);
  };
  if (can_have_contents(outputs_[0].type) && std::ranges::all_of(contents, fits))
    outputs_[0].contents = std::move(contents);
}

Dim Inference::unify(const Dim& a, const Dim& b, std::string_view what) const {
  if (a.is_static() && b.is_static() && a != b) reject("{} must agree, but are {} and {}", what, a, b);
  return b.is_static() || a.mentions_unknown() ? b : a;
}

std::vector<Fact> infer_types(const Op& op, Facts inputs, size_t output_count) {
  const Signature& signature = op.signature();
  const ElementType data = check_inputs(signature, inputs);
  if (output_count == 0 || output_count > signature.max_outputs) {
    fail(ErrorCode::InvalidModel, "it cannot have {} outputs", output_count);
  }

  std::vector<Fact> outputs(output_count);
  for (size_t i = 0; i < output_count; ++i) {
    outputs[i].type = Type::without_rank(op.result_type(i, data));
    if (outputs[i].type.element() == ElementType::Undefined && !signature.traits.states_types)
      fail(ErrorCode::InvalidModel, "it names no element type for its result");
  }
  if (is_rule_applied(op, inputs)) {
    Inference inference(inputs, outputs);
    op.infer(inference);
    if (outputs[0].type.element() == ElementType::Undefined)
      fail(ErrorCode::InvalidModel, "it names no element type for its result");
  }
  return outputs;
}

std::vector<Fact> infer(const Op& op, Facts inputs, size_t output_count) {
  std::vector<Fact> outputs = infer_types(op, inputs, output_count);
  if (op.signature().traits.moves_data && is_rule_applied(op, inputs)) move_contents(op, inputs, outputs);
  return outputs;
}

std::vector<Type> infer_from_tensors(const Op& op, std::span<const Tensor> inputs, size_t output_count) {
  std::vector<Fact> facts(inputs.size());
  std::vector<const Fact*> present(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    facts[i] = Fact::of(inputs[i]);
    present[i] = &facts[i];
  }
  std::vector<Type> types;
  for (Fact& output : infer_types(op, present, output_count)) types.push_back(std::move(output.type));
  return types;
}

void compute(const Op& op, std::span<const Tensor> inputs, Outputs outputs) {
  // An empty result may still have huge dimensions, which a kernel would loop over.
  if (std::ranges::any_of(outputs, &Tensor::size)) op.compute(inputs, outputs);
}

std::vector<Tensor> evaluate(const Op& op, std::span<const Tensor> inputs, size_t output_count) {
  const std::vector<Type> types = infer_from_tensors(op, inputs, output_count);
  std::vector<Tensor> outputs;
  if (const auto* dynamic = dynamic_cast<const SelfSizingOp*>(&op)) {
    outputs = dynamic->produce(inputs, output_count);
    outputs.resize(output_count);
    return outputs;
  }
  outputs.reserve(types.size());
  for (const Type& type : types) outputs.push_back(Tensor::uninitialized(type.element(), type.shape()));
  compute(op, inputs, outputs);
  return outputs;
}

}  // namespace graphopt::ir
