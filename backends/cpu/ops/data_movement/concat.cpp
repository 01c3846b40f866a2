#include <algorithm>
#include <cstring>
#include <numeric>

#include "cpu/ops/common/tasks.h"
#include "cpu/ops/data_movement/physical.h"
#include "cpu/ops/data_movement/strided_copy.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "ops/data_movement/movement.h"

namespace graphopt::cpu {
namespace {

size_t joined_axis(const Node& node) {
  return node.op().as<ops::Concat>()->resolved_axis(node.output()->type().rank());
}

/// The result is a series of rows, each of which holds one piece of every input.
ir::Dim rows_in(const ir::Dims& result, size_t joined, Layout layout) {
  const size_t rank = result.size();
  ir::Dim rows = 1;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (physical_axis(axis, rank, layout) >= physical_axis(joined, rank, layout)) continue;
    rows = rows * (axis == 1 ? result[axis].ceil_divide(block_size(layout)) : result[axis]);
  }
  return rows;
}

class ConcatKernel final : public target::Kernel {
 public:
  ConcatKernel(const Node& node, Workers workers) : axis_(joined_axis(node)), threads_(workers.threads()) {
    info_.name = "copy:concat";
    // An empty input need not have the others' sizes.
    if (std::ranges::any_of(node.inputs(), &ir::Type::is_empty, &ir::Value::type)) return;
    const ir::Type& result = node.output()->type();
    if (rows_in(result.dims(), axis_, result.layout()) == 1) {
      ir::Dim offset = 0;
      for (const ir::Value* input : node.inputs()) {
        info_.input_offsets.emplace_back(offset);
        offset = offset + input->type().symbolic_bytes();
      }
    } else if (result.layout() == Layout::Plain) {
      info_.strided_inputs.resize(node.inputs().size());
      std::iota(info_.strided_inputs.begin(), info_.strided_inputs.end(), size_t{0});
    }
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const auto is_dense = [&](size_t input) { return operands.strides(input).empty(); };
    return std::ranges::all_of(info_.strided_inputs, is_dense) ? row_by_row(operands)
                                                               : input_by_input(operands);
  }

 private:
  /// Each input's bytes in a row.
  using Pieces = SmallVector<size_t, 4>;

  /// Short pieces are copied down a band of rows that stays in cache, by a loop for their size.
  Phase band_by_band(size_t rows, size_t row_bytes, Pieces pieces) const {
    constexpr double kPiecesPerMicrosecond = 2000;
    constexpr size_t kBandBytes = 8192;
    constexpr size_t kFewestRows = 16;
    const size_t band = std::max(kFewestRows, kBandBytes / row_bytes);
    const double microseconds = streaming_microseconds(2 * rows * row_bytes) +
                                product_of(rows, pieces.size()) / kPiecesPerMicrosecond;
    return split(rows, microseconds, threads_,
                 [=, pieces = std::move(pieces)](const KernelCall& call, size_t begin, size_t end) {
                   for (size_t row = begin; row < end; row += band) {
                     std::byte* to = call.outputs[0] + row * row_bytes;
                     for (size_t i = 0; i < pieces.size(); to += pieces[i++]) {
                       const CopyLoop down{static_cast<int64_t>(std::min(band, end - row)),
                                           static_cast<int64_t>(pieces[i]), static_cast<int64_t>(row_bytes)};
                       copy_units(call.inputs[i] + row * pieces[i], to, {1, 0, 0}, down, pieces[i]);
                     }
                   }
                 });
  }

  Phase row_by_row(const Operands& operands) const {
    constexpr double kPiecesPerMicrosecond = 250;
    constexpr size_t kShortPieceBytes = 128;
    const ir::Type& result = operands.output();
    const size_t rows = rows_in(result.dims(), axis_, result.layout()).value();
    const size_t bytes = result.byte_size();
    Pieces pieces(operands.node().inputs().size());
    for (size_t i = 0; i < pieces.size(); ++i) pieces[i] = operands.input(i).byte_size() / rows;
    const double microseconds =
        streaming_microseconds(2 * bytes) + product_of(rows, pieces.size()) / kPiecesPerMicrosecond;
    if (rows > 1 && bytes / rows < pieces.size() * kShortPieceBytes)
      return band_by_band(rows, bytes / rows, std::move(pieces));
    // By bytes, not rows: there may be a single row.
    return split(bytes, microseconds, threads_,
                 [row_bytes = bytes / rows, pieces = std::move(pieces)](const KernelCall& call, size_t begin,
                                                                        size_t end) {
                   for (size_t row = begin / row_bytes, start = row * row_bytes; start < end; ++row) {
                     for (size_t i = 0; i < pieces.size(); start += pieces[i++]) {
                       const size_t from = std::max(start, begin);
                       const size_t to = std::min(start + pieces[i], end);
                       const std::byte* piece = call.inputs[i] + row * pieces[i];
                       if (from < to && piece != call.outputs[0] + start)
                         std::memcpy(call.outputs[0] + from, piece + (from - start), to - from);
                     }
                   }
                 });
  }

  Phase input_by_input(const Operands& operands) const {
    const AxisStrides to = dense_strides(operands.output());
    StridedCopies copies(element_bytes(operands.output()));
    int64_t position = 0;
    for (const size_t input : info_.strided_inputs) {
      const ir::Dims& dims = operands.input(input).dims();
      const AxisStrides from = input_strides(operands, input);
      CopyLoops loops;
      for (size_t axis = 0; axis < dims.size(); ++axis)
        loops.push_back({dims[axis].value(), from[axis].value(), to[axis].value()});
      copies.add({input}, {0, position * to[axis_].value()}, std::move(loops));
      position += dims[axis_].value();
    }
    return std::move(copies).phase(threads_);
  }

  size_t axis_;
  int threads_;
};

std::optional<LayoutOffer> offer_concat(const Node& node, Layout region, const KernelContext& /*context*/) {
  if (!node.op().is<ops::Concat>()) return std::nullopt;
  // Channels-last would copy a narrow input one pixel at a time.
  constexpr int64_t kFewestChannels = 4;
  const auto fits = [&](const ir::Value* input) {
    return region == Layout::Plain || (!input->type().is_empty() && fills_layout(input->type(), region) &&
                                       input->dims()[1].at_least(kFewestChannels));
  };
  if (!std::ranges::all_of(node.inputs(), fits)) return std::nullopt;
  const ir::Type& result = node.output()->type();
  return LayoutOffer{std::vector(node.inputs().size(), region),
                     {region},
                     rows_in(result.dims(), joined_axis(node), region) == 1 ? 0 : traffic_cost(result)};
}

}  // namespace

const KernelDef kConcat{.offer = offer_concat, .make = construct<ConcatKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
