#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "ops/definition.h"

namespace graphopt::ops {

/// Where one axis of a result reads from: position i takes the input's position `positions[i]` on `axis`.
struct SourceAxis {
  /// For an axis that the input lacks; its positions are all 0.
  static constexpr size_t kNew = SIZE_MAX;
  /// For a position that takes the fill value.
  static constexpr int64_t kFill = -1;

  size_t axis;
  Ints positions;
};

/// One entry for each axis of the result, or for several neighbours that are read as one.
using IndexMap = std::vector<SourceAxis>;

/// The map that copies a tensor of this shape.
IndexMap identity_map(const Shape& shape);
IndexMap broadcast_map(const Shape& from, const Shape& to);

/// Fills `to` as the map says. Without `fill`, kFill gives zero.
void copy_mapped(const Tensor& from, const IndexMap& map, Tensor& to, const Tensor& fill = {});

/// The slices of `tensor` at these positions of an axis, which are in range.
Tensor picked(const Tensor& tensor, size_t axis, Ints positions);

/// `tensor` broadcast to `shape`.
Tensor expanded(const Tensor& tensor, const Shape& shape);

/// An op whose results pick elements of its first input, each axis by itself. Its index map is all that a
/// kernel needs, so one kernel serves all such ops.
class DataMovementOp : public ir::Op {
 public:
  /// `parameters` are the op's inputs, of which the first is not read. Returns nothing if, with these
  /// attributes, the op does arithmetic.
  virtual std::optional<IndexMap> index_map(const Shape& input, Inputs parameters, size_t output,
                                            const Shape& result) const = 0;

  /// What a position marked kFill receives; with an empty handle, zero.
  virtual Tensor fill_value(Inputs /*parameters*/) const { return {}; }

  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
