#pragma once

#include <algorithm>
#include <cmath>

#include "cpu/microkernels/f32/matrix_copy.h"
#include "cpu/ops/common/loop_nest.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/registry.h"
#include "ops/attention/attention.h"
#include "ops/common/axes.h"

// How both forms of attention find a head's operands.

namespace graphopt::cpu {

template <class Element>
Strided<Element> matrix_of(Element* tensor, const ops::StridedMatrices& batch, size_t index) {
  return {tensor + batch.offset(static_cast<int64_t>(index)), batch.row_step, batch.column_step};
}

/// A mask, as matrices of queries by keys that may share their rows or their columns.
struct AttentionMask {
  AttentionMask(const ir::Type& type, size_t index, std::span<const int64_t> batch)
      : input(index),
        count(ops::size_of(leading_extents(type, 2))),
        rows(type.rank() > 1 ? type.dims().rbegin()[1].value() : 1),
        columns(type.rank() > 0 ? type.dims().back().value() : 1),
        heads(batch, {broadcasting_strides(leading_extents(type, 2), batch.size())}) {}

  size_t input;
  size_t start = 0;  ///< Of its panels, in the scratch memory.
  size_t count;
  int64_t rows;
  int64_t columns;
  LoopNest heads;  ///< Gives the number of each one's matrix.
};

/// The operands with one number for each head, and what follows from them.
class HeadParameters {
 public:
  HeadParameters(const ops::Attention& op, const Operands& operands, const ops::Attention::Geometry& geometry)
      : is_causal_(op.causal), window_(op.window), keys_(geometry.operands[1].columns) {
    using ops::Attention;
    if (operands.has(Attention::kSinks))
      sinks_.emplace(operands.input(Attention::kSinks), Attention::kSinks, geometry.batch);
    if (!operands.has(Attention::kStarts)) return;
    starts_.emplace(operands.input(Attention::kStarts), Attention::kStarts, geometry.batch);
    has_narrow_starts_ = operands.input(Attention::kStarts).element() == ElementType::Int32;
  }

  /// Whether two heads have their queries at the same positions.
  bool agree(size_t head, size_t other) const {
    return !starts_ || starts_->heads.offset(0, head) == starts_->heads.offset(0, other);
  }

  float sink(const KernelCall& call, size_t head) const {
    return sinks_ ? call.input<float>(sinks_->input)[sinks_->heads.offset(0, head)] : -INFINITY;
  }

  /// Of the head's first query.
  int64_t position(const KernelCall& call, size_t head) const {
    constexpr int64_t kFarthest = INT32_MAX / 2;
    if (!starts_) return 0;
    const size_t own = starts_->heads.offset(0, head);
    return std::clamp<int64_t>(has_narrow_starts_ ? call.input<int32_t>(starts_->input)[own]
                                                  : call.input<int64_t>(starts_->input)[own],
                               -kFarthest, kFarthest);
  }

  /// Those that any of so many queries sees, from a position on.
  Share keys_seen(int64_t position, size_t queries) const {
    if (!is_causal_) return Share(0, keys_);
    const int64_t end = std::clamp<int64_t>(position + static_cast<int64_t>(queries), 0, keys_);
    return Share(window_ > 0 && window_ <= position ? std::min(position + 1 - window_, end) : 0, end);
  }

 private:
  bool is_causal_;
  int64_t window_;
  int64_t keys_;
  std::optional<AttentionMask> starts_;
  std::optional<AttentionMask> sinks_;
  bool has_narrow_starts_ = false;
};

}  // namespace graphopt::cpu
