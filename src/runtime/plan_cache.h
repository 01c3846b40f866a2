#pragma once

#include <graphopt/report.h>
#include <graphopt/tensor.h>

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <absl/functional/function_ref.h>
#include "compile/shape_key.h"
#include "runtime/executor.h"

namespace graphopt::runtime {

/// A model compiled for one set of input shapes, with the record of how it came about.
struct Specialization {
  Specialization(Plan plan, const target::Backend& backend, std::vector<PassReport> reports,
                 TuningReport timed)
      : executor(std::move(plan), backend), passes(std::move(reports)), tuning(std::move(timed)) {}

  Executor executor;
  std::vector<PassReport> passes;
  TuningReport tuning;
  double milliseconds = 0;
};

using SpecializationPtr = std::shared_ptr<const Specialization>;

/// Keeps the most recently used specializations. Compiling one never holds up the runs of another.
class PlanCache {
 public:
  explicit PlanCache(size_t capacity) : capacity_(capacity) {}

  /// Of several threads that ask for the same new shapes, one compiles and the others wait for it.
  SpecializationPtr get(compiler::ShapeKey shapes, absl::FunctionRef<SpecializationPtr()> compile);

  size_t size() const;

 private:
  struct Entry {
    std::vector<Shape> shapes;
    std::mutex compiling;
    SpecializationPtr specialization;
  };

  std::shared_ptr<Entry> find_or_add(compiler::ShapeKey shapes);

  size_t capacity_;
  mutable std::mutex mutex_;
  std::list<std::shared_ptr<Entry>> entries_;  // The most recently used first.
};

}  // namespace graphopt::runtime
