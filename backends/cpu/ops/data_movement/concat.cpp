#include <algorithm>
#include <cstring>
#include <iterator>
#include <numeric>

#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/common/axes.h"
#include "ops/data_movement/movement.h"

namespace graphopt::cpu {
namespace {

size_t joined_axis(const Node& node) {
  return node.op().as<ops::Concat>()->resolved_axis(node.output()->type().rank());
}

size_t rows_in(const Node& node, Layout layout) {
  const ir::Type result = node.output()->type().with_layout(layout);
  return ops::split_at(result.physical_shape(), physical_axis(joined_axis(node), result.rank(), layout))
      .outer;
}

/// The result is a series of rows, each of which holds one piece of every input.
class ConcatKernel final : public target::OpaqueKernel {
 public:
  ConcatKernel(const Node& node, Workers workers) : workers_(workers) {
    info_.name = "copy:concat";
    const ir::Type& result = node.output()->type();
    rows_ = rows_in(node, result.layout());
    row_bytes_ = result.byte_size() / rows_;
    for (const ir::Value* input : node.inputs()) piece_bytes_.push_back(input->type().byte_size() / rows_);
    for (size_t i = 0, offset = 0; rows_ == 1 && i < piece_bytes_.size(); offset += piece_bytes_[i++])
      info_.input_offsets.emplace_back(static_cast<int64_t>(offset));
  }

  void run(const KernelCall& call) const override {
    // By bytes, not rows: there may be a single row.
    workers_.split(rows_ * row_bytes_, kElementsPerThread * sizeof(float), [&](size_t begin, size_t end) {
      for (size_t row = begin / row_bytes_, start = row * row_bytes_; start < end; ++row) {
        for (size_t i = 0; i < piece_bytes_.size(); start += piece_bytes_[i++]) {
          const size_t from = std::max(start, begin);
          const size_t to = std::min(start + piece_bytes_[i], end);
          const std::byte* piece = call.inputs[i] + row * piece_bytes_[i];
          if (from < to && piece != call.outputs[0] + start)
            std::memcpy(call.outputs[0] + from, piece + (from - start), to - from);
        }
      }
    });
  }

 private:
  Workers workers_;
  size_t rows_;
  size_t row_bytes_;
  std::vector<size_t> piece_bytes_;
};

std::optional<LayoutOffer> offer_concat(const Node& node, Layout region, const KernelContext& /*context*/) {
  if (!node.op().is<ops::Concat>()) return std::nullopt;
  // Channels-last would copy a narrow input one pixel at a time.
  constexpr int64_t kFewestChannels = 4;
  const auto fits = [&](const ir::Value* input) {
    return region == Layout::Plain ||
           (fills_layout(input->type(), region) && input->dims()[1].at_least(kFewestChannels));
  };
  if (!std::ranges::all_of(node.inputs(), fits)) return std::nullopt;
  return LayoutOffer{std::vector(node.inputs().size(), region),
                     {region},
                     rows_in(node, region) == 1 ? 0 : traffic_cost(node.output()->type())};
}

}  // namespace

const KernelDef kConcat{.offer = offer_concat, .make = construct<ConcatKernel>};

}  // namespace graphopt::cpu
