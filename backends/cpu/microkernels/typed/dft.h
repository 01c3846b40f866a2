#pragma once

#include <graphopt/tensor.h>

#include <cstddef>
#include <memory>

// Fourier transforms of any length, in float32 or float64. Signals never mix, so a NaN spoils only its own.

namespace graphopt::cpu::dft {

struct Problem {
  ElementType type;
  size_t length;
  bool is_inverse;
  bool has_real_input;

  /// Whether each lane of a vector is a signal. Otherwise all lanes work on one, which suits long signals.
  bool is_batched;

  friend bool operator==(const Problem&, const Problem&) = default;
};

/// Where some evenly spaced signals lie, in real numbers.
struct Layout {
  size_t signal_step;
  size_t sample_step;
  size_t samples;
  size_t parts;  ///< 1 for real numbers, or 2.
};

struct Signals {
  size_t count;
  const std::byte* input;
  Layout from;  ///< Zeros follow its samples, which are no more than the length.
  std::byte* output;
  Layout to;

  /// Whether the input is the first half of a real signal's spectrum.
  bool is_mirrored;
  const std::byte* window;  ///< A factor for each sample, or null.
};

class Plan {
 public:
  virtual ~Plan() = default;

  virtual size_t scratch_bytes() const = 0;
  virtual void transform(const Signals& signals, std::byte* scratch) const = 0;
};

std::unique_ptr<const Plan> make_plan(const Problem& problem);

}  // namespace graphopt::cpu::dft
