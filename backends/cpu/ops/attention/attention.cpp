#include "ops/attention/attention.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "cpu/microkernels/f32/attention.h"
#include "cpu/microkernels/f32/gemm.h"
#include "cpu/ops/attention/decoding.h"
#include "cpu/ops/attention/operands.h"
#include "cpu/ops/common/loop_nest.h"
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

Strided<float> dense(float* data, size_t row_step) { return {data, static_cast<int64_t>(row_step), 1}; }

/// The queries of each head in panels, and those in groups. A task is one group.
struct QueryDivision {
  QueryDivision(size_t heads, size_t vectors, size_t threads)
      : panels(divide_up(vectors, gemm::registers().panel_vectors)) {
    constexpr size_t kTasksPerThread = 4;
    constexpr size_t kFewThreads = 2;
    groups = threads == 1 ? 1 : std::min(panels, divide_up(kTasksPerThread * threads, heads));
    if (threads <= kFewThreads || heads * groups >= 2 * kTasksPerThread * threads) return;

    // Narrower panels load more for each FMA, but may leave fewer threads idle in the last round.
    const auto duration = [&](size_t panel_count, size_t group_count) {
      constexpr double kLoadVectors = 0.3;
      return product_of(divide_up(heads * group_count, threads), divide_up(panel_count, group_count),
                        product_of(divide_up(vectors, panel_count)) + kLoadVectors);
    };
    constexpr double kLeastGain = 0.95;
    const size_t most = std::min(vectors, 2 * kTasksPerThread * threads);
    for (size_t count = panels; count <= most; ++count) {
      if (duration(count, count) < kLeastGain * duration(panels, groups)) panels = groups = count;
    }
  }

  size_t panels;
  size_t groups;
};

/// The work for one set of extents.
class AttentionTasks {
 public:
  AttentionTasks(const Attention& op, Attention::Geometry geometry, const Operands& operands, size_t threads)
      : geometry_(std::move(geometry)),
        parameters_(op, operands, geometry_),
        lanes_(processor().lanes),
        queries_(geometry_.result.rows),
        vectors_(divide_up(queries_, lanes_)),
        heads_(ops::size_of(geometry_.batch)) {
    const auto& [queries, keys, values] = geometry_.operands;
    model_ = {.count = static_cast<size_t>(keys.columns),
              .depth = static_cast<size_t>(keys.rows),
              .width = static_cast<size_t>(values.columns),
              .scale = op.scale,
              .softcap = op.softcap,
              .zero_masked_rows = op.zero_masked_rows,
              .is_causal = op.causal,
              .window = op.window};
    constexpr double kLongestTaskMicroseconds = 2000;
    const QueryDivision division(heads_, vectors_, threads);
    panels_ = division.panels;
    widest_ = divide_up(vectors_, panels_) * lanes_;
    compacts_ = panels_ > division.groups;
    groups_ = static_cast<size_t>(std::clamp(std::ceil(head_microseconds() / kLongestTaskMicroseconds),
                                             product_of(division.groups), product_of(panels_)));
    for (const size_t input : {Attention::kMask, Attention::kVisible}) {
      if (!operands.has(input)) continue;
      AttentionMask& mask = masks_.emplace_back(operands.input(input), input, geometry_.batch);
      mask.start = mask_floats_;
      mask_floats_ += mask.count * panels_of(mask) * panel_floats(model_.count);
    }
  }

  /// The masks are packed into panels first, once for all heads.
  static BoundKernel phases(const std::shared_ptr<const AttentionTasks>& tasks, int threads) {
    BoundKernel bound;
    bound.scratch_bytes = tasks->mask_floats_ * sizeof(float);
    for (const AttentionMask& mask : tasks->masks_) {
      const size_t panels = mask.count * tasks->panels_of(mask);
      const size_t bytes = panels * tasks->panel_floats(tasks->model_.count) * sizeof(float);
      bound.phases.push_back(split(panels, streaming_microseconds(2 * bytes), threads,
                                   [tasks, &mask](const KernelCall& call, size_t panel, size_t end) {
                                     for (; panel < end; ++panel) tasks->pack(mask, call, panel);
                                   }));
    }
    bound.phases.push_back(
        {.tasks = tasks->heads_ * tasks->groups_,
         .microseconds = product_of(tasks->heads_, tasks->head_microseconds()),
         .thread_scratch_bytes = tasks->thread_floats() * sizeof(float),
         .run = [tasks](const KernelCall& call, const Task& task) { tasks->run_group(call, task); }});
    return bound;
  }

 private:
  double head_microseconds() const {
    constexpr size_t kFmaCyclesPerWeight = 20;
    // With few queries, the latency of the sums and the loads set the pace.
    const double cycles = product_of(std::max<size_t>(vectors_, 2), model_.count,
                                     model_.depth + model_.width + kFmaCyclesPerWeight);
    return cycles / processor().fma_cycles_per_microsecond +
           streaming_microseconds(2 * queries_ * (model_.depth + model_.width) * sizeof(float));
  }

  size_t thread_floats() const {
    return panel_floats(model_.depth) + panel_floats(attention::kKeysPerBlock) + panel_floats(model_.width) +
           compact_floats(model_.depth) + compact_floats(model_.width);
  }

  size_t panel_floats(size_t rows) const {
    return round_up((rows + attention::kSpareRows) * widest_, kLineFloats);
  }

  /// An odd number of cache lines, so that a column is spread over all sets of the cache.
  static size_t pitch_of(size_t columns) { return (divide_up(columns, kLineFloats) | 1U) * kLineFloats; }

