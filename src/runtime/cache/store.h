#pragma once

#include <string>

#include "compile/optimized_model.h"

namespace graphopt::runtime::cache {

enum class Plans : uint8_t {
  One,   ///< It is compiled during the load, after which the weights' originals are freed.
  Many,  ///< Other shapes or branches may want other packed forms.
};

/// Where a session keeps its model.
class Store {
 public:
  virtual ~Store() = default;

  /// Called once, when the load has packed its weights. The model outlives all later calls.
  virtual void save(const compiler::PreparedModel& model, Plans plans) = 0;

  /// Called with the graph of each later plan, perhaps during a run. It must not wait for a disk.
  virtual void add_forms_of(const ir::Graph& /*planned*/) {}

  /// Waits until all that was added is written.
  virtual void flush() {}

  /// As Inspection::cache.
  virtual std::string state() const = 0;

  /// Empty unless a write has failed.
  virtual std::string warning() const { return {}; }
};

}  // namespace graphopt::runtime::cache
