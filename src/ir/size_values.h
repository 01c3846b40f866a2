#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "ir/dim.h"

namespace graphopt::ir {

/// The values that symbols and unknowns have in one run. It borrows their keys from the Dims that it is
/// given.
class SizeValues {
 public:
  /// Nothing if it depends on a variable that has no value.
  std::optional<int64_t> of(const Dim& dim) const;

  /// Notes that `dim` is `value`, which defines a variable that has no value yet. Returns false if `dim` is
  /// known to be something else.
  bool match(const Dim& dim, int64_t value);

  void clear();

 private:
  std::unordered_map<std::string_view, std::optional<int64_t>> values_;
};

}  // namespace graphopt::ir
