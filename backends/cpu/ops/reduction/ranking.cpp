#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "cpu/microkernels/reduction/rank.h"
#include "cpu/ops/reduction/row_tiles.h"
#include "cpu/select/layouts.h"
#include "ops/reduction/along_axis.h"
#include "ops/reduction/reductions.h"
#include "platform/memory.h"
#include "tensor/elements.h"

// TopK, and ArgMax, ArgMin and Hardmax, whose k is 1. Where rows are cut into segments, the leaders of all
// segments are ranked once more.

namespace graphopt::cpu {
namespace {

class RankingKernel final : public target::Kernel {
 public:
  RankingKernel(const Node& node, Workers workers) : threads_(workers.threads()) {
    info_.name = "vector:rank";
    const ir::Type& input = node.input(0)->type();
    element_bytes_ = bit_width(input.element()) / 8;
    int64_t axis = 0;
    if (const auto* top = node.op().as<ops::TopK>()) {
      axis = top->axis;
      result_ = Result::Values;
      ranking_ = {input.element(), top->largest, top->largest};
      if (node.outputs().size() > 1) positions_output_ = 1;
    } else if (const auto* hardmax = node.op().as<ops::Hardmax>()) {
      axis = hardmax->axis;
      result_ = Result::Marks;
      ranking_ = {input.element(), true, true};
    } else {
      const auto& arg = static_cast<const ops::ArgReduction&>(node.op());
      axis = arg.axis;
      ranking_ = {input.element(), arg.finds_greatest(), false, arg.select_last_index};
      positions_output_ = 0;
    }
    axis_ = ops::resolve_axis(axis, input.rank());
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    constexpr size_t kElementsPerLeader = 16;
    constexpr size_t kLongTask = 1 << 20;
    const ops::AxisSplit rows = split_around(logical_extents(operands.input(0)), axis_, axis_);
    const size_t k = result_ == Result::Values ? operands.output().dims()[axis_].value() : 1;
    if (rows.rows() == 0 || k == 0 || rows.length > INT32_MAX) return std::nullopt;
    const RowTiles tiles(rows, std::max(kElementsPerLeader * k, threads_ == 1 ? kLongTask : 1));

    BoundKernel bound;
    const auto reserve = [&](size_t bytes) {
      return std::exchange(bound.scratch_bytes, bound.scratch_bytes + round_up(bytes, kAlignment));
    };
    Job job{.length = tiles.length(), .k = k};
    if (!positions_output_) job.positions = reserve(tiles.rows() * k * sizeof(int64_t));
    if (result_ == Result::Marks) {
      const size_t bytes = operands.output().byte_size();
      bound.phases.push_back(split(bytes, streaming_microseconds(bytes), threads_,
                                   [](const KernelCall& call, size_t begin, size_t end) {
                                     std::memset(call.outputs[0] + begin, 0, end - begin);
                                   }));
    }
    if (tiles.segments() == 1) {
      bound.phases.push_back(phase(tiles, job, &RankingKernel::rank_whole_rows));
      return bound;
    }
    job.finalists = tiles.segments() * k;
    job.finalist_values = reserve(tiles.rows() * job.finalists * element_bytes_);
    job.finalist_positions = reserve(tiles.rows() * job.finalists * sizeof(int64_t));
    bound.phases.push_back(phase(tiles, job, &RankingKernel::rank_segments));
    bound.phases.push_back(phase(RowTiles(tiles.resized(job.finalists), RowTiles::kWholeRows), job,
                                 &RankingKernel::rank_finalists));
    return bound;
  }

 private:
  /// What the first output holds.
  enum class Result : uint8_t { Positions, Values, Marks };

  struct Job {
    size_t length;
    size_t k;
    size_t finalists = 0;  ///< In a row: the leaders of all its segments.

    // Offsets in scratch memory.
    size_t positions = 0;
    size_t finalist_values = 0;
    size_t finalist_positions = 0;
  };

  using Step = void (RankingKernel::*)(const KernelCall&, const Task&, const Job&, const RowTile&) const;

  Phase phase(const RowTiles& tiles, const Job& job, Step step) const {
    constexpr double kFmaCyclesPerVector = 10;
    constexpr double kMicrosecondsPerLeader = 0.02;
    const double microseconds = row_microseconds(tiles.resized(tiles.length()), kFmaCyclesPerVector) +
                                product_of(tiles.rows(), tiles.segments(), job.k - 1, kMicrosecondsPerLeader);
    Phase phase = tiles.phase(microseconds, threads_,
                              [=, this](const KernelCall& call, const Task& task, const RowTile& tile) {
                                (this->*step)(call, task, job, tile);
                              });
    phase.thread_scratch_bytes = ranking_scratch_bytes(ranking_.element, tiles.longest_segment());
    return phase;
  }

  /// Calls visit(a leader's offset in rows of `k`, its row's offset in rows of `length`), from the tile's
  /// first row.
  template <class Visit>
  static void for_each_leader(RowSpan rows, size_t k, size_t length, const Visit& visit) {
    const bool is_along = rows.step == 1;
    for (size_t row = 0; row < rows.count; ++row) {
      for (size_t j = 0; j < k; ++j)
        visit(is_along ? row * k + j : j * rows.step + row, is_along ? row * length : row);
    }
  }

