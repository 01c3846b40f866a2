#include <algorithm>
#include <array>
#include <cstring>

#include "base/rounding.h"
#include "cpu/ops/data_movement/fill.h"
#include "cpu/ops/data_movement/physical.h"
#include "cpu/ops/data_movement/places.h"
#include "cpu/ops/data_movement/strided_copy.h"
#include "cpu/ops/data_movement/updates.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"
#include "platform/interruption.h"

// Ops that write at places which a tensor gives. One phase prepares the result, and the next applies the
// updates. Those for one place all belong to one task, which takes them in the model's order.

namespace graphopt::cpu {
namespace {

/// Applies the updates in one input at the places that the second input gives.
template <class Places>
class Scatter {
 public:
  Scatter(const Operands& operands, Places places, size_t update_input, ApplyUpdates apply,
          size_t slice_bytes)
      : places_(std::move(places)),
        indices_(operands, 1),
        update_input_(update_input),
        apply_(apply),
        slice_bytes_(slice_bytes) {}

  size_t count() const { return places_.count(); }
  double microseconds() const { return 2 * lookup_microseconds(count(), slice_bytes_); }

  void run(const KernelCall& call, Share updates, Share owned = {0, SIZE_MAX}) const {
    if constexpr (std::is_same_v<Places, AxisPlaces>) {
      if (apply_ == replacing_) return replace(call, updates);
    }
    std::array<size_t, 512> places;
    for (size_t first = updates.begin; first < updates.end; first += places.size()) {
      if (first > updates.begin) check_interruption();
      const Share block(first, std::min(first + places.size(), updates.end));
      places_.locate(indices_.in(call), block, places.data());
      apply_({std::span(places).first(block.size()), call.inputs[update_input_] + first * slice_bytes_,
              call.outputs[0], slice_bytes_, owned});
    }
  }

 private:
  /// With no list of places in between.
  void replace(const KernelCall& call, Share updates) const {
    constexpr size_t kBlock = size_t{1} << 16;
    for (size_t first = updates.begin; first < updates.end; first += kBlock) {
      if (first > updates.begin) check_interruption();
      places_.scatter(indices_.in(call), {first, std::min(first + kBlock, updates.end)},
                      {call.inputs[update_input_], call.outputs[0], slice_bytes_});
    }
  }

