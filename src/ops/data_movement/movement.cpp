#include "ops/data_movement/movement.h"

#include <algorithm>

#include "ops/common/axes.h"
#include "ops/data_movement/padding.h"
#include "ops/registry.h"
#include "tensor/elements.h"

namespace graphopt::ops {
namespace {

struct Tile : Definition<Tile, DataMovementOp> {
  static constexpr std::string_view kName = "Tile";
  static Signature describe() { return Expand::describe(); }

  void infer(Inference& inference) const override {
    Dims dims = inference.dims(0);
    const auto repeats = sizes_in(inference, 1);
    if (!repeats) return inference.set_unknown_dims(dims.size());
    if (repeats->size() != dims.size()) inference.reject("it needs one repeat count for each axis");
    for (size_t axis = 0; axis < dims.size(); ++axis) dims[axis] = dims[axis] * (*repeats)[axis];
    inference.set_dims(std::move(dims));
  }

  std::optional<IndexMap> index_map(const Shape& input, Inputs /*parameters*/, size_t /*output*/,
                                    const Shape& result) const override {
    IndexMap map = identity_map(result);
    for (SourceAxis& source : map) {
      for (int64_t& position : source.positions) position %= input[source.axis];
    }
    return map;
  }
};

/// For pads that depend on the shapes.
Dims padded(Dims dims, const Dims& pads, const Ints& named_axes) {
  Pad::margins(dims.size(), Ints(pads.size()), named_axes);  // Checks their number.
  for (size_t i = 0; const size_t axis : resolve_axes(named_axes, dims.size())) {
    const Dim growth = pads[i] + pads[i + named_axes.size()];
    dims[axis] = growth.mentions_unknown() ? Dim::unknown() : dims[axis] + growth;
    ++i;
  }
  return dims;
}

}  // namespace

std::optional<Dims> sizes_in(const Inference& inference, size_t input) {
  const auto length = inference.list_length(input);
  ir::check_rank(length.value_or(0));
  auto sizes = inference.contents(input);
  if (sizes && std::ranges::any_of(*sizes, [](const Dim& size) { return (-1 - size).at_least(0); })) {
    inference.reject("the sizes {} include a negative one", *sizes);
  }
  if (!sizes && length) std::ranges::generate(sizes.emplace(*length), Dim::unknown);
  return sizes;
}

Transpose Transpose::of_matrices(size_t rank) {
  if (rank < 2) fail(ErrorCode::InvalidModel, "only matrices can be transposed");
  Ints axes = first_integers(static_cast<int64_t>(rank));
  std::swap(axes[rank - 2], axes[rank - 1]);
  return Transpose(std::move(axes));
}

std::vector<size_t> Transpose::order(size_t rank) const {
  Ints axes = perm.empty() ? first_integers(static_cast<int64_t>(rank)) : perm;
  if (perm.empty()) std::ranges::reverse(axes);
  if (axes.size() != rank) fail(ErrorCode::InvalidModel, "perm = {} does not fit rank {}", perm, rank);
  return resolve_axes(axes, rank);
}

void Transpose::infer(Inference& inference) const {
  Dims dims;
  for (const size_t axis : order(inference.rank(0))) dims.push_back(inference.dims(0)[axis]);
  inference.set_dims(std::move(dims));
}

std::optional<IndexMap> Transpose::index_map(const Shape& input, Inputs /*parameters*/, size_t /*output*/,
                                             const Shape& /*result*/) const {
  IndexMap map;
  for (const size_t axis : order(input.size())) map.push_back({axis, first_integers(input[axis])});
  return map;
}

std::vector<Pad::Margin> Pad::margins(size_t rank, const Ints& pads, const Ints& named_axes) {
  const std::vector<size_t> axes = resolve_axes(named_axes, rank);
  if (pads.size() != 2 * axes.size())
    fail(ErrorCode::InvalidModel, "it needs two pads for each of {} axes", axes.size());
  std::vector<Margin> all(rank);
  for (size_t i = 0; i < axes.size(); ++i) all[axes[i]] = {pads[i], pads[i + axes.size()]};
  return all;
}

void Pad::infer(Inference& inference) const {
  Dims dims = inference.dims(0);
  if (inference.has(2)) inference.unify(product(inference.dims(2)), 1, "the sizes of the value and a scalar");
  const auto pads = inference.ints(1);
  const auto named = inference.has(3) ? inference.ints(3) : first_integers(std::ssize(dims));
  if (!named || !inference.contents(1)) return inference.set_unknown_dims(dims.size());
  if (!pads) return inference.set_dims(padded(std::move(dims), *inference.contents(1), *named));

  const std::vector<Margin> all = margins(dims.size(), *pads, *named);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const auto [before, after] = all[axis];
    const Dim kept = dims[axis] + std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
    const bool needs_source = mode != Mode::Constant && (before > 0 || after > 0);
    if (kept.is_static() && kept.value() < (needs_source ? 1 : 0)) {
      inference.reject("the pads {} leave nothing of axis {}", *pads, axis);
    }
    dims[axis] = dims[axis] + before + after;
  }
  inference.set_dims(std::move(dims));
}

