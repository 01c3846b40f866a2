#pragma once

#include <cstddef>

namespace graphopt {

/// Decides how much memory to keep from one run to the next.
///
/// What a run did not need goes back at once. If it is then needed again, it is kept until a whole period of
/// runs has done without it. So one huge input leaves nothing behind, and a stream of mixed sizes faults each
/// page in at most twice in a period.
class Retention {
 public:
  static constexpr size_t kPeriod = 256;

  /// Takes the most that the latest run has needed, and returns how much to keep, which is no less.
  size_t keep_after(size_t needed);

 private:
  size_t kept_ = 0;
  size_t recurring_ = 0;  // The most that was given back and needed again.

  // In this period.
  size_t given_back_ = 0;
  size_t peak_ = 0;
  size_t runs_ = 0;
};

}  // namespace graphopt
