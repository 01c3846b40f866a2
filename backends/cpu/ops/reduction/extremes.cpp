#include <algorithm>
#include <array>
#include <cmath>

#include "base/sizes.h"
#include "cpu/ops/common/reduced_axes.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"

// The greatest or the least element of each line, or its position.

namespace graphopt::cpu {
namespace {

struct Quest {
  ops::AxisSplit split;
  bool finds_greatest;
  bool gives_positions = false;
};

std::optional<Quest> quest_of(const Node& node) {
  using Kind = ops::Reduction::Kind;
  const auto* search = dynamic_cast<const ops::ArgReduction*>(&node.op());
  const auto* reduction = dynamic_cast<const ops::Reduction*>(&node.op());
  if ((search == nullptr && reduction == nullptr) || node.input(0)->type().element() != ElementType::Float32)
    return std::nullopt;
  const Shape shape = node.input(0)->type().shape();
  if (search != nullptr) {
    const ops::AxisSplit split = ops::split_at(shape, ops::resolve_axis(search->axis, shape.size()));
    if (search->select_last_index) return std::nullopt;
    return Quest{split, search->finds_greatest(), true};
  }
  const auto span = folded_span(node, *reduction);
  if (!span || (reduction->kind() != Kind::Max && reduction->kind() != Kind::Min)) return std::nullopt;
  const int64_t outer = ops::split_at(shape, span->first).outer;
  const int64_t inner = ops::split_at(shape, span->second).inner;
  return Quest{{outer, ops::size_of(shape) / outer / inner, inner}, reduction->kind() == Kind::Max};
}

/// A few lines go side by side, so that no comparison waits for the one before.
class ExtremesKernel final : public target::Kernel {
 public:
  ExtremesKernel(const Node& node, Workers workers) : quest_(*quest_of(node)), workers_(workers) {
    info_.name = "loop:extremes";
  }

  void run(const KernelCall& call) const override {
    const size_t inner = quest_.split.inner;
    workers_.split(quest_.split.rows(), divide_up<size_t>(kElementsPerThread, quest_.split.length),
                   [&](size_t line, size_t end) {
                     while (line < end) {
                       const size_t count =
                           std::min({kLines, end - line, inner == 1 ? kLines : inner - line % inner});
                       search(call, line, count);
                       line += count;
                     }
                   });
  }

 private:
  static constexpr size_t kLines = 16;

  void search(const KernelCall& call, size_t line, size_t count) const {
    const auto [outer, length, inner] = quest_.split;
    const float* first = call.input<float>(0) + quest_.split.offset(static_cast<int64_t>(line), 0);
    const size_t line_step = inner == 1 ? length : 1;
    const float sign = quest_.finds_greatest ? 1 : -1;
    const bool keeps_nan = !quest_.gives_positions;
    std::array<float, kLines> best{};
    std::array<int32_t, kLines> positions{};
    for (size_t i = 0; i < count; ++i)
      best[i] = quest_.gives_positions ? sign * first[i * line_step] : -INFINITY;
    for (int64_t k = 0; k < length; ++k) {
      for (size_t i = 0; i < count; ++i) {
        const float rival = sign * first[k * inner + i * line_step];
        positions[i] += (static_cast<int32_t>(k) - positions[i]) * static_cast<int32_t>(rival > best[i]);
        // A NaN wins a reduction, but no position, as in the reference kernels.
        best[i] = rival > best[i] || (keeps_nan && std::isnan(rival)) ? rival : best[i];
      }
    }
    if (quest_.gives_positions) {
      std::copy_n(positions.begin(), count, call.output<int64_t>() + line);
    } else {
      for (size_t i = 0; i < count; ++i) call.output<float>()[line + i] = sign * best[i];
    }
  }

  Quest quest_;
  Workers workers_;
};

std::optional<LayoutOffer> offer_extremes(const Node& node, Layout region) {
  const auto quest = region == Layout::Plain ? quest_of(node) : std::nullopt;
  return quest && quest->split.length <= INT32_MAX ? std::optional(offer_through(node, region))
                                                   : std::nullopt;
}

}  // namespace

const KernelFamily kExtremes{offer_extremes, construct<ExtremesKernel>};

}  // namespace graphopt::cpu
