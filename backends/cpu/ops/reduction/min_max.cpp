#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/ops/reduction/reduced_axes.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"
#include "tensor/sizes.h"

// ReduceMax, ReduceMin, ArgMax and ArgMin.

namespace graphopt::cpu {
namespace {

struct MinMax {
  ops::AxisSplit split;
  bool finds_greatest;
  bool gives_positions = false;
};

std::optional<MinMax> min_max_of(const Node& node) {
  using Kind = ops::Reduction::Kind;
  const auto* arg = dynamic_cast<const ops::ArgReduction*>(&node.op());
  const auto* reduction = dynamic_cast<const ops::Reduction*>(&node.op());
  if ((arg == nullptr && reduction == nullptr) || node.input(0)->type().element() != ElementType::Float32)
    return std::nullopt;
  const Shape shape = node.input(0)->type().shape();
  if (arg != nullptr) {
    const ops::AxisSplit split = ops::split_at(shape, ops::resolve_axis(arg->axis, shape.size()));
    if (arg->select_last_index) return std::nullopt;
    return MinMax{split, arg->finds_greatest(), true};
  }
  const auto span = reduced_span(node, *reduction);
  if (!span || (reduction->kind() != Kind::Max && reduction->kind() != Kind::Min)) return std::nullopt;
  const int64_t outer = ops::split_at(shape, span->first).outer;
  const int64_t inner = ops::split_at(shape, span->second).inner;
  return MinMax{{outer, ops::size_of(shape) / outer / inner, inner}, reduction->kind() == Kind::Max};
}

/// A few rows are processed together, so that no comparison waits for the one before.
class MinMaxKernel final : public target::OpaqueKernel {
 public:
  MinMaxKernel(const Node& node, Workers workers) : search_(*min_max_of(node)), workers_(workers) {
    info_.name = "loop:extremes";
  }

  void run(const KernelCall& call) const override {
    const size_t inner = search_.split.inner;
    workers_.split(search_.split.rows(), divide_up<size_t>(kElementsPerThread, search_.split.length),
                   [&](size_t row, size_t end) {
                     while (row < end) {
                       const size_t count =
                           std::min({kRowsAtOnce, end - row, inner == 1 ? kRowsAtOnce : inner - row % inner});
                       search_rows(call, row, count);
                       row += count;
                     }
                   });
  }

 private:
  static constexpr size_t kRowsAtOnce = 16;

  void search_rows(const KernelCall& call, size_t row, size_t count) const {
    const auto [outer, length, inner] = search_.split;
    const float* first = call.input<float>(0) + search_.split.offset(static_cast<int64_t>(row), 0);
    const size_t row_step = inner == 1 ? length : 1;
    const float sign = search_.finds_greatest ? 1 : -1;
    const bool keeps_nan = !search_.gives_positions;
    std::array<float, kRowsAtOnce> best{};
    std::array<int32_t, kRowsAtOnce> positions{};
    for (size_t i = 0; i < count; ++i)
      best[i] = search_.gives_positions ? sign * first[i * row_step] : -INFINITY;
    for (int64_t k = 0; k < length; ++k) {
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
  Workers workers_;
};

std::optional<LayoutOffer> offer_min_max(const Node& node, Layout region, const KernelContext& /*context*/) {
  const auto search = region == Layout::Plain ? min_max_of(node) : std::nullopt;
  return search && search->split.length <= INT32_MAX ? std::optional(offer_through(node, region))
                                                     : std::nullopt;
}

}  // namespace

const KernelDef kMinMax{.offer = offer_min_max, .make = construct<MinMaxKernel>};

}  // namespace graphopt::cpu
