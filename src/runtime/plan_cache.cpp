#include "runtime/plan_cache.h"

#include <algorithm>

namespace graphopt::runtime {

std::shared_ptr<PlanCache::Entry> PlanCache::find_or_add(compiler::ShapeKey shapes) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(entries_, [&](const std::shared_ptr<Entry>& entry) {
    return std::ranges::equal(entry->shapes, shapes,
                              [](const Shape& kept, const Shape* asked) { return kept == *asked; });
  });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
    return entries_.front();
  }
  auto entry = std::make_shared<Entry>();
  for (const Shape* shape : shapes) entry->shapes.push_back(*shape);
  return entries_.emplace_front(std::move(entry));
}

SpecializationPtr PlanCache::get(compiler::ShapeKey shapes, absl::FunctionRef<SpecializationPtr()> compile) {
  const std::shared_ptr<Entry> entry = find_or_add(shapes);
  const std::scoped_lock compiling(entry->compiling);
  if (entry->specialization) return entry->specialization;

  // Nothing is evicted until the new plan exists, so that bad shapes cost no good plan.
  try {
    entry->specialization = compile();
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    entries_.remove(entry);
    throw;
  }
  decltype(entries_) evicted;  // Freed after the lock, which every run takes.
  const std::scoped_lock lock(mutex_);
  while (entries_.size() > capacity_) evicted.splice(evicted.end(), entries_, std::prev(entries_.end()));
  return entry->specialization;
}

size_t PlanCache::size() const {
  const std::scoped_lock lock(mutex_);
  return entries_.size();
}

}  // namespace graphopt::runtime
