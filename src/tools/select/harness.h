#pragma once

#include <cstddef>
#include <functional>
#include <set>
#include <string>
#include <vector>

namespace graphopt::tools {

using Passes = std::vector<std::string>;

/// One way to compile the model.
struct Config {
  std::set<std::string> passes;
  bool is_tuned = false;

  Config with(const Passes& more) const {
    Config larger = *this;
    larger.passes.insert(more.begin(), more.end());
    return larger;
  }
};

/// What is known of a config without timing it.
struct Analysis {
  std::string plan;              ///< Equal for configs that run the same steps on the same memory.
  std::set<std::string> active;  ///< The passes that rewrote something.
  std::string fault;             ///< Empty if the outputs are right.
};

/// In milliseconds.
struct Measurement {
  double compile = 0;
  double inference = 0;
};

/// The search's only access to the model and to the clock, so that a test can script both.
class Harness {
 public:
  virtual ~Harness() = default;

  virtual Analysis analyze(const Config& config) = 0;

  /// Loads the model afresh and, if `runs`, runs it on the round's frame.
  virtual Measurement measure(const Config& config, size_t round, bool runs) = 0;

  /// Makes the choices that a tuned config takes, and returns whether there are any. `between` is called
  /// before each piece of work, and may throw.
  virtual bool tune(const Config& config, const std::function<void()>& between) = 0;

  /// The time since it was created.
  virtual double seconds() const = 0;
};

}  // namespace graphopt::tools
