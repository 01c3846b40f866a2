#include <array>
#include <cstring>

#include "cpu/microkernels/reduction/fold.h"
#include "cpu/microkernels/reduction/scan.h"
#include "cpu/ops/reduction/row_tiles.h"
#include "cpu/select/layouts.h"
#include "ops/reduction/along_axis.h"
#include "platform/memory.h"
#include "tensor/elements.h"

// CumSum and CumProd. Where rows are cut into segments, it sums each segment, scans those sums, and then
// scans each segment from its carry.

namespace graphopt::cpu {
namespace {

Monoid monoid_of(const ops::Cumulation& op) { return op.multiplies() ? Monoid::Product : Monoid::Sum; }

class PrefixScanKernel final : public target::Kernel {
 public:
  PrefixScanKernel(const Node& node, Workers workers)
      : has_narrow_axis_(node.input(1)->type().element() == ElementType::Int32), threads_(workers.threads()) {
    info_.name = "vector:scan";
    const auto& op = static_cast<const ops::Cumulation&>(node.op());
    const ElementType element = as_signed(node.output()->type().element());
    const ElementType total = scan_total_type(element);
    order_ = {op.exclusive, op.reverse};
    scan_ = scan_microkernel(monoid_of(op), element);
    element_bytes_ = bit_width(element) / 8;
    total_bytes_ = bit_width(total) / 8;
    // A segment's product may overflow where the running one does not, and float64 has no digits to spare.
    if (!op.multiplies() && element != ElementType::Float64) {
      sum_segments_ = fold_microkernel({Monoid::Sum, element, total});
      scan_sums_ = scan_microkernel(Monoid::Sum, total);
    }
    if (const ir::ConstantPtr& axis = node.input(1)->constant()) {
      // An axis that is out of range fails only if the node runs.
      const auto rank = static_cast<int64_t>(node.output()->type().rank());
      const auto stated = read_scalar<int64_t>(axis->tensor());
      if (stated >= -rank && stated < rank) axis_ = ops::resolve_axis(stated, rank);
    }
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const PerAxis extents = logical_extents(operands.output());
    if (ops::size_of(extents) == 0) return std::nullopt;
    if (axis_) return along(extents, *axis_);
    BoundKernel any;
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      BoundKernel own = along(extents, axis);
      own.only_if([this, axis, rank = extents.size()](const KernelCall& call) {
        return ops::resolve_axis(has_narrow_axis_ ? *call.input<int32_t>(1) : *call.input<int64_t>(1),
                                 rank) == axis;
      });
      any.then(std::move(own));
    }
    return any;
  }

 private:
  BoundKernel along(const PerAxis& extents, size_t axis) const {
    constexpr double kFmaCyclesPerVector = 12;
    const ops::AxisSplit rows = split_around(extents, axis, axis);
    const RowTiles tiles(rows, sum_segments_ != nullptr ? 1 : RowTiles::kWholeRows);
    const size_t segments = tiles.segments();
    BoundKernel bound;
    // Scratch memory holds the segments' carries, and then their sums.
    const size_t sums = round_up(tiles.rows() * segments * total_bytes_, kAlignment);
    const auto source = [this, tiles](const KernelCall& call, const RowTile& tile) {
      return call.inputs[0] + tile.offset(tiles.length(), tile.first) * element_bytes_;
    };
    if (segments > 1) {
      bound.scratch_bytes = 2 * sums;
      bound.phases.push_back(
          tiles.phase(row_microseconds(rows, 2), threads_,
                      [=, this](const KernelCall& call, const Task& /*task*/, const RowTile& tile) {
                        alignas(kAlignment) std::array<std::byte, kTileRows * sizeof(double)> totals;
                        sum_segments_(source(call, tile), tile.rows, nullptr, totals.data());
                        std::memcpy(call.scratch + sums + tile.offset(segments, tile.segment) * total_bytes_,
                                    totals.data(), tile.rows.count * total_bytes_);
                      }));
      const ops::AxisSplit short_rows = tiles.resized(segments);
      bound.phases.push_back(
          RowTiles(short_rows, RowTiles::kWholeRows)
              .phase(row_microseconds(short_rows, kFmaCyclesPerVector), threads_,
                     [=, this](const KernelCall& call, const Task& /*task*/, const RowTile& tile) {
                       std::byte* carries = call.scratch + tile.offset(segments) * total_bytes_;
                       scan_sums_(carries + sums, tile.rows, {true, order_.reverse}, nullptr, carries);
                     }));
    }
    bound.phases.push_back(tiles.phase(
        row_microseconds(rows, kFmaCyclesPerVector), threads_,
        [=, this](const KernelCall& call, const Task& /*task*/, const RowTile& tile) {
          const std::byte* carries =
              segments > 1 ? call.scratch + tile.offset(segments, tile.segment) * total_bytes_ : nullptr;
          const std::byte* x = source(call, tile);
          scan_(x, tile.rows, order_, carries, call.outputs[0] + (x - call.inputs[0]));
        }));
    return bound;
  }

  ScanOrder order_{};
  ScanRows scan_;
  FoldRows sum_segments_ = nullptr;  // Null if rows must stay whole.
  ScanRows scan_sums_ = nullptr;
  size_t element_bytes_;
  size_t total_bytes_;
  std::optional<size_t> axis_;  // Empty if each run gives it.
  bool has_narrow_axis_;
  int threads_;
};

std::optional<LayoutOffer> offer_prefix_scan(const Node& node, Layout region,
                                             const KernelContext& /*context*/) {
  const auto* op = dynamic_cast<const ops::Cumulation*>(&node.op());
  const ir::Type& type = node.output()->type();
  if (op == nullptr || region != Layout::Plain || type.rank() == 0 ||
      scan_microkernel(monoid_of(*op), as_signed(type.element())) == nullptr)
    return std::nullopt;
  return offer_through(node, region);
}

}  // namespace

const KernelDef kPrefixScan{
    .offer = offer_prefix_scan, .make = construct<PrefixScanKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
