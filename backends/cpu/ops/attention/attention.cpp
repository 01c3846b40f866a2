#include "ops/attention/attention.h"

#include <algorithm>

#include "cpu/microkernels/f32/attention.h"
#include "cpu/microkernels/f32/gemm.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/common/axes.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {
namespace {

using ops::Attention;
using ops::MatrixBatch;

template <class Element>
Strided<Element> matrix_of(Element* tensor, const MatrixBatch& batch, size_t index) {
  return {tensor + batch.offsets[index], batch.row_step, batch.column_step};
}

Strided<float> dense(float* data, size_t row_step) { return {data, static_cast<int64_t>(row_step), 1}; }

/// A mask, as matrices of queries by keys that may share their rows or their columns.
struct Mask {
  Mask(const Node& node, size_t index, const Shape& batch) : input(index) {
    Shape shape = node.input(index)->type().shape();
    shape.insert(shape.begin(), batch.size() + 2 - shape.size(), 1);
    rows = shape.rbegin()[1];
    columns = shape.back();
    count = ops::size_of(shape) / rows / columns;
    shape.rbegin()[1] = shape.back() = 1;
    number_of = ops::ElementMap(shape).matrices(batch)->offsets;
  }

  size_t input;
  size_t start = 0;  ///< Of its panels, in the scratch memory.
  size_t count;
  int64_t rows;
  int64_t columns;
  ir::Ints number_of;  ///< For each head.
};

/// A task is a group of panels of queries, in one head.
class AttentionKernel final : public target::OpaqueKernel {
 public:
  AttentionKernel(const Node& node, Workers workers)
      : addressing_(*Attention::addressing_of(node)),
        lanes_(processor().lanes),
        queries_(addressing_.result.rows),
        vectors_(divide_up(queries_, lanes_)),
        panels_(divide_up(vectors_, gemm::registers().panel_vectors)),
        widest_(divide_up(vectors_, panels_) * lanes_),
        heads_(addressing_.result.offsets.size()),
        workers_(workers) {
    const Attention& op = *node.op().as<Attention>();
    const auto& [queries, keys, values] = addressing_.operands;
    model_ = {.count = static_cast<size_t>(keys.columns),
              .depth = static_cast<size_t>(keys.rows),
              .width = static_cast<size_t>(values.columns),
              .scale = op.scale,
              .zero_masked_rows = op.zero_masked_rows};
    constexpr size_t kTasksPerThread = 4;
    const size_t threads = workers.threads();
    groups_ = threads == 1 ? 1 : std::min(panels_, divide_up(kTasksPerThread * threads, heads_));
    for (const size_t input : {Attention::kMask, Attention::kVisible}) {
      if (node.input(input) == nullptr) break;
      Mask& mask = masks_.emplace_back(node, input, addressing_.batch);
      mask.start = mask_floats_;
      mask_floats_ += mask.count * panels_of(mask) * panel_floats(model_.count);
    }

    info_.name = "vector:attention";
    thread_floats_ = panel_floats(model_.depth) + panel_floats(attention::kKeysPerBlock) +
                     panel_floats(model_.width) + compact_floats(model_.depth) + compact_floats(model_.width);
    info_.scratch_bytes =
        (mask_floats_ + Tasks::threads_for(heads_ * groups_, workers) * thread_floats_) * sizeof(float);
  }

  void run(const KernelCall& call) const override {
    auto* scratch = reinterpret_cast<float*>(call.scratch);
    for (const Mask& mask : masks_) pack(mask, call);
    Tasks(heads_ * groups_, workers_).run([&](size_t task, size_t thread) {
      run_group(call, task / groups_, {panels_, groups_, task % groups_},
                scratch + mask_floats_ + thread * thread_floats_);
    });
  }

 private:
  size_t panel_floats(size_t rows) const {
    return round_up((rows + attention::kSpareRows) * widest_, kLineFloats);
  }

  /// An odd number of cache lines, so that a column is spread over all sets of the cache.
  static size_t pitch_of(size_t columns) { return (divide_up(columns, kLineFloats) | 1U) * kLineFloats; }

  /// Keys and values that several panels read are first copied to a compact buffer, which stays in cache.
  size_t compact_floats(size_t columns) const {
    return panels_ > groups_ ? model_.count * pitch_of(columns) : 0;
  }

