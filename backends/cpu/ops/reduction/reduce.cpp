#include <algorithm>
#include <array>
#include <cstring>

#include "cpu/microkernels/reduction/fold.h"
#include "cpu/ops/reduction/row_tiles.h"
#include "cpu/select/layouts.h"
#include "ops/reduction/map_reduce.h"
#include "ops/reduction/reductions.h"
#include "platform/memory.h"

// A reduction over any axes is a series of stages. Each reduces one run of neighbouring axes, or only the
// segments of its rows, and leaves its totals in scratch memory for the next.

namespace graphopt::cpu {
namespace {

/// What a node reduces, and how.
struct Reducer {
  static std::optional<Reducer> of(const Node& node) {
    const ir::Type& input = node.input(0)->type();
    if (const auto* op = node.op().as<ops::MapReduce>()) {
      constexpr std::array kTerms{Fold::Term::Abs, Fold::Term::Square, Fold::Term::Exp};
      Reducer reducer{
          {Monoid::Sum, input.element(), input.element(), kTerms.at(static_cast<size_t>(op->map))},
          ops::axis_mask(op->axes, input.rank()),
          op->mean,
          node.input(1) != nullptr};
      ir::Dims kept = input.dims();
      for (size_t axis = 0; axis < kept.size(); ++axis) {
        if (reducer.reduced[axis]) kept[axis] = 1;
      }
      if (reducer.has_centre && !ops::broadcasts_into(node.input(1)->dims(), kept)) return std::nullopt;
      return reducer;
    }
    const auto* op = dynamic_cast<const ops::Reduction*>(&node.op());
    const ir::Value* axes = node.input(1);
    if (op == nullptr || (axes != nullptr && !axes->fact().is_known())) return std::nullopt;
    return Reducer{fold_for(op->kind(), input.element(), node.exactness),
                   op->reduced_axes(input.rank(), axes != nullptr ? axes->fact().known_tensor() : Tensor()),
                   op->kind() == ops::Reduction::Kind::Mean};
  }

  static Fold fold_for(ops::Reduction::Kind kind, ElementType type, ir::Exactness exactness) {
    using Kind = ops::Reduction::Kind;
    using enum ElementType;
    if (kind == Kind::Min || kind == Kind::Max) {
      const ElementType stored = type == Bool ? UInt8 : type;
      return {kind == Kind::Min ? Monoid::Min : Monoid::Max, stored, stored};
    }
    const Monoid monoid = kind == Kind::Product ? Monoid::Product : Monoid::Sum;
    // A product soon leaves the range of float32, and a sum that decides something must cancel exactly.
    if (type == Float32 && (kind == Kind::Product || exactness == ir::Exactness::Full))
      return {monoid, type, Float64};
    if (kind == Kind::Mean) return {monoid, type, type == Int32 ? Int64 : type};
    return {monoid, as_signed(type), as_signed(type)};
  }

  Fold fold;
  std::vector<bool> reduced;  ///< For each logical axis.
  bool is_mean = false;
  bool has_centre = false;
};

using Finish = void (*)(const std::byte* totals, size_t count, size_t divisor, std::byte* results);

template <class T, class Total>
void divide_totals(const std::byte* totals, size_t count, size_t divisor, std::byte* results) {
  const auto* from = reinterpret_cast<const Total*>(totals);
  std::transform(from, from + count, reinterpret_cast<T*>(results),
                 [=](Total total) { return static_cast<T>(total / static_cast<Total>(divisor)); });
}

/// Null where the totals are the results.
Finish finish_for(const Reducer& reducer) {
  const Fold& fold = reducer.fold;
  if (!reducer.is_mean && fold.element == fold.total) return nullptr;
  if (fold.total == ElementType::Float32) return divide_totals<float, float>;
  if (fold.element == ElementType::Float32) return divide_totals<float, double>;
  if (fold.element == ElementType::Float64) return divide_totals<double, double>;
  if (fold.element == ElementType::Int32) return divide_totals<int32_t, int64_t>;
  return divide_totals<int64_t, int64_t>;
}

class ReduceKernel final : public target::Kernel {
 public:
  ReduceKernel(const Node& node, const Reducer& reducer, Workers workers)
      : reducer_(reducer),
        first_(fold_microkernel(reducer.fold)),
        later_(fold_microkernel({reducer.fold.monoid, reducer.fold.total, reducer.fold.total})),
        finish_(finish_for(reducer)),
        element_bytes_(bit_width(reducer.fold.element) / 8),
        total_bytes_(bit_width(reducer.fold.total) / 8),
        threads_(workers.threads()) {
    info_.name = "vector:reduce";
    const ir::Type& input = node.input(0)->type();
    reduced_.resize(input.rank() + 1);  // A blocked layout has one more axis.
    for (size_t axis = 0; axis < input.rank(); ++axis)
      reduced_[physical_axis(axis, input.rank(), input.layout())] = reducer.reduced[axis];
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    PerAxis extents = physical_extents(operands.input(0));
    const size_t elements = ops::size_of(extents);
    if (elements == 0) return std::nullopt;
    const size_t results = operands.output().byte_size() / element_bytes_;
    BoundKernel bound;
    for (std::optional<size_t> source;;) {
      const auto [first, end] = longest_run(extents);
      const std::span<const int64_t> all(extents);
      const ops::AxisSplit rows{ops::size_of(all.first(first)), ops::size_of(all.subspan(first, end - first)),
                                ops::size_of(all.subspan(end))};
      std::fill_n(extents.data() + first, end - first, 1);
      Stage stage{RowTiles(rows), reducer_.is_mean ? elements / results : 1, source};
      if (!source && reducer_.has_centre) {
        const PerAxis strides = broadcasting_strides(logical_extents(operands.input(1)), extents.size());
        stage.centres = LoopNest(extents, {std::span<const int64_t>(strides)});
      }
      const size_t totals = stage.tiles.rows() * stage.tiles.segments();
      if (totals > results) {
        extents[first] = static_cast<int64_t>(stage.tiles.segments());
        stage.target = bound.scratch_bytes;
        bound.scratch_bytes += round_up(totals * total_bytes_, kAlignment);
      }
      const double fma_cycles_per_vector = !source && reducer_.fold.term == Fold::Term::Exp ? 16 : 2;
      bound.phases.push_back(
          stage.tiles.phase(row_microseconds(rows, fma_cycles_per_vector), threads_,
                            [this, stage](const KernelCall& call, const Task& /*task*/, const RowTile& tile) {
                              run(call, stage, tile);
                            }));
      source = stage.target;
      if (!source) return bound;
    }
  }

