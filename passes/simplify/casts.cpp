#include "ops/elementwise/cast.h"
#include "passes/rewrite.h"
#include "passes/simplify/simplify.h"
#include "tensor/elements.h"

namespace graphopt::passes {
namespace {

struct Range {
  int digits;        // In binary.
  int exponent = 0;  // Of the first power of two that is too large.
  bool is_signed = true;
};

Range range_of(ElementType type) {
  switch (type) {
    case ElementType::Bool:
      return {1, 1, false};
    case ElementType::Float16:
      return {11, 16};
    case ElementType::BFloat16:
      return {8, 128};
    case ElementType::Float32:
      return {24, 128};
    case ElementType::Float64:
      return {53, 1024};
    default:
      const int digits = static_cast<int>(bit_width(type)) - (is_signed_integer(type) ? 1 : 0);
      return {digits, digits, is_signed_integer(type)};
  }
}

bool holds_all_of(ElementType wide, ElementType narrow) {
  if (!is_computable(wide) || !is_computable(narrow) || (is_floating(narrow) && !is_floating(wide)))
    return false;
  const Range outer = range_of(wide);
  const Range inner = range_of(narrow);
  return outer.digits >= inner.digits && outer.exponent >= inner.exponent &&
         (outer.is_signed || !inner.is_signed);
}

ElementType element_of(const Value* value) { return value->type().element(); }

/// The root's Cast of a value that equals its input.
Value* cast_again(Match& match, Value* source) {
  return element_of(source) == element_of(match.root().output())
             ? source
             : match.add(match.root().shared_op(), {source});
}

std::string_view objection_to_skipping(const Node& first, const Node& second) {
  const ElementType source = element_of(first.input(0));
  const ElementType result = element_of(second.output());
  if (!holds_all_of(element_of(first.output()), source)) return "the first Cast may change a value";
  // An integer wraps where a float saturates, and each type has its own string form.
  if (is_floating(source) != is_floating(element_of(first.output())) && !is_floating(result) &&
      !holds_all_of(result, source))
    return "the second Cast treats integers and floats differently";
  return is_computable(result) ? "" : "the result is no plain number";
}

Proposal same_type(Match& match) {
  Value* x = match.root().input(0);
  if (element_of(x) != element_of(match.root().output())) return no_match();
  return is_narrow_float(element_of(x)) ? decline("it may saturate an infinity") : x;
}

Proposal read_past_cast(Match& match) {
  const Node* first = Match::producer<ops::Cast>(match.root().input(0));
  if (first == nullptr) return no_match();
  const std::string_view objection = objection_to_skipping(*first, match.root());
  return objection.empty() ? cast_again(match, first->input(0)) : decline("{}", objection);
}

/// The ops that only move data between a Cast and those before it.
class Movement {
 public:
  explicit Movement(Match& match) : match_(match) {}

  const std::vector<const Node*>& casts() const { return casts_; }

  /// Whether all of the value's elements come from Casts.
  bool trace(const Value* value) {
    constexpr size_t kMostNodes = 16;
    if (const Node* cast = Match::producer<ops::Cast>(value)) {
      casts_.push_back(cast);
      return true;
    }
    const Node* node = match_.absorb(value);
    if (node == nullptr || !node->op().traits().moves_data || node->outputs().size() > 1 ||
        ++nodes_ > kMostNodes)
      return false;
    for (size_t i = 0; i < node->inputs().size(); ++i) {
      if (node->op().signature().input(i).is_data && !trace(node->input(i))) return false;
    }
    return true;
  }

  Value* without_casts(const Value* value) {
    const Node& node = *value->producer();
    if (node.op().is<ops::Cast>()) return node.input(0);
    Values inputs(node.inputs().begin(), node.inputs().end());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (node.op().signature().input(i).is_data) inputs[i] = without_casts(inputs[i]);
    }
    return match_.add(node.shared_op(), std::move(inputs));
  }

 private:
  Match& match_;
  std::vector<const Node*> casts_;
  size_t nodes_ = 0;
};

Proposal across_movement(Match& match, bool widens_halves) {
  const Value* moved = match.root().input(0);
  Movement movement(match);
  if (Match::producer<ops::Cast>(moved) != nullptr || !movement.trace(moved)) return no_match();
  const ElementType source = element_of(movement.casts().front()->input(0));
  for (const Node* cast : movement.casts()) {
    if (element_of(cast->input(0)) != source) return decline("the Casts begin at different types");
    if (const auto objection = objection_to_skipping(*cast, match.root()); !objection.empty())
      return decline("{}", objection);
  }
  if (widens_halves && is_floating(source) && bit_width(source) == 16)
    return decline("Float16Widening would put the Casts back");
  return cast_again(match, movement.without_casts(moved));
}

}  // namespace

void eliminate_casts(PassRun& run) { apply_rules(run, {rule<ops::Cast>("same type", same_type)}); }

void shorten_cast_chains(PassRun& run) { apply_rules(run, {rule<ops::Cast>("lossless", read_past_cast)}); }

void propagate_casts(PassRun& run) {
  const bool widens_halves = run.options.passes.contains("Float16Widening");
  apply_rules(run, {rule<ops::Cast>("across movement",
                                    [&](Match& match) { return across_movement(match, widens_halves); })});
}

}  // namespace graphopt::passes
