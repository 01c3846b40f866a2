#pragma once

#include <graphopt/state.h>

#include <list>
#include <memory>
#include <mutex>

#include "compile/growing_caches.h"
#include "runtime/program.h"

namespace graphopt::runtime {

/// What all states with the same links share: how their tensors are stored, and the program that takes them
/// so.
class StateLayout {
 public:
  struct Slot {
    size_t input;
    size_t output;
    std::optional<size_t> growth_axis;
    bool is_in_place = false;  ///< It is then stored with that axis first.

    compiler::GrowingCache cache() const { return {input, output, growth_axis.value_or(0)}; }
  };

  /// It borrows `usual`.
  StateLayout(const Program& usual, std::vector<Slot> slots);

  const Program& usual() const { return usual_; }
  const Program& program() const { return in_place_ ? *in_place_ : usual_; }
  const std::vector<Slot>& slots() const { return slots_; }

  /// As the model declares it.
  const TensorInfo& input_of(const Slot& slot) const { return usual_.interface().inputs()[slot.input]; }

  /// In the model's order of axes, for a first run with these other inputs.
  Shape first_shape(const Slot& slot, const NamedTensors& inputs) const;

 private:
  const Program& usual_;
  std::vector<Slot> slots_;
  std::unique_ptr<const Program> in_place_;
};

/// A session's layouts. Thread-safe.
class StateLayouts {
 public:
  /// Checks the links, or finds them by their names if there are none.
  const StateLayout& get(const Program& usual, const std::vector<StateLink>& links) const;

 private:
  mutable std::mutex mutex_;
  mutable std::list<StateLayout> layouts_;
};

}  // namespace graphopt::runtime
