#include "cpu/ops/attention/decoding.h"

#include <array>
#include <cfloat>
#include <memory>

#include "base/rounding.h"
#include "cpu/microkernels/f32/decoding_attention.h"
#include "cpu/ops/attention/operands.h"
#include "cpu/select/cost_model.h"
#include "platform/memory.h"

namespace graphopt::cpu {
namespace {

/// A task is one part of the keys, for a group of heads that share them. The parts follow from the number of
/// keys alone, so the threads do not change a result. A second phase merges them.
class DecodingTasks {
 public:
  DecodingTasks(const ops::Attention& op, ops::Attention::Geometry geometry, const Operands& operands)
      : geometry_(std::move(geometry)),
        parameters_(op, operands, geometry_),
        heads_(ops::size_of(geometry_.batch)),
        keys_(geometry_.operands[1].columns),
        parts_(divide_up(keys_, kKeysPerPart)),
        model_{.depth = static_cast<size_t>(geometry_.operands[1].rows),
               .width = static_cast<size_t>(geometry_.result.columns),
               .scale = op.scale,
               .softcap = op.softcap},
        pitch_(round_up(model_.width, kLineFloats) + kLineFloats),
        zeroes_masked_rows_(op.zero_masked_rows) {
    for (const size_t input : {ops::Attention::kMask, ops::Attention::kVisible}) {
      if (operands.has(input)) masks_.emplace_back(operands.input(input), input, geometry_.batch);
    }
    group_ = std::min(kLargestGroup, heads_);
    while (heads_ % group_ != 0 || !shares_keys()) --group_;
  }

  static BoundKernel phases(const std::shared_ptr<const DecodingTasks>& tasks, int threads) {
    const DecodingTasks& own = *tasks;
    const size_t groups = own.heads_ / own.group_;
    const double terms = product_of(own.keys_, own.model_.depth + own.model_.width);
    const Work work{.fma_cycles = product_of(2, own.heads_, terms) / product_of(processor().lanes),
                    .dram_bytes = product_of(groups, terms, sizeof(float))};
    BoundKernel bound =
        Phase{own.parts_ * groups, microseconds(work, 1, 1), own.group_ * own.model_.depth * sizeof(float),
              [tasks](const KernelCall& call, const Task& task) { tasks->attend(call, task); }};
    bound.scratch_bytes = own.heads_ * own.parts_ * own.pitch_ * sizeof(float);
    if (own.parts_ > 1) {
      bound.phases.push_back(split(own.heads_, streaming_microseconds(bound.scratch_bytes), threads,
                                   [tasks](const KernelCall& call, size_t head, size_t end) {
                                     for (; head < end; ++head) tasks->merge(call, head);
                                   }));
    }
    return bound;
  }

 private:
  static constexpr size_t kKeysPerPart = 256;
  static constexpr size_t kLargestGroup = 8;

  bool shares_keys() const {
    const auto& [queries, keys, values] = geometry_.operands;
    for (int64_t head = 0; head < static_cast<int64_t>(heads_); ++head) {
      const int64_t first = head - head % static_cast<int64_t>(group_);
      if (head != first && (keys.offset(head) != keys.offset(first) ||
                            values.offset(head) != values.offset(first) || !parameters_.agree(head, first)))
        return false;
    }
    return true;
  }

  /// A part's sums. Its peak and its total end the room.
  float* partial(const KernelCall& call, size_t head, size_t part) const {
    return reinterpret_cast<float*>(call.scratch) + (head * parts_ + part) * pitch_;
  }

  Strided<const float> operand(const KernelCall& call, size_t input, size_t head) const {
    return matrix_of(call.input<float>(input), geometry_.operands[input], head);
  }