  Strided<const float> compact(Strided<const float> matrix, size_t columns, float* room) const {
    if (compact_floats(columns) == 0) return matrix;
    const Strided<float> copy = dense(room, pitch_of(columns));
    copy_matrix(matrix, copy, model_.count, columns);
    return {copy.data, copy.row_step, 1};
  }

  Share queries_of(size_t panel) const {
    const Share vectors(vectors_, panels_, panel);
    return {vectors.begin * lanes_, std::min(vectors.end * lanes_, queries_)};
  }

  // A mask that is the same for all queries needs one panel for each width, and there are two at most.
  size_t panels_of(const Mask& mask) const { return mask.rows > 1 ? panels_ : 2; }

  /// Packs a mask into panels, once for all heads.
  void pack(const Mask& mask, const KernelCall& call) const {
    const bool varies = mask.rows > 1;
    const size_t panels = panels_of(mask);
    float* packed = reinterpret_cast<float*>(call.scratch) + mask.start;
    workers_.split(
        mask.count * panels, divide_up(kElementsPerThread, model_.count * widest_),
        [&](size_t task, size_t end) {
          for (; task < end; ++task) {
            const size_t panel = task % panels;
            const Share queries = varies ? queries_of(panel) : Share(0, widest_ - panel * lanes_);
            const Strided<const float> matrix{
                call.input<float>(mask.input) + task / panels * mask.rows * mask.columns,
                varies ? mask.columns : 0, mask.columns > 1 ? 1 : 0};
            copy_matrix(matrix.from_row(queries.begin).transposed(),
                        dense(packed + task * panel_floats(model_.count), round_up(queries.size(), lanes_)),
                        model_.count, queries.size());
          }
        });
  }

  void run_group(const KernelCall& call, size_t head, Share panels, float* scratch) const {
    const auto take = [&](size_t floats) { return std::exchange(scratch, scratch + floats); };
    const auto operand = [&](size_t i) {
      return matrix_of(call.input<float>(i), addressing_.operands[i], head);
    };
    attention::Task task = model_;
    float* queries = take(panel_floats(task.depth));
    task.queries = queries;
    task.scores = take(panel_floats(attention::kKeysPerBlock));
    task.result = take(panel_floats(task.width));
    task.keys = compact(operand(1).transposed(), task.depth, take(compact_floats(task.depth)));
    task.values = compact(operand(2), task.width, take(compact_floats(task.width)));

    for (size_t panel = panels.begin; panel < panels.end; ++panel) {
      const Share rows = queries_of(panel);
      const size_t width = round_up(rows.size(), lanes_);
      task.vectors = width / lanes_;
      for (const Mask& mask : masks_) {
        const size_t own = mask.rows > 1 ? panel : (widest_ - width) / lanes_;
        (mask.input == Attention::kMask ? task.mask : task.visible) =
            reinterpret_cast<const float*>(call.scratch) + mask.start +
            (mask.number_of[head] * panels_of(mask) + own) * panel_floats(task.count);
      }
      copy_matrix(operand(0).from_row(rows.begin).transposed(), dense(queries, width), task.depth,
                  rows.size());
      attention::attend(task);
      copy_matrix({task.result, 1, static_cast<int64_t>(width)},
                  matrix_of(call.output<float>(), addressing_.result, head).from_row(rows.begin), rows.size(),
                  task.width);
    }
  }

  Attention::Addressing addressing_;
  attention::Task model_{};  // What all tasks share.
  std::vector<Mask> masks_;
  size_t mask_floats_ = 0;
  size_t lanes_;
  size_t queries_;
  size_t vectors_;
  size_t panels_;
  size_t widest_;
  size_t heads_;
  size_t groups_;
  size_t thread_floats_;
  Workers workers_;
};

std::optional<LayoutOffer> offer_attention(const Node& node, Layout region,
                                           const KernelContext& /*context*/) {
  const bool fits = node.op().is<Attention>() && region == Layout::Plain &&
                    node.output()->type().element() == ElementType::Float32 && Attention::addressing_of(node);
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kAttention{.offer = offer_attention, .make = construct<AttentionKernel>};

}  // namespace graphopt::cpu
