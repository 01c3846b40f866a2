#pragma once

#include <cstddef>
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
  };

  explicit Binding(const Plan& plan);

  /// Returns false if the plan cannot serve these inputs. Nothing else may then be asked of it.
  [[nodiscard]] bool bind(const RunInputs& inputs);

  /// Changes whenever the sizes do.
  size_t version() const { return version_; }

  const Plan& plan() const { return plan_; }
  const ir::Fact& fact(const ir::Value& value) const { return sizes_.fact(value); }
  Operands operands(size_t step) const;

  BoundKernel& kernel(size_t step) { return kernels_[step]; }
  const BoundKernel& kernel(size_t step) const { return kernels_[step]; }

  Place place(size_t buffer) const { return places_[buffer]; }

  /// Of a root in the arena, or in the memory for derived values.
  size_t position(size_t buffer) const { return positions_[buffer]; }

  size_t arena_bytes() const { return arena_bytes_; }
  size_t derived_bytes() const { return derived_bytes_; }
  std::vector<ArenaBlock> arena_blocks() const;

  /// As describe(node), with the types of this run.
  std::string describe(size_t step) const;

 private:
  bool bind_kernels(bool binds_all);
  bool bind_kernel(size_t index);
  bool place_aliases();
  size_t bytes_of(size_t buffer) const;
  size_t bytes_of(const StackedBlock& block) const;
  void place_roots();

  const Plan& plan_;
  BoundSizes sizes_;
  std::vector<BoundKernel> kernels_;  // For each step.
  std::vector<size_t> aliases_;       // The buffers that have a parent, each after it.

  // For each buffer.
  std::vector<Place> places_;
  std::vector<size_t> positions_;
  std::vector<size_t> scratch_bytes_;
  std::vector<const Window*> windows_;

  std::vector<size_t> block_ends_;
  size_t arena_bytes_ = 0;
  size_t derived_bytes_ = 0;
  size_t version_ = 0;
  std::optional<bool> is_served_;  // The answer for the last inputs, unless that was an exception.
};

}  // namespace graphopt::target