  Places places_;
  IndexInput indices_;
  size_t update_input_;
  ApplyUpdates apply_;
  ApplyUpdates replacing_ = updates_for(ops::Merge::Replace, ElementType::Undefined);
  size_t slice_bytes_;
};

/// Updates can meet only if they differ in nothing but their position on the axis. So tasks take rows, and
/// where those are few, bands of columns.
Phase scatter_by_rows(Scatter<AxisPlaces> scatter, const ops::AxisSplit& updates, int threads) {
  constexpr int64_t kNarrowestBand = 32;
  const size_t length = updates.length;
  const size_t columns = updates.inner;
  const size_t bands = std::max<int64_t>(
      1, std::min(updates.inner / kNarrowestBand, divide_up(int64_t{threads}, updates.outer)));
  const double microseconds = scatter.microseconds();
  return split(updates.outer * bands, microseconds, threads,
               [=, scatter = std::move(scatter)](const KernelCall& call, size_t begin, size_t end) {
                 if (begin % bands == 0 && end % bands == 0)
                   return scatter.run(call,
                                      {begin / bands * length * columns, end / bands * length * columns});
                 for (size_t item = begin; item < end; ++item) {
                   const Share band(columns, bands, item % bands);
                   for (size_t position = 0; position < length; ++position) {
                     const size_t first = (item / bands * length + position) * columns;
                     scatter.run(call, {first + band.begin, first + band.end});
                   }
                   check_interruption();
                 }
               });
}

Phase scatter_elements(const ops::ScatterElements& op, const Operands& operands, ApplyUpdates apply,
                       int threads) {
  const ir::Type& indices = operands.input(1);
  const size_t axis = ops::resolve_axis(op.axis, indices.rank());
  AxisPlaces places =
      AxisPlaces::of_elements(logical_extents(operands.input(0)), logical_extents(indices), axis);
  return scatter_by_rows({operands, std::move(places), 2, apply, element_bytes(operands.output())},
                         {size_of_axes(indices, 0, axis), indices.dims()[axis].value(),
                          size_of_axes(indices, axis + 1, indices.rank())},
                         threads);
}

/// Each task owns a part of the result, and reads all indices. That pays only for long slices.
Phase scatter_slices(const Operands& operands, ApplyUpdates apply, int threads) {
  constexpr size_t kBytesPerOwner = 128;
  const TuplePlaces places(operands, 0);
  const size_t slices = operands.output().byte_size() / places.slice_bytes();
  Scatter scatter(operands, places, 2, apply, places.slice_bytes());
  const size_t owners =
      std::clamp<size_t>(std::min(slices, places.slice_bytes() / kBytesPerOwner), 1, threads);
  const double microseconds = scatter.microseconds();
  return split(owners, microseconds, threads,
               [=, scatter = std::move(scatter)](const KernelCall& call, size_t begin, size_t end) {
                 scatter.run(call, {0, scatter.count()}, {slices * begin / owners, slices * end / owners});
               });
}

/// Any index may point anywhere in the result, which is taken as a list.
Phase unpool(const Operands& operands, ApplyUpdates apply) {
  const int64_t count = product(operands.input(0).dims()).value();
  AxisPlaces places = AxisPlaces::shared_by_rows(1, product(operands.output().dims()).value(), count);
  return scatter_by_rows({operands, std::move(places), 0, apply, element_bytes(operands.output())},
                         {1, count, 1}, 1);
}

Phase write_into_cache(const ops::TensorScatter& op, const Operands& operands, int threads) {
  const ir::Type& cache = operands.output();
  const size_t axis = ops::resolve_axis(op.axis, cache.rank());
  const size_t rows = size_of_axes(cache, 0, axis);
  const size_t rows_per_entry = size_of_axes(cache, 1, axis);
  const int64_t capacity = cache.dims()[axis].value();
  const int64_t length = operands.input(1).dims()[axis].value();
  const size_t slice_bytes = size_of_axes(cache, axis + 1, cache.rank()) * element_bytes(cache);
  const auto starts = operands.has(2) ? std::optional(IndexInput(operands, 2)) : std::nullopt;
  return split(rows, lookup_microseconds(rows, length * slice_bytes), threads,
               [=](const KernelCall& call, size_t begin, size_t end) {
                 for (size_t row = begin; row < end; ++row) {
                   const int64_t start = starts ? starts->in(call)[row / rows_per_entry] : 0;
                   int64_t position = op.first_position(start, length, capacity);
                   for (int64_t done = 0; done < length; position = 0) {
                     const int64_t count = std::min(length - done, capacity - position);
                     std::memcpy(call.outputs[0] + (row * capacity + position) * slice_bytes,
                                 call.inputs[1] + (row * length + done) * slice_bytes, count * slice_bytes);
                     done += count;
                   }
                 }
               });
}

ApplyUpdates updates_of(const Node& node) {
  ops::Merge merge = ops::Merge::Replace;
  if (const auto* scatter = node.op().as<ops::ScatterElements>()) merge = scatter->merge;
  if (const auto* scatter = node.op().as<ops::ScatterNd>()) merge = scatter->merge;
  return updates_for(merge, node.output()->type().element());
}

bool is_unpooling(const Node& node) { return node.op().name() == "MaxUnpool"; }

class ScatterKernel final : public target::Kernel {
 public:
  ScatterKernel(const Node& node, Workers workers) : apply_(updates_of(node)), threads_(workers.threads()) {
    info_ = {.name = "copy:scatter", .prepacked_inputs = size_operands(node)};
    if (!is_unpooling(node)) info_.overwritable_inputs = {0};
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const bool unpools = is_unpooling(operands.node());
    BoundKernel bound = unpools ? fill_phase(operands, 0, {element_bytes(operands.output())}, threads_)
                                : copy_phase(operands, threads_);
    if (operands.node().op().is<ops::ScatterElements, ops::ScatterNd>() && operands.input(2).is_empty())
      return bound;
    bound.phases.push_back(unpools ? unpool(operands, apply_) : update(operands));
    return bound;
  }

 private:
  Phase update(const Operands& operands) const {
    const ir::Op& op = operands.node().op();
    if (const auto* scatter = op.as<ops::TensorScatter>())
      return write_into_cache(*scatter, operands, threads_);
    if (const auto* scatter = op.as<ops::ScatterElements>())
      return scatter_elements(*scatter, operands, apply_, threads_);
    return scatter_slices(operands, apply_, threads_);
  }

  ApplyUpdates apply_;
  int threads_;
};

std::optional<LayoutOffer> offer_scatter(const Node& node, Layout region, const KernelContext& /*context*/) {
  const bool is_scatter =
      node.op().is<ops::ScatterElements, ops::ScatterNd, ops::TensorScatter>() || is_unpooling(node);
  if (!is_scatter || region != Layout::Plain || updates_of(node) == nullptr) return std::nullopt;
  return offer_through(node, region);
}

}  // namespace

const KernelDef kScatter{.offer = offer_scatter, .make = construct<ScatterKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