std::optional<IndexMap> Pad::index_map(const Shape& input, Inputs parameters, size_t /*output*/,
                                       const Shape& result) const {
  const std::vector<Margin> all =
      margins(input.size(), read_elements<int64_t>(parameters[1]),
              parameters[3] ? read_elements<int64_t>(parameters[3]) : first_integers(std::ssize(input)));
  IndexMap map = identity_map(result);
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const auto [before, after] = all[axis];
    const int64_t first = std::max<int64_t>(-before, 0);
    const int64_t kept = input[axis] - first + std::min<int64_t>(after, 0);
    for (int64_t& position : map[axis].positions) {
      const int64_t inner = position - std::max<int64_t>(before, 0);
      if (inner >= 0 && inner < kept) {
        position = first + inner;
      } else {
        position = mode == Mode::Constant ? SourceAxis::kFill : first + fold_position(inner, kept, mode);
      }
    }
  }
  return map;
}

void Expand::infer(Inference& inference) const {
  if (const auto target = sizes_in(inference, 1)) inference.set_dims(broadcast(inference.dims(0), *target));
}

std::optional<IndexMap> Expand::index_map(const Shape& input, Inputs /*parameters*/, size_t /*output*/,
                                          const Shape& result) const {
  return broadcast_map(input, result);
}

size_t Concat::resolved_axis(size_t rank) const {
  if (!axis) fail(ErrorCode::InvalidModel, "the attribute \"axis\" is missing");
  return resolve_axis(*axis, rank);
}

void Concat::infer(Inference& inference) const {
  Dims dims = inference.dims(0);
  const size_t joined = resolved_axis(dims.size());
  Dim length;
  std::optional<Dims> binding;
  for (size_t i = 0; i < inference.inputs().size(); ++i) {
    const Dims& next = inference.dims(i);
    if (next.size() != dims.size()) inference.reject("its inputs must have one rank");
    length = length + next[joined];
    if (!next[joined].at_least(1)) continue;
    if (!binding) binding = next;
    for (size_t a = 0; a < dims.size(); ++a) {
      if (a != joined) (*binding)[a] = inference.unify((*binding)[a], next[a], "the other dimensions");
    }
  }
  if (binding) {
    dims = *std::move(binding);
  } else {
    // Any input that may have elements may be the one that decides.
    for (size_t i = 1; i < inference.inputs().size(); ++i) {
      const Dims& next = inference.dims(i);
      for (size_t a = 0; a < dims.size() && next[joined] != 0; ++a) {
        if (dims[a] != next[a]) dims[a] = Dim::unknown();
      }
    }
  }
  dims[joined] = length;
  inference.set_dims(std::move(dims));
}

void Concat::compute(Inputs inputs, Outputs outputs) const {
  const int64_t rows = split_at(outputs[0].shape(), resolved_axis(outputs[0].shape().size())).outer;
  size_t next = 0;
  for (int64_t row = 0; row < rows; ++row) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const size_t length = inputs[i].size() / rows;
      copy_elements(inputs[i], row * length, outputs[0], next, length);
      next += length;
    }
  }
}

void add_movement_ops(Registry& registry) { registry.add<Transpose, Expand, Tile, Concat, Pad>(); }

}  // namespace graphopt::ops
