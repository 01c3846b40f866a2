#include "ops/data_movement/slicing.h"

#include <algorithm>

#include "ir/assumptions.h"
#include "ops/common/axes.h"
#include "ops/registry.h"
#include "tensor/elements.h"

namespace graphopt::ops {
namespace {

// No dimension is this long, so a bound or a step beyond it acts as this one does.
constexpr int64_t kBeyondAnySize = int64_t{1} << 50;

/// Counts a negative bound from the end and clamps it to [low, high]; nothing if that cannot be decided.
std::optional<Dim> place(Dim bound, const Dim& size, const Dim& low, const Dim& high) {
  if (bound.is_static()) {
    if (bound.value() >= kBeyondAnySize) return high;
    bound = bound.value() <= -kBeyondAnySize ? low : bound.value() < 0 ? bound + size : bound;
  } else if ((-1 - bound).at_least(0)) {
    bound = bound + size;
  } else if (!ir::assume_at_least(bound, 0)) {
    return std::nullopt;
  }
  if ((bound - high).at_least(0)) return high;
  if ((low - bound).at_least(0)) return (high - low).at_least(0) ? std::optional(low) : std::nullopt;
  if (ir::assume_within(bound, low, high)) return bound;
  const bool is_only_capped = (bound - low).at_least(0) && high.is_static() && high.at_least(0);
  return is_only_capped ? std::optional(bound.capped(high.value())) : std::nullopt;
}

/// The map of a block that starts at `first` on one axis.
IndexMap shifted_map(const Shape& shape, size_t axis, int64_t first) {
  IndexMap map = identity_map(shape);
  for (int64_t& position : map[axis].positions) position += first;
  return map;
}

}  // namespace

Slice::Selection Slice::select(const Dim& size, const Dim& start, const Dim& end, int64_t step) {
  if (step == 0) fail(ErrorCode::InvalidModel, "a step is zero");
  if (size == 0) return {0, 0};
  const bool forwards = step > 0;
  const Dim high = forwards ? size : size - 1;
  const auto first = place(start, size, 0, high);
  const auto last = place(end, size, forwards ? 0 : -1, high);
  if (!first || !last) return {0, Dim::unknown()};
  const Dim span = forwards ? *last - *first : *first - *last;
  if (!ir::assume_at_least(span, 0)) return {0, span.is_static() ? 0 : Dim::unknown()};
  return {*first, span.ceil_divide(std::abs(std::clamp(step, -kBeyondAnySize, kBeyondAnySize)))};
}

void Slice::infer(Inference& inference) const {
  Dims dims = inference.dims(0);
  const auto count = inference.list_length(1);
  if (count > dims.size()) inference.reject("it has more starts than the input has axes");
  const auto named =
      inference.has(3) ? inference.ints(3) : first_integers(static_cast<int64_t>(count.value_or(0)));
  if (!count || !named) return inference.set_unknown_dims(dims.size());

  const std::vector<size_t> axes = resolve_axes(*named, dims.size());
  const auto starts = inference.contents(1);
  const auto ends = inference.contents(2);
  const auto steps = inference.has(4) ? inference.ints(4) : Ints(*count, 1);
  if (axes.size() != *count || (ends && ends->size() != *count) || (steps && steps->size() != *count)) {
    inference.reject("its starts, ends, axes and steps must have one length");
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    Dim& dim = dims[axes[i]];
    dim = starts && ends && steps ? select(dim, (*starts)[i], (*ends)[i], (*steps)[i]).count : Dim::unknown();
  }
  inference.set_dims(std::move(dims));
}

std::optional<IndexMap> Slice::index_map(const Shape& input, Inputs parameters, size_t /*output*/,
                                         const Shape& result) const {
  const Ints starts = read_elements<int64_t>(parameters[1]);
  const Ints ends = read_elements<int64_t>(parameters[2]);
  const Ints axes =
      parameters[3] ? read_elements<int64_t>(parameters[3]) : first_integers(std::ssize(starts));
  const Ints steps = parameters[4] ? read_elements<int64_t>(parameters[4]) : Ints(starts.size(), 1);
  IndexMap map = identity_map(result);
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = resolve_axis(axes[i], input.size());
    const int64_t first = select(input[axis], starts[i], ends[i], steps[i]).first.value();
    for (int64_t& position : map[axis].positions) position = first + position * steps[i];
  }
  return map;
}

Dims Split::part_sizes(const Inference& inference, const Dim& size) const {
  const auto count = static_cast<int64_t>(inference.output_count());
  if (!inference.has(1)) {
    if (num_outputs != count)
      inference.reject("num_outputs is {}, but it has {} outputs", num_outputs, count);
    Dims sizes(count, size.ceil_divide(count));
    sizes.back() = size - sizes.front() * (count - 1);
    return sizes;
  }
  auto sizes = inference.contents(1);
  if (!sizes) std::ranges::generate(sizes.emplace(count), Dim::unknown);
  if (std::ssize(*sizes) != count) inference.reject("it has {} sizes for {} outputs", sizes->size(), count);
  Dim total;
  for (const Dim& part : *sizes) total = total + part;
  inference.unify(total, size, "the sum of the parts and the dimension");
  return *sizes;
}

void Split::infer(Inference& inference) const {
  Dims dims = inference.dims(0);
  Dim& cut = dims[resolve_axis(axis, dims.size())];
  const Dims sizes = part_sizes(inference, cut);
  for (size_t i = 0; i < sizes.size(); ++i) {
    cut = sizes[i];
    inference.set_dims(dims, i);
  }
}

std::optional<IndexMap> Split::index_map(const Shape& input, Inputs parameters, size_t output,
                                         const Shape& result) const {
  const size_t cut = resolve_axis(axis, input.size());
  const Ints sizes = parameters[1] ? read_elements<int64_t>(parameters[1])
                                   : Ints(output, Dim(input[cut]).ceil_divide(num_outputs).value());
  int64_t first = 0;
  for (size_t i = 0; i < output; ++i) first += sizes[i];
  return shifted_map(result, cut, first);
}

void Split::compute(Inputs inputs, Outputs outputs) const {
  const size_t cut = resolve_axis(axis, inputs[0].shape().size());
  int64_t first = 0;
  for (Tensor& output : outputs) {
    if (output.size() > 0) copy_mapped(inputs[0], shifted_map(output.shape(), cut, first), output);
    first += output.shape()[cut];
  }
}

void Gather::infer(Inference& inference) const {
  Dims dims = inference.dims(0);
  const auto picked = dims.erase(dims.begin() + static_cast<int64_t>(resolve_axis(axis, dims.size())));
  dims.insert(picked, inference.dims(1).begin(), inference.dims(1).end());
  inference.set_dims(std::move(dims));
}

std::optional<IndexMap> Gather::index_map(const Shape& input, Inputs parameters, size_t /*output*/,
                                          const Shape& /*result*/) const {
  const size_t picked = resolve_axis(axis, input.size());
  IndexMap map = identity_map(input);
  map[picked].positions = read_elements<int64_t>(parameters[1]);
  for (int64_t& position : map[picked].positions) position = resolve_index(position, input[picked]);
  return map;
}

void add_slicing_ops(Registry& registry) { registry.add<Slice, Split, Gather>(); }

}  // namespace graphopt::ops
