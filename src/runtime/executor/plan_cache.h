#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include <absl/functional/function_ref.h>
#include "compile/plan_compiler.h"
#include "compile/shape_key.h"

namespace graphopt::runtime {

/// A run holds its plan, which may be evicted meanwhile.
using PlanPtr = std::shared_ptr<const compiler::CompiledPlan>;

/// Keeps the most recently used plans. Compiling one never holds up the runs of another.
class PlanCache {
 public:
  explicit PlanCache(size_t capacity) : capacity_(capacity) {}

  /// Of several threads that ask for the same new shapes, one compiles and the others wait for it.
  PlanPtr get(compiler::ShapeKey shapes, absl::FunctionRef<compiler::CompiledPlan()> compile);

  /// Notes that the caller has asked for this plan ahead of a run, if it is here.
  void mark_prepared(const compiler::CompiledPlan& plan);

  /// Spares the plans that were prepared.
  void evict_if(absl::FunctionRef<bool(const compiler::CompiledPlan&)> is_unwanted);

  /// The most recently used first.
  std::vector<PlanPtr> plans() const;
  size_t size() const;

 private:
  struct Entry {
    std::vector<Shape> shapes;
    std::mutex compiling;
    PlanPtr plan;  // Written under both locks.
    bool is_prepared = false;
  };

  /// Under the lock.
  const std::shared_ptr<Entry>& find_or_add(compiler::ShapeKey shapes);

  size_t capacity_;
  mutable std::mutex mutex_;
  std::list<std::shared_ptr<Entry>> entries_;  // The most recently used first.
};

}  // namespace graphopt::runtime
