#pragma once

#include <array>

#include "ops/common/element_map.h"
#include "ops/fused/composites.h"

namespace graphopt::ops {

/// softmax(queries * keys * scale + mask) * values, on stacks of matrices that broadcast as MatMul's do. The
/// keys are the columns of theirs, and the mask is optional. A second mask may follow it: where that is zero,
/// the first is not added to the score but takes its place, so that not even a NaN gets through.
struct Attention : Compound<Attention> {
  static constexpr std::string_view kName = "Attention";
  static constexpr size_t kMask = 3;
  static constexpr size_t kVisible = 4;
  float scale = 1;
  /// Whether a query whose weights are NaN, as when it may see no key, gives zeros.
  bool zero_masked_rows = false;

  /// Where the matrices lie within tensors of any shape, so that no head needs to be copied out or back.
  struct Placement {
    Shape stack;  ///< The axes before the matrices'.
    std::array<MatrixStack, 3> operands;
    MatrixStack result;
    Shape result_shape;
  };
  bool is_placed() const { return !places_[0].empty(); }
  void place(const Placement& placement);

  /// Of a node with static types, placed or not. Nothing if it is empty, has a vector for an operand, or has
  /// a mask that adds queries or keys.
  static std::optional<Placement> placement_of(const ir::Node& node);

  Fields fields();
  static Signature describe() {
    return {.inputs = {kReals, kReals, kReals, kReals.optional(), kReals.optional()}};
  }
  void infer(Inference& inference) const override;
  ir::Value* decompose(ir::Builder& build, const ir::Values& inputs) const override;

 private:
  Shape stack_;
  std::array<Ints, 4> places_;
  Shape result_shape_;
};

}  // namespace graphopt::ops