  void attend(const KernelCall& call, const Task& task) const {
    const size_t part = task.index / (heads_ / group_);
    const size_t first = task.index % (heads_ / group_) * group_;
    const Share seen = parameters_.keys_seen(parameters_.position(call, first), 1);
    const Share own(keys_, parts_, part);
    attention::KeyRange range = model_;
    range.keys = operand(call, 1, first).transposed();
    range.values = operand(call, 2, first);
    range.begin = std::max(own.begin, seen.begin);
    range.end = std::min(own.end, seen.end);

    std::array<attention::LoneQuery, kLargestGroup> queries;
    for (size_t i = 0; i < group_; ++i) {
      const Strided<const float> query = operand(call, 0, first + i);
      float* dense = task.scratch_as<float>() + i * model_.depth;
      if (query.column_step != 1) copy_matrix(query, {dense, 0, 1}, 1, model_.depth);
      // Starting from a finite peak keeps -inf minus the peak from being NaN.
      queries[i] = {.elements = query.column_step == 1 ? query.data : dense,
                    .peak = -FLT_MAX,
                    .sums = partial(call, first + i, part)};
      std::fill_n(queries[i].sums, pitch_, 0.0F);
      for (const AttentionMask& mask : masks_) {
        (mask.input == ops::Attention::kMask ? queries[i].mask : queries[i].visible) = {
            call.input<float>(mask.input) + mask.heads.offset(0, first + i) * mask.columns,
            mask.columns > 1 ? 1U : 0U};
      }
    }
    attention::attend_alone(range, std::span(queries).first(group_));
    for (size_t i = 0; i < group_; ++i) {
      queries[i].sums[pitch_ - 2] = queries[i].peak;
      queries[i].sums[pitch_ - 1] = queries[i].total;
      if (parts_ == 1) merge(call, first + i);
    }
  }

  void merge(const KernelCall& call, size_t head) const {
    const float sink = parameters_.sink(call, head);
    float peak = sink;
    for (size_t part = 0; part < parts_; ++part) peak = std::max(partial(call, head, part)[pitch_ - 2], peak);
    float total = std::exp(sink - peak);
    float* sums = partial(call, head, 0);
    for (size_t part = 0; part < parts_; ++part) {
      const float* own = partial(call, head, part);
      const float share = std::exp(own[pitch_ - 2] - peak);
      total += share * own[pitch_ - 1];
      for (size_t i = 0; i < model_.width; ++i) sums[i] = (part > 0 ? sums[i] : 0) + share * own[i];
    }
    const Strided<float> result = matrix_of(call.output<float>(), geometry_.result, head);
    for (size_t i = 0; i < model_.width; ++i) {
      // There are no weights where all keys are hidden, or a score is NaN.
      result.data[static_cast<int64_t>(i) * result.column_step] =
          total > 0 ? sums[i] / total : without_weights(call, head, i);
    }
  }

  /// Weights of zero still give NaN of a value that is not finite.
  float without_weights(const KernelCall& call, size_t head, size_t column) const {
    const Strided<const float> values = operand(call, 2, head).transposed().from_row(column);
    const Share seen = parameters_.keys_seen(parameters_.position(call, head), 1);
    bool is_zero = zeroes_masked_rows_;
    for (size_t key = seen.begin; key < seen.end && is_zero; ++key)
      is_zero = std::isfinite(values.data[static_cast<int64_t>(key) * values.column_step]);
    return is_zero ? 0 : NAN;
  }

  ops::Attention::Geometry geometry_;
  HeadParameters parameters_;
  SmallVector<AttentionMask, 2> masks_;
  size_t heads_;
  size_t keys_;
  size_t parts_;
  size_t group_;
  attention::KeyRange model_;  // What all tasks share.
  size_t pitch_;
  bool zeroes_masked_rows_;
};

}  // namespace

bool suits_decoding(const ops::Attention::Geometry& geometry) {
  const auto has_dense_axis = [](const ops::StridedMatrices& matrices) {
    return matrices.row_step == 1 || matrices.column_step == 1;
  };
  return geometry.result.rows == 1 && has_dense_axis(geometry.operands[1]) &&
         has_dense_axis(geometry.operands[2]);
}

BoundKernel bind_decoding(const ops::Attention& op, ops::Attention::Geometry geometry,
                          const Operands& operands, int threads) {
  return DecodingTasks::phases(std::make_shared<const DecodingTasks>(op, std::move(geometry), operands),
                               threads);
}

}  // namespace graphopt::cpu
