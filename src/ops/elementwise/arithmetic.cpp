#include "ops/elementwise/arithmetic.h"

#include "ir/assumptions.h"
#include "ops/registry.h"

namespace graphopt::ops {

void combine_contents(Inference& inference,
                      absl::FunctionRef<std::optional<Dim>(const Dim&, const Dim&)> combine) {
  const auto& a = inference.inputs()[0]->contents;
  const auto& b = inference.inputs()[1]->contents;
  if (!a || !b || a->empty() || b->empty() || inference.rank(0) > 1 || inference.rank(1) > 1) return;

  // Large numbers are data and may wrap around, which a size must not.
  const auto is_large = [](const Dim& dim) {
    return dim.is_static() && (dim.value() > INT32_MAX || dim.value() < INT32_MIN);
  };
  if (std::ranges::any_of(*a, is_large) || std::ranges::any_of(*b, is_large)) return;

  Dims result;
  for (size_t i = 0; i < std::max(a->size(), b->size()); ++i) {
    const auto element = combine((*a)[i % a->size()], (*b)[i % b->size()]);
    // An unknown stands for a size; one that replaced an unwieldy expression might be negative.
    if (!element || element->mentions_unknown()) return;
    result.push_back(*element);
  }
  inference.set_contents(std::move(result));
}

void Div::infer(Inference& inference) const {
  infer_broadcast(inference);
  combine_contents(inference, [](const Dim& a, const Dim& b) -> std::optional<Dim> {
    if (!b.is_static() || b.value() <= 0) return std::nullopt;
    return ir::assume_at_least(a, 0) ? a.floor_divide(b.value()) : a.exact_divide(b);
  });
}

void add_arithmetic_ops(Registry& registry) { registry.add<Add, Sub, Mul, Div, Min, Max>(); }

}  // namespace graphopt::ops
