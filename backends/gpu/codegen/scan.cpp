#include <algorithm>
#include <bit>

#include "gpu/codegen/attributes.h"
#include "gpu/codegen/family.h"
#include "gpu/codegen/group_limits.h"
#include "gpu/codegen/running_sum.h"
#include "gpu/codegen/scalars.h"
#include "ops/common/axes.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

// CumSum as a parallel scan. A row is cut into segments, and a segment into the shares of its members, which
// are work-items of one group. Each member sums its share, learns the sum of all before it, and goes through
// its share again. Where a row has several segments, an earlier launch gives their sums.

namespace graphopt::gpu::codegen {
namespace {

int64_t scanned_axis(const ir::Node& node) {
  return read_scalar<int64_t>(node.input(1)->fact().known_tensor());
}

class ParallelScan {
 public:
  explicit ParallelScan(const ir::Node& node)
      : type_(node.input(0)->type().element()),
        input_(input_view(node, 0)),
        output_(output_view(node)),
        is_exclusive_(flag_of(node.op(), "exclusive")) {
    const size_t axis = ops::resolve_axis(scanned_axis(node), input_.shape.size());
    Axes others = memory_order(input_);
    lie_along_ = !others.empty() && others.back() == axis;
    std::erase(others, axis);
    rows_ = Walk(input_.shape, others);
    along_ = Walk(input_.shape, {axis});
    if (flag_of(node.op(), "reverse")) {
      for (TensorView* view : {&input_, &output_}) {
        view->origin += (along_.count() - 1) * view->strides[axis];
        view->strides[axis] *= -1;
      }
    }
    divide();
  }

  LaunchSequence launches() {
    LaunchSequence sequence;
    if (segments_ > 1) {
      const ElementType stored = is_real(type_) ? ElementType::Float32 : type_;
      for (size_t part = 0; part < RunningSum::part_count(type_); ++part)
        totals_.push_back({sequence.add_scratch(units().value() * width_of(stored)), stored, {units()}, {1}});
      sequence.launches.push_back(totals_launch());
    }
    sequence.launches.push_back(scan_launch());
    return sequence;
  }

 private:
  /// One work-item's place.
  struct Member {
    Index unit;  ///< Counts the rows of the first segment, then those of the second.
    Index number;
    std::string exists;
  };

  Extent units() const { return rows_.count() * segments_; }

  /// From one member's work-item to the next one's. Neighbouring work-items read nearby elements.
  int64_t pitch() const { return lie_along_ ? 1 : units_per_group_; }

  void divide() {
    constexpr int64_t kShortestShare = 4;
    constexpr int64_t kLongShare = 16;
    constexpr int64_t kMostSegments = 128;
    constexpr int64_t kEnoughItems = 32768;
    constexpr int64_t kNeighbours = 8;
    const auto power_from = [](int64_t count) {
      return static_cast<int64_t>(std::bit_ceil<uint64_t>(count));
    };
    const int64_t rows = rows_.count().ceiling();
    const int64_t length = along_.count().ceiling();
    const int64_t most = max_group_size() / (lie_along_ ? 1 : std::min(power_from(rows), kNeighbours));
    while (members_ < most && length >= 2 * members_ * kShortestShare &&
           (lie_along_ || rows * members_ < kEnoughItems))
      members_ *= 2;
    segments_ = std::min(
        {kMostSegments, divide_up(length, members_ * kLongShare), divide_up(kEnoughItems, rows * members_)});
    share_ = parts_of(along_.count(), segments_ * members_);
    units_per_group_ = std::min(max_group_size() / members_, power_from(units().ceiling()));
  }

  Member place(Writer& writer) const {
    writer.set_grid(parts_of(units(), units_per_group_), units_per_group_ * members_);
    const Index own = lie_along_ ? item() / members_ : item() % units_per_group_;
    const Index unit = writer.let("unit", group() * units_per_group_ + own);
    return {unit, writer.let("member", item() / pitch() % members_), below(unit, units())};
  }

  void for_share(Writer& writer, const Member& member, absl::FunctionRef<void(const Position&)> body) const {
    const Position row = Position().with(writer.let("row", member.unit % rows_.count()), rows_);
    const Index first =
        writer.let("first", (member.unit / rows_.count() * members_ + member.number) * share_);
    writer.loop(0, share_, 1, [&](const Index& step) {
      writer.when(all_of({member.exists, below(first + step, along_.count())}),
                  [&] { body(row.with(first + step, along_)); });
    });
  }

