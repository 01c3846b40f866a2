#pragma once

#include <cstdint>
#include <string>

#include "compile/optimized_model.h"

namespace graphopt::artifact {

/// How many plans a session can compile from its model.
enum class Plans : uint8_t {
  One,   ///< It is compiled during the load, and then the weights' originals are released.
  Many,  ///< Other shapes or branches may prepack the weights in other layouts.
};

/// Where a session saves its compiled model: the cache, or the file that compile_model() writes.
class Store {
 public:
  virtual ~Store() = default;

  /// Called once, after the load has prepacked its weights and before it releases their originals.
  virtual void save(const compiler::PreparedModel& model, Plans plans) = 0;

  /// Saves the weights that were prepacked since. It may wait for the disk, so a run never calls it.
  virtual void flush() {}

  /// The value of Inspection::cache.
  virtual std::string state() const = 0;

  /// Empty unless a write has failed.
  virtual std::string warning() const { return {}; }
};

}  // namespace graphopt::artifact
