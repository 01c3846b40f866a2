#include "cpu/ops/data_movement/physical.h"
#include "cpu/ops/data_movement/places.h"
#include "cpu/ops/data_movement/strided_copy.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"
#include "ops/data_movement/indexing.h"
#include "ops/data_movement/slicing.h"

// Ops that read at places which their second input gives, as in an embedding.

namespace graphopt::cpu {
namespace {

template <class Places>
Phase gather_slices(const Operands& operands, const Places& places, int threads) {
  const size_t slice_bytes = operands.output().byte_size() / places.count();
  return split(places.count(), lookup_microseconds(places.count(), slice_bytes), threads,
               [=, indices = IndexInput(operands, 1)](const KernelCall& call, size_t begin, size_t end) {
                 places.gather(indices.in(call), {begin, end},
                               {call.inputs[0], call.outputs[0], slice_bytes});
               });
}

AxisPlaces places_of(const ops::Gather& op, const Operands& operands) {
  const ir::Type& table = operands.input(0);
  const size_t axis = ops::resolve_axis(op.axis, table.rank());
  return AxisPlaces::shared_by_rows(size_of_axes(table, 0, axis), table.dims()[axis].value(),
                                    product(operands.input(1).dims()).value());
}

AxisPlaces places_of(const ops::GatherElements& op, const Operands& operands) {
  return AxisPlaces::of_elements(logical_extents(operands.input(0)), logical_extents(operands.input(1)),
                                 ops::resolve_axis(op.axis, operands.input(0).rank()));
}

/// The places of ReverseSequence, whose indices are the sequences' lengths.
class ReversedPlaces {
 public:
  ReversedPlaces(const ops::ReverseSequence& op, const ir::Type& data)
      : rows_(data.dims()[0].value()), columns_(data.dims()[1].value()), is_time_major_(op.time_axis == 0) {}

  size_t count() const { return rows_ * columns_; }

  void gather(Indices lengths, Share items, SliceCopy copy) const {
    const int64_t steps = is_time_major_ ? rows_ : columns_;
    const int64_t time_stride = is_time_major_ ? columns_ : 1;
    int64_t row = static_cast<int64_t>(items.begin) / columns_;
    int64_t column = static_cast<int64_t>(items.begin) % columns_;
    for (size_t item = items.begin; item < items.end; ++item) {
      const int64_t time = is_time_major_ ? row : column;
      const int64_t length = lengths[is_time_major_ ? column : row];
      if (length < 0 || length > steps) ops::checked_length(length, steps);
      const size_t place = item + (time < length ? (length - 1 - 2 * time) * time_stride : 0);
      copy_bytes(copy.from + place * copy.slice_bytes, copy.to + item * copy.slice_bytes, copy.slice_bytes);
      if (++column < columns_) continue;
      column = 0;
      ++row;
    }
  }

 private:
  int64_t rows_;
  int64_t columns_;
  bool is_time_major_;
};

class LookupKernel final : public target::Kernel {
 public:
  LookupKernel(const Node& /*node*/, Workers workers) : threads_(workers.threads()) {
    info_.name = "copy:lookup";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const ir::Op& op = operands.node().op();
    const auto from = [&](const auto& places) { return gather_slices(operands, places, threads_); };
    if (const auto* gather = op.as<ops::Gather>()) return from(places_of(*gather, operands));
    if (const auto* gather = op.as<ops::GatherElements>()) return from(places_of(*gather, operands));
    if (const auto* gather = op.as<ops::GatherNd>()) return from(TuplePlaces(operands, gather->batch_dims));
    return from(ReversedPlaces(*op.as<ops::ReverseSequence>(), operands.input(0)));
  }

 private:
  int threads_;
};

std::optional<LayoutOffer> offer_gather(const Node& node, Layout region, const KernelContext& /*context*/) {
  const bool fits = node.op().is<ops::Gather, ops::GatherElements, ops::GatherNd, ops::ReverseSequence>();
  return fits && region == Layout::Plain ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kGather{.offer = offer_gather, .make = construct<LookupKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
