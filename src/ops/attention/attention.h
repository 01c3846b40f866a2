#pragma once

#include <algorithm>
#include <array>

#include "ops/attention/strided_matrices.h"
#include "ops/common/composite.h"
#include "ops/common/element_map.h"

namespace graphopt::ops {

/// softmax(queries * keys * scale + mask) * values, on batches of matrices that broadcast as MatMul's do.
/// Each key is a column, and the mask is optional. A second mask may follow it: where that is zero, the first
/// is not added to the score but takes its place, so that not even a NaN gets through.
///
/// Two more operands broadcast as masks do, with one number for a matrix. The first query's position among
/// the keys is 0 without the first. The second is the score of a sink, a further key whose value is zero.
struct Attention : CompositeOp<Attention> {
  static constexpr std::string_view kName = "Attention";
  static constexpr size_t kMask = 3;
  static constexpr size_t kVisible = 4;
  static constexpr size_t kStarts = 5;
  static constexpr size_t kSinks = 6;
  float scale = 1;
  /// If not 0, a scaled score s becomes softcap * tanh(s / softcap).
  float softcap = 0;
  /// Whether a query sees no later key. Keys and values after the last query are then never read.
  bool causal = false;
  /// If not 0, a causal query sees only so many keys, its own included.
  int64_t window = 0;
  /// Whether a query whose weights are NaN, as when it may see no key, gives zeros.
  bool zero_masked_rows = false;

  /// Where the matrices lie within tensors of any shape, so that no head needs to be copied out or back.
  struct Addressing {
    Shape batch;  ///< The axes before the matrices'.
    std::array<MatrixBatch, 3> operands;
    MatrixBatch result;
    Shape result_shape;
  };
  bool is_in_place() const { return !matrices_[0].empty(); }
  void set_addressing(const Addressing& addressing);

  /// The same for free sizes: each operand may be a view of its input, and the output a view of the result.
  bool has_operand_views() const {
    return std::ranges::any_of(operand_views_, [](const Ints& view) { return !view.empty(); });
  }
  bool has_result_view() const { return !result_view_.empty(); }
  void set_operand_view(size_t operand, const StridedView& view) {
    operand_views_[operand] = view.flattened();
  }
  void set_result_view(const StridedView& view) { result_view_ = view.flattened(); }

  /// The addressing in one run, in whichever way the op states it. It may borrow from the op.
  struct Geometry {
    SmallVector<int64_t, 4> batch;
    std::array<StridedMatrices, 3> operands;
    StridedMatrices result;
  };

  /// The inputs need static types. Returns nothing where addressing_of() does.
  std::optional<Geometry> geometry(ir::Facts inputs) const;

  /// False if no values of the inputs' free sizes give it one.
  bool may_have_geometry(ir::Facts inputs) const;

  /// The node needs static types. Returns nothing if it is empty, has a vector for an operand, or has
  /// a mask that adds queries or keys.
  static std::optional<Addressing> addressing_of(const ir::Node& node);

  Fields fields();
  static Signature describe() {
    return {.inputs = {kReals, kReals, kReals, kReals.optional(), kReals.optional(), kIndices.optional(),
                       kReals.optional()}};
  }
  void infer(Inference& inference) const override;
  ir::Value* decompose(ir::Builder& build, const ir::Values& given) const override;

  /// For a backend that knows no positions: the same op with masks in their place. It must be causal.
  ir::Value* with_dense_masks(ir::Builder& build, ir::Values inputs) const;

 private:
  StridedView operand_view(size_t operand, const Dims& input) const;
  std::array<Dims, 3> operand_dims(ir::Facts inputs) const;

  Shape batch_;
  std::array<Ints, 4> matrices_;
  Shape result_shape_;
  std::array<Ints, 3> operand_views_;
  Ints result_view_;
};

}  // namespace graphopt::ops
