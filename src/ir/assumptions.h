#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/dim.h"

namespace graphopt::ir {

/// While it lives, this thread's shape rules may take for granted what holds for the typical sizes, such as
/// that a Slice stays within its input. That keeps unknowns out of the plan for a class of sizes. Each
/// assumption is recorded as a guard, which every run must check.
class Assumptions {
 public:
  Assumptions();
  ~Assumptions();
  Assumptions(const Assumptions&) = delete;
  Assumptions& operator=(const Assumptions&) = delete;

  /// Each is over symbols alone, and must not be negative.
  std::vector<Dim> guards() const;

 private:
  friend bool assume_at_least(const Dim& dim, int64_t bound);

  std::map<std::string, Dim> guards_;
  Assumptions* outer_;
};

/// Whether that is provable, or can be assumed. Ask only where a true answer is then relied on.
bool assume_at_least(const Dim& dim, int64_t bound);
bool assume_within(const Dim& dim, const Dim& low, const Dim& high);

}  // namespace graphopt::ir
