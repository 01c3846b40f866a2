#pragma once

#include <vector>

#include "ops/definition.h"

namespace graphopt::ops {

inline constexpr ir::Traits kStatesTypes{.states_types = true};

struct SequenceConstruct : Definition<SequenceConstruct, ir::ValueOp> {
  static constexpr std::string_view kName = "SequenceConstruct";
  static Signature describe() { return {.inputs = {kData}, .variadic = true, .traits = kStatesTypes}; }
  void infer(Inference& inference) const override;
  ir::RunValues run(std::span<const ir::RunValue> inputs, ir::BodyRunner& bodies) const override;
};

/// Joins one or more tensors of one shape along a new axis.
Tensor stacked(std::span<const Tensor> tensors, int64_t axis);

/// The positions from `first` on along an axis, as many as fill `shape`.
Tensor stretch_of(const Tensor& tensor, size_t axis, int64_t first, Shape shape);

/// A tensor's slice at `position`, without that axis.
Tensor slice_at(const Tensor& tensor, size_t axis, int64_t position);

/// The sizes into which SplitToSequence cuts a length. `split` is its optional second input.
Ints sequence_parts(int64_t length, const Tensor& split);

}  // namespace graphopt::ops