  /// `from` has rows of `length`, and the others have rows of `k`.
  template <size_t kBytes>
  static void copy_leaders_of(const std::byte* from, RowSpan rows, size_t k, size_t length,
                              const int64_t* positions, std::byte* to) {
    for_each_leader(rows, k, length, [=](size_t leader, size_t row) {
      std::memcpy(to + leader * kBytes, from + (row + positions[leader] * rows.step) * kBytes, kBytes);
    });
  }

  void copy_leaders(const KernelCall& call, const Job& job, const RowTile& tile, const int64_t* positions,
                    std::byte* to) const {
    constexpr std::array kCopies{copy_leaders_of<1>, copy_leaders_of<2>, copy_leaders_of<4>,
                                 copy_leaders_of<8>};
    kCopies[std::countr_zero(element_bytes_)](call.inputs[0] + tile.offset(job.length) * element_bytes_,
                                              tile.rows, job.k, job.length, positions, to);
  }

  int64_t* positions_of(const KernelCall& call, const Job& job, const RowTile& tile) const {
    return reinterpret_cast<int64_t*>(positions_output_ ? call.outputs[*positions_output_]
                                                        : call.scratch + job.positions) +
           tile.offset(job.k);
  }

  void rank_whole_rows(const KernelCall& call, const Task& task, const Job& job, const RowTile& tile) const {
    rank_rows(call.inputs[0] + tile.offset(job.length) * element_bytes_, tile.rows, ranking_, job.k,
              task.scratch, positions_of(call, job, tile));
    finish(call, job, tile);
  }

  void rank_segments(const KernelCall& call, const Task& task, const Job& job, const RowTile& tile) const {
    const size_t slot = tile.offset(job.finalists, tile.segment * job.k);
    int64_t* positions = reinterpret_cast<int64_t*>(call.scratch + job.finalist_positions) + slot;
    rank_rows(call.inputs[0] + tile.offset(job.length, tile.first) * element_bytes_, tile.rows, ranking_,
              job.k, task.scratch, positions);
    for_each_leader(tile.rows, job.k, 0, [&](size_t leader, size_t /*row*/) {
      positions[leader] += static_cast<int64_t>(tile.first);
    });
    copy_leaders(call, job, tile, positions, call.scratch + job.finalist_values + slot * element_bytes_);
  }

  void rank_finalists(const KernelCall& call, const Task& task, const Job& job, const RowTile& tile) const {
    const size_t offset = tile.offset(job.finalists);
    const int64_t* origins = reinterpret_cast<const int64_t*>(call.scratch + job.finalist_positions) + offset;
    int64_t* positions = positions_of(call, job, tile);
    rank_rows(call.scratch + job.finalist_values + offset * element_bytes_, tile.rows, ranking_, job.k,
              task.scratch, positions);
    for_each_leader(tile.rows, job.k, job.finalists, [&](size_t leader, size_t row) {
      positions[leader] = origins[row + positions[leader] * tile.rows.step];
    });
    finish(call, job, tile);
  }

  void finish(const KernelCall& call, const Job& job, const RowTile& tile) const {
    if (result_ == Result::Values) {
      copy_leaders(call, job, tile, positions_of(call, job, tile),
                   call.outputs[0] + tile.offset(job.k) * element_bytes_);
    } else if (ranking_.element == ElementType::Float32) {
      finish_reals<float>(call, job, tile);
    } else if (ranking_.element == ElementType::Float64) {
      finish_reals<double>(call, job, tile);
    }
  }

  template <class T>
  void finish_reals(const KernelCall& call, const Job& job, const RowTile& tile) const {
    int64_t* positions = positions_of(call, job, tile);
    const size_t offset = tile.offset(job.length);
    if (result_ == Result::Marks) {
      T* y = call.output<T>() + offset;
      for_each_leader(tile.rows, 1, job.length,
                      [=](size_t leader, size_t row) { y[row + positions[leader] * tile.rows.step] = 1; });
      return;
    }
    // Nothing beats a NaN that begins its row.
    const T* x = call.input<T>(0) + offset;
    for_each_leader(tile.rows, 1, job.length, [=](size_t leader, size_t row) {
      if (std::isnan(x[row])) positions[leader] = 0;
    });
  }

  Ranking ranking_{};
  Result result_ = Result::Positions;
  std::optional<size_t> positions_output_;
  size_t axis_;
  size_t element_bytes_;
  int threads_;
};

std::optional<LayoutOffer> offer_ranking(const Node& node, Layout region, const KernelContext& /*context*/) {
  const ir::Type& input = node.input(0)->type();
  const ElementType type = input.element();
  const bool ranks = node.op().is<ops::TopK, ops::Hardmax>() ||
                     dynamic_cast<const ops::ArgReduction*>(&node.op()) != nullptr;
  const bool has_keys = type == ElementType::Float32 || type == ElementType::Float64 || is_integer(type);
  const bool has_short_rows = std::ranges::none_of(
      input.dims(), [](const ir::Dim& dim) { return dim.at_least(int64_t{INT32_MAX} + 1); });
  return ranks && has_keys && has_short_rows && region == Layout::Plain
             ? std::optional(offer_through(node, region))
             : std::nullopt;
}

}  // namespace

const KernelDef kRanking{.offer = offer_ranking, .make = construct<RankingKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
