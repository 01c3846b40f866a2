#include "runtime/executor/plan_cache.h"

#include <algorithm>

#include "platform/interruption.h"

namespace graphopt::runtime {

std::shared_ptr<PlanCache::Entry> PlanCache::find_or_add(compiler::ShapeKey shapes) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(entries_, [&](const std::shared_ptr<Entry>& entry) {
    return compiler::matches(entry->shapes, shapes);
  });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
    return entries_.front();
  }
  auto entry = std::make_shared<Entry>();
  entry->shapes = compiler::copy_shapes(shapes);
  return entries_.emplace_front(std::move(entry));
}

PlanPtr PlanCache::get(compiler::ShapeKey shapes, absl::FunctionRef<compiler::CompiledPlan()> compile) {
  const std::shared_ptr<Entry> entry = find_or_add(shapes);
  const std::scoped_lock compiling(entry->compiling);
  if (entry->plan) return entry->plan;

  // Nothing is evicted until the new plan exists, so that bad shapes cost no good plan.
  try {
    const ScopedInterruption uninterrupted({});
    entry->plan = std::make_shared<const compiler::CompiledPlan>(compile());
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    entries_.remove(entry);
    throw;
  }
  decltype(entries_) evicted;  // Freed after the lock, which every run takes.
  const std::scoped_lock lock(mutex_);
  while (entries_.size() > capacity_) evicted.splice(evicted.end(), entries_, std::prev(entries_.end()));
  return entry->plan;
}

size_t PlanCache::size() const {
  const std::scoped_lock lock(mutex_);
  return entries_.size();
}

}  // namespace graphopt::runtime
