#pragma once

#include <cstddef>
#include <functional>
#include <set>
#include <string>
#include <vector>

namespace graphopt::tools {

using Passes = std::vector<std::string>;

/// One way to compile the model.
struct Setting {
  std::set<std::string> passes;
  bool is_tuned = false;

  Setting with(const Passes& more) const {
    Setting larger = *this;
    larger.passes.insert(more.begin(), more.end());
    return larger;
  }
};

/// What can be told of a setting without a stopwatch.
struct Examination {
  std::string plan;              ///< Equal for settings that run the same steps on the same memory.
  std::set<std::string> active;  ///< The passes that rewrote something.
  std::string fault;             ///< Empty if the outputs are right.
};

/// In milliseconds.
struct Measurement {
  double compile = 0;
  double inference = 0;
};

/// All that a selection knows of the model and of time. A test may script it.
class Laboratory {
 public:
  virtual ~Laboratory() = default;

  virtual Examination examine(const Setting& setting) = 0;

  /// Loads the model afresh and, if `runs`, runs it on the round's frame.
  virtual Measurement measure(const Setting& setting, size_t round, bool runs) = 0;

  /// Makes the choices that a tuned setting takes, and returns whether there are any. `between` is called
  /// before each piece of work, and may throw.
  virtual bool tune(const Setting& setting, const std::function<void()>& between) = 0;

  /// Since it was set up.
  virtual double seconds() const = 0;
};

}  // namespace graphopt::tools
