#pragma once

#include <cstddef>

#include <absl/functional/function_ref.h>

namespace graphopt::ir {

/// A second base for a ValueOp that can vouch for some of its results. A run hands those to its caller as
/// they are, and copies the others.
class GivesNewResults {
 public:
  using BodyResults = absl::FunctionRef<bool(size_t body, size_t output)>;

  /// Whether the output is a tensor that shares no memory with an input, a constant or another output.
  /// `is_new_in` tells that of the bodies' outputs.
  virtual bool is_new(size_t output, size_t input_count, BodyResults is_new_in) const = 0;

 protected:
  ~GivesNewResults() = default;
};

}  // namespace graphopt::ir
