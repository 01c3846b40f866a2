#include "ir/assumptions.h"

#include <utility>

namespace graphopt::ir {
namespace {

thread_local Assumptions* current_assumptions = nullptr;

bool may_assume_at_least(const Dim& dim, int64_t bound) {
  return dim.at_least(bound) ||
         (current_assumptions != nullptr && !dim.mentions_unknown() && dim.typical() >= bound);
}

}  // namespace

Assumptions::Assumptions() : outer_(std::exchange(current_assumptions, this)) {}

Assumptions::~Assumptions() { current_assumptions = outer_; }

std::vector<Dim> Assumptions::guards() const {
  std::vector<Dim> guards;
  guards.reserve(guards_.size());
  for (const auto& [key, guard] : guards_) guards.push_back(guard);
  return guards;
}

bool assume_at_least(const Dim& dim, int64_t bound) {
  if (dim.at_least(bound)) return true;
  if (!may_assume_at_least(dim, bound)) return false;
  const Dim guard = dim - bound;
  current_assumptions->guards_.try_emplace(guard.key(), guard);
  return true;
}

bool assume_within(const Dim& dim, const Dim& low, const Dim& high) {
  return may_assume_at_least(high - dim, 0) && assume_at_least(dim - low, 0) &&
         assume_at_least(high - dim, 0);
}

}  // namespace graphopt::ir
