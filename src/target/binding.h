#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "target/bound_sizes.h"
#include "target/plan.h"

namespace graphopt::target {

/// A plan with the sizes of one run: each value's extents, each kernel's tasks, and each buffer's place. It
/// is reused from run to run, and allocates nothing while the sizes stay the same. It borrows the plan.
class Binding {
 public:
  /// Within a buffer that has no parent.
  struct Place {
    size_t root;
    size_t offset;
    size_t stride;  ///< From one iteration of the plan's loop to the next.
  };

  explicit Binding(const Plan& plan);

  /// Returns false if the plan cannot serve these inputs. Nothing else may then be asked of it.
  [[nodiscard]] bool bind(const RunInputs& inputs);

  /// Changes whenever the sizes do.
  size_t version() const { return version_; }

  const Plan& plan() const { return plan_; }

  /// The reference stays valid, and follows the sizes from run to run.
  const ir::Fact& fact(const ir::Value& value) const { return sizes_.fact(value); }
  Operands operands(size_t step) const;

  BoundKernel& kernel(size_t step) { return kernels_[step]; }
  const BoundKernel& kernel(size_t step) const { return kernels_[step]; }

  /// How often a run comes to the step.
  size_t calls(size_t step) const { return plan_.loop && plan_.loop->steps.contains(step) ? iterations_ : 1; }

  /// The time of a group's steps on one thread, if at these sizes they gain by running side by side.
  std::optional<double> group_microseconds(size_t group) const { return group_times_[group]; }

  Place place(size_t buffer) const { return places_[buffer]; }

  /// Of scratch memory, or of a value that a step computes.
  size_t bytes(size_t buffer) const { return bytes_[buffer]; }

  /// Of a root in the arena, or in the memory for derived values.
  size_t position(size_t buffer) const { return positions_[buffer]; }

  size_t arena_bytes() const { return arena_bytes_; }
  std::vector<ArenaBlock> arena_blocks() const;

  /// Whether derived values have memory of their own, which lasts from run to run. Large ones lie in the
  /// arena instead, so that no idle plan holds on to them, and each run computes them.
  bool keeps_derived() const { return keeps_derived_; }
  size_t derived_bytes() const { return derived_bytes_; }

  /// As describe(node), with the types of this run.
  std::string describe(size_t step) const;

 private:
  /// A step that other sizes may bind differently.
  struct FreeStep {
    size_t index;
    Operands operands;
    BoundSizes::Slots slots;
    bool reads_windows;
  };

  struct BoundWindow {
    const Window* window = nullptr;
    size_t version = 0;
  };

  struct Extent {
    size_t start;
    size_t end;
  };

  bool needs_binding(const Step& step) const;
  void set_strides(const Step& step, Operands& operands) const;
  bool bind_all_kernels();
  bool bind_changed_kernels();
  bool bind_kernel(size_t index, const Operands& operands);
  void schedule_steps();
  bool place_aliases();
  size_t bytes_of(const StackedBlock& block) const;
  std::optional<size_t> start_in_gap(const StackedBlock& block, size_t bytes) const;
  void stack_blocks();
  void place_derived();

  const Plan& plan_;
  BoundSizes sizes_;
  std::vector<FreeStep> free_steps_;
  std::vector<std::pair<size_t, size_t>> free_buffers_;  // With their slots.
  std::vector<size_t> aliases_;
  std::vector<size_t> derived_;

  // For each step.
  std::vector<BoundKernel> kernels_;
  std::vector<std::optional<double>> serial_times_;

  // For each buffer.
  std::vector<Place> places_;
  std::vector<size_t> positions_;
  std::vector<size_t> bytes_;
  std::vector<BoundWindow> windows_;

  std::vector<std::optional<double>> group_times_;
  std::vector<Extent> blocks_;
  size_t iterations_ = 0;
  size_t arena_bytes_ = 0;
  size_t derived_bytes_ = 0;
  bool keeps_derived_ = true;
  size_t version_ = 0;
  std::optional<bool> is_served_;  // The answer for the last inputs, unless that was an exception.
};

}  // namespace graphopt::target