 private:
  struct Stage {
    RowTiles tiles;
    size_t divisor;
    // Offsets in scratch memory. The first stage has no source, and the last no target.
    std::optional<size_t> source;
    std::optional<size_t> target;
    std::optional<LoopNest> centres;  ///< Finds each row's.
  };

  /// The neighbouring reduced axes that have the most elements, as [first, end).
  std::pair<size_t, size_t> longest_run(const PerAxis& extents) const {
    std::pair<size_t, size_t> longest;
    int64_t most = 1;
    for (size_t first = 0, end = 0; first < extents.size(); first = ++end) {
      if (!reduced_[first]) continue;
      int64_t length = 1;
      for (; end < extents.size() && (reduced_[end] || extents[end] == 1); ++end) length *= extents[end];
      if (length > most) longest = {first, end};
      most = std::max(most, length);
    }
    return longest;
  }

  static void find_centres(const KernelCall& call, const LoopNest& nest, size_t row,
                           std::span<float> centres) {
    for (size_t i = 0; i < centres.size();) {
      const float* centre = call.input<float>(1) + nest.offset(0, row + i);
      const size_t count = std::min(centres.size() - i, nest.columns() - (row + i) % nest.columns());
      for (size_t k = 0; k < count; ++k) centres[i++] = centre[k * nest.column_step(0)];
    }
  }

  void run(const KernelCall& call, const Stage& stage, const RowTile& tile) const {
    static constexpr std::array<float, kTileRows> kNoCentres{};
    alignas(kAlignment) std::array<std::byte, kTileRows * sizeof(double)> totals;
    const size_t count = tile.rows.count;
    const size_t offset = tile.offset(stage.tiles.length(), tile.first);
    if (stage.source) {
      later_(call.scratch + *stage.source + offset * total_bytes_, tile.rows, nullptr, totals.data());
    } else {
      std::array<float, kTileRows> centres;
      if (stage.centres) find_centres(call, *stage.centres, tile.row(), {centres.data(), count});
      first_(call.inputs[0] + offset * element_bytes_, tile.rows,
             stage.centres ? centres.data() : kNoCentres.data(), totals.data());
    }
    const size_t slot = tile.offset(stage.tiles.segments(), tile.segment);
    if (stage.target || finish_ == nullptr) {
      std::byte* target = stage.target ? call.scratch + *stage.target : call.outputs[0];
      std::memcpy(target + slot * total_bytes_, totals.data(), count * total_bytes_);
    } else {
      finish_(totals.data(), count, stage.divisor, call.outputs[0] + slot * element_bytes_);
    }
  }

  Reducer reducer_;
  std::vector<bool> reduced_;  // For each physical axis.
  FoldRows first_;
  FoldRows later_;
  Finish finish_;
  size_t element_bytes_;
  size_t total_bytes_;
  int threads_;
};

KernelPtr make_reduce(const Node& node, const KernelContext& context) {
  return std::make_unique<ReduceKernel>(node, *Reducer::of(node), context.workers);
}

/// Within a region it takes whole images, which leaves [N,C] in the plain order whatever the layout.
std::optional<LayoutOffer> offer_reduce(const Node& node, Layout region, const KernelContext& /*context*/) {
  const auto reducer = Reducer::of(node);
  if (!reducer || fold_microkernel(reducer->fold) == nullptr) return std::nullopt;
  const ir::Type& input = node.input(0)->type();
  const auto reduces_images = [&] {
    const std::vector<bool>& reduced = reducer->reduced;
    return std::ranges::is_sorted(reduced) && std::ranges::count(reduced, false) == 2;
  };
  if (region != Layout::Plain && (reducer->has_centre || !fills_layout(input, region) || !reduces_images()))
    return std::nullopt;
  LayoutOffer offer = offer_through(node, region);
  if (node.output()->type().rank() != input.rank()) offer.outputs[0] = Layout::Plain;
  return offer;
}

}  // namespace

const KernelDef kReduce{.offer = offer_reduce, .make = make_reduce, .takes_free_sizes = true};

}  // namespace graphopt::cpu
