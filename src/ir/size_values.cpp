#include "ir/size_values.h"

namespace graphopt::ir {

std::optional<int64_t> SizeValues::of(const Dim& dim) const {
  return dim.evaluate([&](std::string_view variable) {
    const auto found = values_.find(variable);
    return found != values_.end() ? found->second : std::nullopt;
  });
}

bool SizeValues::match(const Dim& dim, int64_t value) {
  if (dim.is_static()) return dim.value() == value;
  if (dim.variable().empty()) {
    if (const std::optional<int64_t> known = of(dim)) return known == value;
    const Dim negated = dim * -1;
    return negated.variable().empty() || match(negated, -value);
  }
  std::optional<int64_t>& known = values_[dim.variable()];
  if (!known) known = value;
  return known == value;
}

// The entries stay, as the next run has the same variables.
void SizeValues::clear() {
  for (auto& [variable, value] : values_) value.reset();
}

}  // namespace graphopt::ir
