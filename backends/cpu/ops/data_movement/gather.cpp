#include <cstring>

#include "cpu/ops/common/tasks.h"
#include "cpu/ops/data_movement/physical.h"
#include "cpu/ops/data_movement/strided_copy.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"
#include "ops/data_movement/indexing.h"
#include "ops/data_movement/slicing.h"

// Gathers and scatters with indices that are known only at run time, as in an embedding.

namespace graphopt::cpu {
namespace {

/// The elements of a call's second input.
class IndexReader {
 public:
  explicit IndexReader(const Operands& operands)
      : are_long_(operands.input(1).element() == ElementType::Int64) {}

  /// Refuses one that is out of range.
  int64_t position(const KernelCall& call, size_t number, int64_t size) const {
    const int64_t index = are_long_ ? call.input<int64_t>(1)[number] : call.input<int32_t>(1)[number];
    return index >= 0 && index < size ? index : ops::resolve_index(index, size);
  }

 private:
  bool are_long_;
};

size_t size_of_axes(const ir::Dims& dims, size_t first, size_t end) {
  return product(dims.begin() + first, dims.begin() + end).value();
}

double lookup_microseconds(size_t lookups, size_t bytes_each) {
  constexpr double kLookupsPerMicrosecond = 300;
  return streaming_microseconds(2 * lookups * bytes_each) + product_of(lookups) / kLookupsPerMicrosecond;
}

/// A phase that fills the output with `count` slices, of which source(call, i) gives the number in the input.
template <class Source>
Phase gather_slices(size_t count, size_t slice_bytes, int threads, Source source) {
  return split(count, lookup_microseconds(count, slice_bytes), threads,
               [=, source = std::move(source)](const KernelCall& call, size_t begin, size_t end) {
                 with_constant_size(slice_bytes, [&](auto size) {
                   for (size_t i = begin; i < end; ++i)
                     std::memcpy(call.outputs[0] + i * size, call.inputs[0] + source(call, i) * size, size);
                 });
               });
}

BoundKernel bind_gather(const Operands& operands, int threads) {
  const ir::Dims& table = operands.input(0).dims();
  const size_t axis = ops::resolve_axis(operands.node().op().as<ops::Gather>()->axis, table.size());
  const size_t count = product(operands.input(1).dims()).value();
  return gather_slices(size_of_axes(table, 0, axis) * count,
                       size_of_axes(table, axis + 1, table.size()) * element_bytes(operands.output()),
                       threads,
                       [count, length = table[axis].value(), indices = IndexReader(operands)](
                           const KernelCall& call, size_t i) {
                         return i / count * length + indices.position(call, i % count, length);
                       });
}

BoundKernel bind_gather_elements(const Operands& operands, int threads) {
  const ir::Dims& result = operands.output().dims();
  const size_t axis = ops::resolve_axis(operands.node().op().as<ops::GatherElements>()->axis, result.size());
  const AxisStrides strides = dense_strides(operands.input(0));
  CopyLoops loops;  // Innermost first, and standing still along the axis.
  for (size_t i = result.size(); i-- > 0;)
    loops.push_back({result[i].value(), i == axis ? 0 : strides[i].value()});
  return gather_slices(
      product(result).value(), element_bytes(operands.output()), threads,
      [loops = std::move(loops), length = operands.input(0).dims()[axis].value(),
       stride = strides[axis].value(), indices = IndexReader(operands)](const KernelCall& call, size_t i) {
        size_t element = indices.position(call, i, length) * stride;
        for (auto loop = loops.begin(); i > 0; i /= loop++->extent) element += i % loop->extent * loop->from;
        return element;
      });
}

/// The slices of the first input that the tuples in the second name.
class TupleSlices {
 public:
  TupleSlices(const Operands& operands, size_t batch_dims) : indices_(operands) {
    const ir::Dims& data = operands.input(0).dims();
    const ir::Dims& tuples = operands.input(1).dims();
    const size_t indexed = batch_dims + tuples.back().value();
    for (size_t axis = batch_dims; axis < indexed; ++axis) sizes_.push_back(data[axis].value());
    count_ = size_of_axes(tuples, 0, tuples.size() - 1);
    per_batch_ = size_of_axes(tuples, batch_dims, tuples.size() - 1);
    bytes_ = size_of_axes(data, indexed, data.size()) * element_bytes(operands.input(0));
  }

  size_t count() const { return count_; }
  size_t bytes() const { return bytes_; }

  size_t operator()(const KernelCall& call, size_t tuple) const {
    size_t slice = tuple / per_batch_;
    for (size_t i = 0; i < sizes_.size(); ++i)
      slice = slice * sizes_[i] + indices_.position(call, tuple * sizes_.size() + i, sizes_[i]);
    return slice;
  }

 private:
  IndexReader indices_;
  SmallVector<int64_t, 4> sizes_;
  size_t count_;
  size_t per_batch_;
  size_t bytes_;
};

BoundKernel bind_gather_nd(const Operands& operands, int threads) {
  const TupleSlices slices(operands, operands.node().op().as<ops::GatherNd>()->batch_dims);
  return gather_slices(slices.count(), slices.bytes(), threads, slices);
}

/// The updates are one task, as the last of several for one slice must win.
BoundKernel bind_scatter_nd(const Operands& operands, int threads) {
  StridedCopies copy(1);
  copy.add({}, {}, {{static_cast<int64_t>(operands.output().byte_size()), 1, 1}});
  BoundKernel bound = std::move(copy).phase(threads);
  const TupleSlices slices(operands, 0);
  bound.phases.push_back({.microseconds = lookup_microseconds(slices.count(), slices.bytes()),
                          .run = [=](const KernelCall& call, const Task& /*task*/) {
                            with_constant_size(slices.bytes(), [&](auto size) {
                              for (size_t i = 0; i < slices.count(); ++i)
                                std::memcpy(call.outputs[0] + slices(call, i) * size,
                                            call.inputs[2] + i * size, size);
                            });
                          }});
  return bound;
}

class LookupKernel final : public target::Kernel {
 public:
  LookupKernel(const Node& node, Workers workers) : threads_(workers.threads()) {
    info_.name = node.op().is<ops::ScatterNd>() ? "copy:scatter" : "copy:lookup";
    if (node.op().is<ops::ScatterNd>()) info_.overwritable_inputs = {0};
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const ir::Op& op = operands.node().op();
    if (op.is<ops::Gather>()) return bind_gather(operands, threads_);
    if (op.is<ops::GatherElements>()) return bind_gather_elements(operands, threads_);
    return op.is<ops::GatherNd>() ? bind_gather_nd(operands, threads_) : bind_scatter_nd(operands, threads_);
  }

 private:
  int threads_;
};

std::optional<LayoutOffer> offer_gather(const Node& node, Layout region, const KernelContext& /*context*/) {
  const auto* scatter = node.op().as<ops::ScatterNd>();
  const bool fits = scatter != nullptr ? scatter->merge == ops::Merge::Replace
                                       : node.op().is<ops::Gather, ops::GatherElements, ops::GatherNd>();
  return fits && region == Layout::Plain ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kGather{.offer = offer_gather, .make = construct<LookupKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
