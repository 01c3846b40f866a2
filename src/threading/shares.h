#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

namespace graphopt {

/// The work-stealing policy. Each thread starts on its own contiguous share of the tasks, whose data it tends
/// to have in cache from the step before, and then takes what is left of others.
class Shares {
 public:
  /// With more threads, neighbours start on the same share.
  static constexpr size_t kMost = 64;

  Shares(size_t tasks, size_t threads) : tasks_(tasks), threads_(threads) {}

  size_t count() const { return std::min(threads_, kMost); }
  size_t begin(size_t share) const { return tasks_ * share / count(); }
  size_t end(size_t share) const { return begin(share + 1); }

  /// The share that a thread goes to at that turn, or nothing once it is done. Thread 0, the caller, visits
  /// all, as no worker is sure to come. A worker visits only those 1, 2, 4 and so on past its own.
  std::optional<size_t> visit(size_t thread, size_t turn) const {
    const size_t distance = thread == 0 ? turn : (size_t{1} << turn) / 2;
    if (distance >= count()) return std::nullopt;
    return (thread * count() / threads_ + distance) % count();
  }

 private:
  size_t tasks_;
  size_t threads_;
};

}  // namespace graphopt
