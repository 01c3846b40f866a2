#pragma once

#include "ops/common/composite.h"

namespace graphopt::ops {

/// Writes new keys or values into a cache of [batch, heads, positions, size]. Inputs: the cache so far, the
/// new entries, the position at which each sequence takes them, and the fewest positions that the result must
/// have. What nothing fills is zero, and so is all that follows the new entries.
struct UpdateCache : CompositeOp<UpdateCache> {
  static constexpr std::string_view kName = "UpdateCache";
  enum Input : uint8_t { Past, Entries, Starts, Length };

  /// Whether the axes are [positions, batch, heads, size] instead, so that the cache grows at its end.
  bool positions_first = false;

  size_t position_axis() const { return positions_first ? 0 : 2; }
  size_t batch_axis() const { return positions_first ? 1 : 0; }

  Fields fields() { return {{"positions_first", positions_first}}; }
  static Signature describe() { return {.inputs = {kReals, kReals, kIndices, kSizes}}; }
  void infer(Inference& inference) const override;
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;
};

}  // namespace graphopt::ops