  /// Keys and values that several panels read are first copied to a compact buffer, which stays in cache.
  size_t compact_floats(size_t columns) const { return compacts_ ? model_.count * pitch_of(columns) : 0; }

  Strided<const float> compact(Strided<const float> matrix, size_t columns, float* room, bool is_new) const {
    if (!compacts_) return matrix;
    const Strided<float> copy = dense(room, pitch_of(columns));
    if (is_new) copy_matrix(matrix, copy, model_.count, columns);
    return {copy.data, copy.row_step, 1};
  }

  Share queries_of(size_t panel) const {
    const Share vectors(vectors_, panels_, panel);
    return {vectors.begin * lanes_, std::min(vectors.end * lanes_, queries_)};
  }

  // A mask that is the same for all queries needs one panel for each width, and there are two at most.
  size_t panels_of(const AttentionMask& mask) const { return mask.rows > 1 ? panels_ : 2; }

  /// `number` counts the panels of all its matrices.
  void pack(const AttentionMask& mask, const KernelCall& call, size_t number) const {
    const bool varies = mask.rows > 1;
    const size_t panel = number % panels_of(mask);
    const Share queries = varies ? queries_of(panel) : Share(0, widest_ - panel * lanes_);
    const Strided<const float> matrix{
        call.input<float>(mask.input) + number / panels_of(mask) * mask.rows * mask.columns,
        varies ? mask.columns : 0, mask.columns > 1 ? 1 : 0};
    float* packed = reinterpret_cast<float*>(call.scratch) + mask.start + number * panel_floats(model_.count);
    copy_matrix(matrix.from_row(queries.begin).transposed(), dense(packed, round_up(queries.size(), lanes_)),
                model_.count, queries.size());
  }

  void run_group(const KernelCall& call, const Task& group) const {
    const size_t head = group.index / groups_;
    const Share panels(panels_, groups_, group.index % groups_);
    const bool is_new_head = group.starts_run_of(groups_);
    auto* scratch = group.scratch_as<float>();
    const auto take = [&](size_t floats) { return std::exchange(scratch, scratch + floats); };
    const auto operand = [&](size_t i) {
      return matrix_of(call.input<float>(i), geometry_.operands[i], head);
    };
    attention::Task task = model_;
    float* queries = take(panel_floats(task.depth));
    task.queries = queries;
    task.scores = take(panel_floats(attention::kKeysPerBlock));
    task.result = take(panel_floats(task.width));
    task.sink = parameters_.sink(call, head);
    const int64_t position = parameters_.position(call, head);
    const auto keys =
        compact(operand(1).transposed(), task.depth, take(compact_floats(task.depth)), is_new_head);
    const auto values = compact(operand(2), task.width, take(compact_floats(task.width)), is_new_head);

    for (size_t panel = panels.begin; panel < panels.end; ++panel) {
      const Share rows = queries_of(panel);
      const size_t width = round_up(rows.size(), lanes_);
      task.vectors = width / lanes_;
      const Share seen = parameters_.keys_seen(position + static_cast<int64_t>(rows.begin), rows.size());
      task.count = seen.size();
      task.keys = keys.from_row(seen.begin);
      task.values = values.from_row(seen.begin);
      task.position = position + static_cast<int64_t>(rows.begin - seen.begin);
      for (const AttentionMask& mask : masks_) {
        const size_t own = mask.rows > 1 ? panel : (widest_ - width) / lanes_;
        (mask.input == Attention::kMask ? task.mask : task.visible) =
            reinterpret_cast<const float*>(call.scratch) + mask.start +
            (mask.heads.offset(0, head) * panels_of(mask) + own) * panel_floats(model_.count) +
            seen.begin * width;
      }
      copy_matrix(operand(0).from_row(rows.begin).transposed(), dense(queries, width), task.depth,
                  rows.size());
      attention::attend(task);
      copy_matrix({task.result, 1, static_cast<int64_t>(width)},
                  matrix_of(call.output<float>(), geometry_.result, head).from_row(rows.begin), rows.size(),
                  task.width);
    }
  }

  Attention::Geometry geometry_;
  HeadParameters parameters_;
  attention::Task model_{};  // What all tasks share.
  SmallVector<AttentionMask, 2> masks_;
  size_t mask_floats_ = 0;
  size_t lanes_;
  size_t queries_;
  size_t vectors_;
  size_t heads_;
  size_t panels_;
  size_t widest_;
  size_t groups_;
  bool compacts_;
};

class AttentionKernel final : public target::Kernel {
 public:
  AttentionKernel(const Node& node, Workers workers)
      : op_(*node.op().as<Attention>()), threads_(workers.threads()) {
    info_.name = "vector:attention";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    auto geometry = op_.geometry(operands.input_facts());
    if (!geometry) return std::nullopt;
    if (suits_decoding(*geometry)) return bind_decoding(op_, *std::move(geometry), operands, threads_);
    return AttentionTasks::phases(
        std::make_shared<const AttentionTasks>(op_, *std::move(geometry), operands, threads_), threads_);
  }

 private:
  Attention op_;
  int threads_;
};

std::optional<LayoutOffer> offer_attention(const Node& node, Layout region,
                                           const KernelContext& /*context*/) {
  const auto* op = node.op().as<Attention>();
  if (op == nullptr || region != Layout::Plain || node.output()->type().element() != ElementType::Float32)
    return std::nullopt;
  const std::vector<const ir::Fact*> inputs = node.input_facts();
  const bool fits = node.is_static() ? op->geometry(inputs).has_value() : op->may_have_geometry(inputs);
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kAttention{
    .offer = offer_attention, .make = construct<AttentionKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