  /// Returns arrays in local memory. They give each member the sum of its share and of the earlier ones.
  Values scan_shares(Writer& writer, const Member& member) const {
    const RunningSum sum(writer, type_);
    for_share(writer, member, [&](const Position& at) { sum.add(writer.load(input_, at)); });
    Values boards(sum.parts().size());
    for (std::string& board : boards)
      board = writer.shared(value_type(type_), "board", units_per_group_ * members_);
    const auto post = [&] {
      for (size_t i = 0; i < boards.size(); ++i)
        writer.line("{}[{}] = {};", boards[i], item(), sum.parts()[i]);
      writer.line("BARRIER();");
    };
    post();
    const Index reach(writer.fresh_name("reach"));
    writer.block(text("for (u32 {0} = 1; {0} < {1}; {0} *= 2)", reach, members_), [&] {
      sum.add(earlier_sum(writer, member, boards, reach));
      writer.line("BARRIER();");
      post();
    });
    return boards;
  }

  /// What the boards hold for the member this far before; zero if there is none.
  Values earlier_sum(Writer& writer, const Member& member, const Values& boards, const Index& reach) const {
    Values parts;
    for (const std::string& board : boards) {
      parts.push_back(writer.define(
          value_type(type_), "earlier",
          text("{} >= {} ? {}[{}] : 0", member.number, reach, board, item() + reach * -pitch())));
    }
    return parts;
  }

  Launch totals_launch() const {
    Writer writer("scan_totals");
    const Member member = place(writer);
    const Values boards = scan_shares(writer, member);
    writer.when(text("{} && {} == {}", member.exists, member.number, members_ - 1), [&] {
      for (size_t i = 0; i < boards.size(); ++i)
        writer.store(totals_[i], Position().with(member.unit, Walk(totals_[i])),
                     {text("{}[{}]", boards[i], item())});
    });
    return writer.finish();
  }

  Launch scan_launch() const {
    Writer writer("scan");
    const Member member = place(writer);
    const RunningSum sum(writer, type_);
    if (members_ > 1) sum.add(earlier_sum(writer, member, scan_shares(writer, member), 1));
    if (segments_ > 1) {
      const Index unit(writer.fresh_name("unit"));
      writer.block(text("for (u32 {0} = {1}; {2} && {0} < {3}; {0} += {4})", unit,
                        member.unit % rows_.count(), member.exists, member.unit, Index(rows_.count())),
                   [&] {
                     Values parts;
                     for (const TensorView& total : totals_)
                       parts.push_back(writer.load_one(total, Position().with(unit, Walk(total))));
                     sum.add(parts);
                   });
    }
    for_share(writer, member, [&](const Position& at) {
      if (is_exclusive_) writer.store(output_, at, {sum.total()});
      sum.add(writer.load(input_, at));
      if (!is_exclusive_) writer.store(output_, at, {sum.total()});
    });
    return writer.finish();
  }

  ElementType type_;
  TensorView input_;
  TensorView output_;
  bool is_exclusive_;
  bool lie_along_;  // Whether neighbours in memory belong to one row.
  Walk rows_;
  Walk along_;

  int64_t members_ = 1;
  int64_t segments_ = 1;
  Extent share_ = 1;
  int64_t units_per_group_ = 1;
  std::vector<TensorView> totals_;  // For each part of a sum.
};

LaunchSequence make_scan(const ir::Node& node) { return ParallelScan(node).launches(); }

std::string scan_refusal(const ir::Node& node) {
  if (std::string reason = parameter_refusal(node); !reason.empty()) return reason;
  const auto rank = static_cast<int64_t>(node.input(0)->type().rank());
  if (scanned_axis(node) < -rank || scanned_axis(node) >= rank) return "its axis is out of range";
  return type_refusal(node, is_arithmetic);
}

}  // namespace

const Family kScan{[](const ir::Op& op) { return op.name() == "CumSum"; }, scan_refusal,
                   [](const ir::Node& node) { return sole_candidate("scan", node, make_scan); }};

}  // namespace graphopt::gpu::codegen
