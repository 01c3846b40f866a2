#include "ops/data_movement/index_map.h"

#include <algorithm>

#include "gpu/codegen/copy.h"
#include "gpu/codegen/family.h"
#include "ops/common/parameters.h"
#include "ops/image/resize.h"
#include "tensor/elements.h"

// Every op that states an index map. An axis whose positions lie evenly becomes a stride; the others are
// worked out by a formula or looked up in a table.

namespace graphopt::gpu::codegen {
namespace {

using ops::Ints;
using ops::SourceAxis;

/// Why the numbers in an entry of the map may be others in another plan.
struct Freedom {
  bool of_parameters;
  bool of_length;

  Extent parameter(int64_t value) const { return of_parameters ? Extent::free(value) : value; }
  Extent position(int64_t value) const { return of_parameters || of_length ? Extent::free(value) : value; }
};

/// An entry of the map whose positions do not lie evenly.
struct Lookup {
  Ints positions;
  Extents counting;  ///< Strides that give the place among the positions.
  size_t axis;       ///< Of the source, which gets the position as its coordinate.
  Freedom freedom;
};

struct MappedCopy {
  Copy copy;
  std::vector<Lookup> lookups;
};

template <class Formula>
bool follows(std::span<const int64_t> positions, Formula formula) {
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    if (positions[i] != formula(i)) return false;
  }
  return true;
}

/// Strides that count through the next axes of `shape`, as many as hold `count` positions.
Extents take_axes(const Extents& shape, size_t& next, int64_t count) {
  const size_t first = next;
  for (; count > 1; ++next) count /= shape[next].value();
  Extents counting(shape.size());
  Extent stride = 1;
  for (size_t axis = next; axis-- > first; stride *= shape[axis]) counting[axis] = stride;
  return counting;
}

MappedCopy mapped_copy(const TensorView& input, const ops::IndexMap& map, const TensorView& to,
                       bool has_free_parameters) {
  MappedCopy mapped{{TensorView{input.operand, input.element, to.shape, Extents(to.shape.size())}, to}};
  Source& from = mapped.copy.from;
  size_t next_axis = 0;
  for (const auto& [axis, positions] : map) {
    const Extents counting = take_axes(to.shape, next_axis, std::ssize(positions));
    if (axis == SourceAxis::kNew) continue;
    const Extent length = input.shape[axis];
    const Freedom freedom{has_free_parameters, length.is_free()};

    // Filled positions stand only at the two ends.
    const auto is_read = [](int64_t position) { return position != SourceAxis::kFill; };
    const int64_t margin = std::ranges::find_if(positions, is_read) - positions.begin();
    const auto read = std::span(positions).subspan(margin, std::ranges::count_if(positions, is_read));
    if (read.size() < positions.size())
      from.bounds.push_back({counting, freedom.parameter(-margin), freedom.position(std::ssize(read))});
    if (read.empty()) continue;

    const int64_t step = read.size() > 1 ? read[1] - read[0] : 0;
    if (follows(read, [&](int64_t i) { return read[0] + i * step; })) {
      const int64_t start = read[0] - margin * step;
      // An axis that passes whole keeps its alignment, whatever is done to the others.
      const bool is_whole = start == 0 && (length == std::ssize(read) || length == 1);
      if (!is_whole) from.view.origin += freedom.position(start) * input.strides[axis];
      for (size_t i = 0; i < counting.size(); ++i) {
        if (!counting[i].is(0)) from.view.strides[i] += counting[i] * step * input.strides[axis];
      }
    } else {
      mapped.lookups.push_back(
          {positions, counting, add_axis(from.view, length, input.strides[axis]), freedom});
    }
  }
  return mapped;
}

Index look_up(Writer& writer, const Lookup& lookup, const Position& at) {
  const Ints& positions = lookup.positions;
  const Index place = at.offset(lookup.counting);
  const int64_t repeats = std::max<int64_t>(std::ranges::count(positions, 0), 1);
  if (follows(positions, [&](int64_t i) { return i / repeats; }))
    return place / lookup.freedom.parameter(repeats);
  const int64_t period = std::ranges::max(positions) + 1;
  if (follows(positions, [&](int64_t i) { return i % period; }))
    return place % lookup.freedom.position(period);
  const TensorView table = table_view(make_tensor(ElementType::UInt32, {std::ssize(positions)}, positions));
  return Index(writer.load_one(table, Position().with(place, Walk(table))));
}

Launch lookup_launch(const MappedCopy& mapped) {
  Writer writer("rearrange");
  Position at = writer.spread(Walk(mapped.copy.to), mapped.copy.lanes());
  for (const Lookup& lookup : mapped.lookups)
    at = at.with(look_up(writer, lookup, at), Walk(mapped.copy.from.view.shape, {lookup.axis}));
  mapped.copy.write(writer, at);
  return writer.finish();
}

LaunchSequence make_data_movement(const ir::Node& node) {
  const auto& op = dynamic_cast<const ops::DataMovementOp&>(node.op());
  const std::vector<Tensor> known = *ops::known_parameters(node);
  const ir::Inputs parameters(known);
  const TensorView input = input_view(node, 0);
  const bool has_free_parameters = std::ranges::any_of(node.inputs().subspan(1), varies_with_sizes);

  LaunchSequence sequence;
  std::vector<Copy> parts;
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    const TensorView to = output_view(node, i);
    if (count_of(to.shape) == 0) {
      parts.push_back({input, to});
      continue;
    }
    const auto map = op.index_map(values_of(input.shape), parameters, i, values_of(to.shape));
    MappedCopy mapped = mapped_copy(input, *map, to, has_free_parameters);
    mapped.copy.fill = op.fill_value(parameters);
    if (mapped.lookups.empty()) {
      parts.push_back(std::move(mapped.copy));
    } else {
      sequence.launches.push_back(lookup_launch(mapped));
    }
  }

  if (parts.size() == node.outputs().size()) sequence.output_offsets = aliasing_offsets(parts, Whole::Source);
  if (parts.size() == 1 && sequence.output_offsets.empty()) {
    sequence.launches.push_back(copy_launch("rearrange", parts[0]));
  } else {
    for (Launch& launch : part_launches("split", std::move(parts), Whole::Source))
      sequence.launches.push_back(std::move(launch));
  }
  return sequence;
}

bool covers_data_movement(const ir::Op& op) {
  const auto* resize = op.as<ops::Resize>();
  return resize != nullptr ? resize->only_picks() : dynamic_cast<const ops::DataMovementOp*>(&op) != nullptr;
}

}  // namespace

const Family kDataMovement{covers_data_movement, parameter_refusal, [](const ir::Node& node) {
                             return sole_candidate("rearrange", node, make_data_movement);
                           }};

}  // namespace graphopt::gpu::codegen
