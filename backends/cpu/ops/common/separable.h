#pragma once

#include <memory>
#include <vector>

#include "cpu/microkernels/f32/axis_filters.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/registry.h"

// Ops that filter one axis after another, in any layout. One driver takes a tile through all the filters, in
// a thread's scratch memory. A tile is a band of the outermost filtered axis, in some of the planes before
// it.

namespace graphopt::cpu {

class AxisFilter {
 public:
  virtual ~AxisFilter() = default;

  /// A range of input positions that holds all which these output positions read. It is never empty.
  virtual Share reads(Share positions) const = 0;
  /// A bound on the size of that range, for so many positions.
  virtual size_t most_reads(size_t positions) const = 0;

  /// For each position, as an estimate.
  virtual double taps() const = 0;
  /// Whether it fills vectors though each position has only so few elements. If not, rows are transposed.
  virtual bool fills_vectors(size_t /*inner*/) const { return false; }

  /// For taps that it computes anew in each call.
  virtual size_t scratch_bytes() const { return 0; }
  virtual void apply(const filters::Lines& lines, std::byte* scratch) const = 0;
};

/// One op for one set of extents. Its axes and shapes are physical.
class SeparableOp {
 public:
  /// Results that are adjacent in the output: the same band of some planes.
  struct Results {
    std::byte* data;
    size_t offset;  ///< In the output.
    size_t count;
    size_t band_axis;
    Share band;
    std::byte* scratch;
  };

  struct FilteredAxis {
    size_t index;
    std::shared_ptr<const AxisFilter> filter;
  };

  /// A wide op computes in double, and applies its filters in the order in which they were added.
  SeparableOp(const Operands& operands, bool is_wide);
  virtual ~SeparableOp() = default;

  /// Called once in each run, before the tasks.
  virtual void begin(const KernelCall& /*call*/) {}

  /// Reads elements of the first input. Only called if converts().
  virtual void load(const KernelCall& call, size_t offset, size_t count, double* to) const;
  /// Writes results that the filters have made. Unless it converts(), they already lie in the output.
  virtual void store(const KernelCall& call, const Results& results) const;

  /// For store(), given the results in a band of one plane.
  virtual size_t scratch_bytes(size_t /*band_results*/) const { return 0; }

  bool is_wide() const { return is_wide_; }
  bool converts() const { return is_wide_ && element_ != ElementType::Float64; }
  const Shape& input() const { return input_; }
  const Shape& output() const { return output_; }
  const std::vector<FilteredAxis>& axes() const { return axes_; }

 protected:
  void add(size_t axis, std::shared_ptr<const AxisFilter> filter) {
    axes_.push_back({axis, std::move(filter)});
  }

 private:
  ElementType element_;
  bool is_wide_;
  Shape input_;
  Shape output_;
  std::vector<FilteredAxis> axes_;
};

Phase separable_phase(std::unique_ptr<SeparableOp> op, int threads);

}  // namespace graphopt::cpu
