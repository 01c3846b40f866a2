#include "gpu/codegen/row_reducer.h"

#include <algorithm>
#include <bit>

#include "gpu/codegen/formulas.h"
#include "gpu/codegen/group_limits.h"
#include "tensor/sizes.h"

namespace graphopt::gpu::codegen {
namespace {

/// A smaller share is not worth another round of combining.
constexpr int64_t kLeastShare = 4;

/// Enough work-items to keep a large GPU busy.
constexpr int64_t kBusyItems = 32768;

/// So many neighbours make good use of a transfer from memory.
constexpr int64_t kCoalesced = 8;

}  // namespace

Rows Rows::of(const TensorView& view, const std::vector<bool>& reduced) {
  const Axes order = memory_order(view);
  Axes kept;
  Axes along;
  for (const size_t axis : order) (reduced[axis] ? along : kept).push_back(axis);
  return {Walk(view.shape, kept), Walk(view.shape, along), !order.empty() && reduced[order.back()]};
}

int64_t Rows::items_per_row() const {
  const auto neighbours =
      static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min(rows.count().ceiling(), kCoalesced)));
  const int64_t largest = max_group_size() / (lie_along ? 1 : neighbours);
  const auto wants_more = [&](int64_t size) {
    return rows.count().ceiling() * size < kBusyItems || along.count().ceiling() > longest_share * size ||
           (lie_along && size < 4 * kCoalesced);
  };
  int64_t size = 1;
  while (size < largest && along.count().ceiling() >= 2 * size * kLeastShare && wants_more(size)) size *= 2;
  return size;
}

RowReducer::RowReducer(Writer& writer, Rows rows)
    : writer_(writer), rows_(std::move(rows)), size_(rows_.items_per_row()) {
  const Extent count = rows_.rows.count();
  rows_per_group_ = std::min<int64_t>(max_group_size() / size_, std::bit_ceil<uint64_t>(count.ceiling()));
  pitch_ = rows_.lie_along ? 1 : rows_per_group_;
  writer.set_grid(parts_of(count, rows_per_group_), rows_per_group_ * size_);

  const Index own_row = rows_.lie_along ? item() / size_ : item() % rows_per_group_;
  member_ = writer.let("member", item() / pitch_ % size_);
  leader_ = rows_.lie_along ? own_row * size_ : own_row;
  const Index row = count.ceiling() > 1 ? writer.let("row", group() * rows_per_group_ + own_row) : 0;
  row_ = Position().with(row, rows_.rows);
  if (!count.is_multiple_of(rows_per_group_)) has_row_ = below(row, count);
}

void RowReducer::for_share(absl::FunctionRef<void(const Position&, const Index&)> body) const {
  for_all_members([&] {
    writer_.loop(member_ * rows_.lanes, rows_.along.count(), size_ * rows_.lanes,
                 [&](const Index& step) { body(row_.with(step, rows_.along, rows_.lanes), step); });
  });
}

int64_t RowReducer::turns() const { return divide_up(rows_.along.count().ceiling(), size_ * rows_.lanes); }

void RowReducer::for_turns(absl::FunctionRef<void(const Position&, const Index&)> body) const {
  const Extent length = rows_.along.count();
  for_all_members([&] {
    writer_.line("#pragma unroll");
    writer_.loop(0, turns(), 1, [&](const Index& turn) {
      const Index step = writer_.let("step", (turn * size_ + member_) * rows_.lanes);
      writer_.when(length.is(turns() * size_ * rows_.lanes) ? "" : below(step, length),
                   [&] { body(row_.with(step, rows_.along, rows_.lanes), turn); });
    });
  });
}

void RowReducer::for_leader(Writer::Body body) const {
  writer_.when(all_of({has_row_, size_ > 1 ? text("{} == 0", member_) : ""}), body);
}

void RowReducer::combine(const std::vector<Variable>& variables,
                         absl::FunctionRef<void(const Values&)> merge) const {
  if (size_ == 1) return;
  std::vector<std::string> boards;
  boards.reserve(variables.size());
  for (const Variable& variable : variables)
    boards.push_back(writer_.shared(variable.type, "board", rows_per_group_ * size_));
  const auto post = [&] {
    for (size_t i = 0; i < boards.size(); ++i)
      writer_.line("{}[{}] = {};", boards[i], item(), variables[i].name);
  };

  post();
  writer_.line("BARRIER();");
  const Index reach(writer_.fresh_name("reach"));
  writer_.block(text("for (u32 {0} = {1}; {0} > 0; {0} /= 2)", reach, size_ / 2), [&] {
    writer_.when(text("{} < {}", member_, reach), [&] {
      Values others;
      for (size_t i = 0; i < boards.size(); ++i)
        others.push_back(
            writer_.define(variables[i].type, "other", text("{}[{}]", boards[i], item() + reach * pitch_)));
      merge(others);
      post();
    });
    writer_.line("BARRIER();");
  });
  for (size_t i = 0; i < boards.size(); ++i)
    writer_.line("{} = {}[{}];", variables[i].name, boards[i], leader_);
}

std::string RowReducer::reduce(const std::string& type, std::string_view formula, std::string_view neutral,
                               absl::FunctionRef<std::string(const Position&)> term) const {
  std::string total = writer_.variable(type, "total", neutral);
  const auto take = [&](const Values& value) {
    writer_.line("{} = ({})({});", total, type, substitute(formula, Values{total, value[0]}));
  };
  for_share([&](const Position& at, const Index& /*step*/) { take({term(at)}); });
  combine({{type, total}}, take);
  return total;
}

}  // namespace graphopt::gpu::codegen
