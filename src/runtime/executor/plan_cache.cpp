#include "runtime/executor/plan_cache.h"

#include <algorithm>

#include "platform/block_cache.h"
#include "platform/interruption.h"

namespace graphopt::runtime {

const std::shared_ptr<PlanCache::Entry>& PlanCache::find_or_add(compiler::ShapeKey shapes) {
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
  std::shared_ptr<Entry> entry;
  {
    const std::scoped_lock lock(mutex_);
    const std::shared_ptr<Entry>& found = find_or_add(shapes);
    if (found->plan) return found->plan;
    entry = found;
  }
  const std::scoped_lock compiling(entry->compiling);
  if (entry->plan) return entry->plan;

  // Nothing is evicted until the new plan exists, so that bad shapes cost no good plan.
  PlanPtr plan;
  try {
    const ScopedBlockCache uncached(nullptr);
    const ScopedInterruption uninterrupted({});
    plan = std::make_shared<const compiler::CompiledPlan>(compile());
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    entries_.remove(entry);
    throw;
  }
  decltype(entries_) evicted;  // Freed after the lock, which every run takes.
  const std::scoped_lock lock(mutex_);
  entry->plan = std::move(plan);
  while (entries_.size() > capacity_) evicted.splice(evicted.end(), entries_, std::prev(entries_.end()));
  return entry->plan;
}

void PlanCache::mark_prepared(const compiler::CompiledPlan& plan) {
  const std::scoped_lock lock(mutex_);
  for (const auto& entry : entries_) entry->is_prepared |= entry->plan.get() == &plan;
}

void PlanCache::evict_if(absl::FunctionRef<bool(const compiler::CompiledPlan&)> is_unwanted) {
  decltype(entries_) evicted;
  const std::scoped_lock lock(mutex_);
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto position = next++;
    const Entry& entry = **position;
    if (entry.plan && !entry.is_prepared && is_unwanted(*entry.plan))
      evicted.splice(evicted.end(), entries_, position);
  }
}

std::vector<PlanPtr> PlanCache::plans() const {
  std::vector<PlanPtr> plans;
  const std::scoped_lock lock(mutex_);
  for (const auto& entry : entries_) {
    if (entry->plan) plans.push_back(entry->plan);
  }
  return plans;
}

size_t PlanCache::size() const {
  const std::scoped_lock lock(mutex_);
  return entries_.size();
}

}  // namespace graphopt::runtime
