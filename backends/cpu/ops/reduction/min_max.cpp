#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/ops/reduction/reduced_axes.h"
#include "cpu/ops/reduction/row_groups.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"

// ReduceMax, ReduceMin, ArgMax and ArgMin.

namespace graphopt::cpu {
namespace {

struct MinMax {
  /// Nothing if a position might not fit in 32 bits.
  std::optional<ops::AxisSplit> rows_of(const ir::Type& input) const {
    const ops::AxisSplit rows = split_around(logical_extents(input), first_axis, last_axis);
    return rows.length <= INT32_MAX ? std::optional(rows) : std::nullopt;
  }

  size_t first_axis;
  size_t last_axis;
  bool finds_greatest;
  bool gives_positions = false;
};

std::optional<MinMax> min_max_of(const Node& node) {
  using Kind = ops::Reduction::Kind;
  const auto* arg = dynamic_cast<const ops::ArgReduction*>(&node.op());
  const auto* reduction = dynamic_cast<const ops::Reduction*>(&node.op());
  if ((arg == nullptr && reduction == nullptr) || node.input(0)->type().element() != ElementType::Float32)
    return std::nullopt;
  if (arg != nullptr) {
    if (arg->select_last_index) return std::nullopt;
    const size_t axis = ops::resolve_axis(arg->axis, node.input(0)->type().rank());
    return MinMax{axis, axis, arg->finds_greatest(), true};
  }
  const auto span = reduced_span(node, *reduction);
  if (!span || (reduction->kind() != Kind::Max && reduction->kind() != Kind::Min)) return std::nullopt;
  return MinMax{span->first, span->second, reduction->kind() == Kind::Max};
}

/// A few rows are processed together, so that no comparison waits for the one before.
class MinMaxKernel final : public target::Kernel {
 public:
  MinMaxKernel(const Node& node, Workers workers) : search_(*min_max_of(node)), threads_(workers.threads()) {
    info_.name = "loop:extremes";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    constexpr double kMicrosecondsPerElement = 0.0005;
    const auto all = search_.rows_of(operands.input(0));
    if (!all) return std::nullopt;
    return split_rows(*all, product_of(all->rows(), all->length, kMicrosecondsPerElement), threads_,
                      [this](const KernelCall& call, size_t offset, size_t row, RowSpan rows) {
                        const size_t row_step = rows.step == 1 ? rows.length : 1;
                        for (size_t done = 0; done < rows.count; done += kRowsAtOnce) {
                          search_rows(call, offset + done * row_step, row + done,
                                      {std::min(kRowsAtOnce, rows.count - done), rows.length, rows.step});
                        }
                      });
  }

 private:
  static constexpr size_t kRowsAtOnce = 16;

  void search_rows(const KernelCall& call, size_t offset, size_t row, RowSpan rows) const {
    const auto [count, length, inner] = rows;
    const float* first = call.input<float>(0) + offset;
    const size_t row_step = inner == 1 ? length : 1;
    const float sign = search_.finds_greatest ? 1 : -1;
    const bool keeps_nan = !search_.gives_positions;
    std::array<float, kRowsAtOnce> best{};
    std::array<int32_t, kRowsAtOnce> positions{};
    for (size_t i = 0; i < count; ++i)
      best[i] = search_.gives_positions ? sign * first[i * row_step] : -INFINITY;
    for (size_t k = 0; k < length; ++k) {
      for (size_t i = 0; i < count; ++i) {
        const float rival = sign * first[k * inner + i * row_step];
        positions[i] += (static_cast<int32_t>(k) - positions[i]) * static_cast<int32_t>(rival > best[i]);
        // A NaN wins a reduction, but no position, as in the reference kernels.
        best[i] = rival > best[i] || (keeps_nan && std::isnan(rival)) ? rival : best[i];
      }
    }
    if (search_.gives_positions) {
      std::copy_n(positions.begin(), count, call.output<int64_t>() + row);
    } else {
      for (size_t i = 0; i < count; ++i) call.output<float>()[row + i] = sign * best[i];
    }
  }

  MinMax search_;
  int threads_;
};

std::optional<LayoutOffer> offer_min_max(const Node& node, Layout region, const KernelContext& /*context*/) {
  const auto search = region == Layout::Plain ? min_max_of(node) : std::nullopt;
  const ir::Type& input = node.input(0)->type();
  return search && (!input.is_static() || search->rows_of(input)) ? std::optional(offer_through(node, region))
                                                                  : std::nullopt;
}

}  // namespace

const KernelDef kMinMax{.offer = offer_min_max, .make = construct<MinMaxKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
