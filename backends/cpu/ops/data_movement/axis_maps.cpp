#include "cpu/ops/data_movement/axis_maps.h"

#include <algorithm>
#include <array>

#include "cpu/ops/image/resize_axes.h"
#include "ops/common/axes.h"
#include "ops/data_movement/movement.h"
#include "ops/data_movement/padding.h"
#include "ops/data_movement/slicing.h"
#include "tensor/elements.h"

namespace graphopt::cpu {
namespace {

using ir::Dim;
using ir::Dims;
using ir::Ints;

/// Nothing if only a run knows them.
std::optional<Dims> integers_in(const Operands& operands, size_t input) {
  return ir::Inference(operands.input_facts(), {}).contents(input);
}

bool are_known(const std::optional<Dims>& integers) {
  return integers && std::ranges::all_of(*integers, &Dim::is_static);
}

AxisMaps identity_maps(const Dims& dims) {
  AxisMaps maps;
  for (const Dim& dim : dims) maps.push_back({maps.size(), dim});
  return maps;
}

AxisMap open_map(size_t axis, const Dim& extent, int64_t step = 0) { return {axis, extent, 0, step, true}; }

AxisMaps open_maps(const Dims& dims) {
  AxisMaps maps;
  for (const Dim& dim : dims) maps.push_back(open_map(maps.size(), dim));
  return maps;
}

/// It drops a list whose steps are equal.
AxisMap listed_map(size_t axis, Ints positions) {
  const int64_t count = std::ssize(positions);
  const int64_t step = count > 1 ? positions[1] - positions[0] : 1;
  const auto is_uneven = [&](int64_t a, int64_t b) { return b - a != step; };
  if (std::ranges::adjacent_find(positions, is_uneven) == positions.end())
    return {axis, count, positions[0], step};
  return {.axis = axis, .extent = count, .before = count, .listed = std::move(positions)};
}

AxisMaps transpose_maps(const ops::Transpose& op, const Dims& input) {
  AxisMaps maps;
  for (const size_t axis : op.order(input.size())) maps.push_back({axis, input[axis]});
  return maps;
}

AxisMaps slice_maps(const Operands& operands) {
  const Dims& input = operands.input(0).dims();
  const Dims& result = operands.output().dims();
  const auto starts = integers_in(operands, 1);
  const auto ends = integers_in(operands, 2);
  const auto axes = operands.has(3) ? integers_in(operands, 3) : std::nullopt;
  const auto steps = operands.has(4) ? integers_in(operands, 4) : std::nullopt;
  const Dim count = product(operands.input(1).dims());
  if (!count.is_static() || (operands.has(3) && !are_known(axes)) || (operands.has(4) && !are_known(steps)))
    return open_maps(result);

  AxisMaps maps = identity_maps(input);
  for (int64_t i = 0; i < count.value(); ++i) {
    const size_t axis = ops::resolve_axis(axes ? (*axes)[i].value() : i, input.size());
    // A step that is never taken may be huge.
    const int64_t stated_step = steps ? (*steps)[i].value() : 1;
    const int64_t step = result[axis] == 1 ? 1 : stated_step;
    maps[axis] = open_map(axis, result[axis], step);
    if (!starts || !ends) continue;
    const auto [first, taken] = ops::Slice::select(input[axis], (*starts)[i], (*ends)[i], stated_step);
    if (!first.mentions_unknown() && !taken.mentions_unknown())
      maps[axis] = {axis, result[axis], first, step};
  }
  return maps;
}

AxisMaps expand_maps(const Dims& input, const Dims& result) {
  const size_t added = result.size() - input.size();
  AxisMaps maps;
  for (size_t i = 0; i < added; ++i) maps.push_back({input.size(), result[i], 0, 0});
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const Dim& extent = result[added + axis];
    maps.push_back(input[axis] == extent ? AxisMap{axis, extent}
                   : input[axis] == 1    ? AxisMap{axis, extent, 0, 0}
                                         : open_map(axis, extent));
  }
  return maps;
}

AxisMaps tile_maps(const Dims& input, const Dims& result) {
  AxisMaps maps;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const std::optional<Dim> repeats = result[axis].exact_divide(input[axis]);
    if (repeats && *repeats != 1) maps.push_back({axis, *repeats, 0, 0});
    maps.push_back(repeats ? AxisMap{axis, input[axis]} : open_map(axis, result[axis]));
  }
  return maps;
}

AxisMap padded_map(size_t axis, const Dim& extent, ops::Pad::Margin margin, ops::Pad::Mode mode) {
  AxisMap map{.axis = axis,
              .extent = extent,
              .first = std::max<int64_t>(-margin.before, 0),
              .before = std::max<int64_t>(margin.before, 0),
              .after = std::max<int64_t>(margin.after, 0)};
  if (map.is_affine() || mode == ops::Pad::Mode::Constant) return map;
  if (!extent.is_static()) return open_map(axis, extent);
  const int64_t kept = extent.value() - map.before - map.after;
  for (int64_t i = -map.before; i < map.after; ++i)
    map.listed.push_back(map.first.value() + ops::fold_position(i < 0 ? i : kept + i, kept, mode));
  return map;
}

AxisMaps pad_maps(const ops::Pad& op, const Operands& operands) {
  const Dims& result = operands.output().dims();
  const auto pads = integers_in(operands, 1);
  const auto axes = operands.has(3) ? integers_in(operands, 3) : std::nullopt;
  if (!pads || (operands.has(3) && !are_known(axes))) return open_maps(result);

  AxisMaps maps = identity_maps(operands.input(0).dims());
  for (size_t i = 0, count = pads->size() / 2; i < count; ++i) {
    const size_t axis = axes ? ops::resolve_axis((*axes)[i].value(), result.size()) : i;
    const Dim& before = (*pads)[i];
    const Dim& after = (*pads)[count + i];
    maps[axis] = before.is_static() && after.is_static()
                     ? padded_map(axis, result[axis], {before.value(), after.value()}, op.mode)
                     : open_map(axis, result[axis]);
  }
  return maps;
}

AxisMaps gather_maps(const ops::Gather& op, const Operands& operands) {
  const Dims& input = operands.input(0).dims();
  const size_t axis = ops::resolve_axis(op.axis, input.size());
  const Dim& size = input[axis];
  Ints positions = read_elements<int64_t>(operands.known(1));
  AxisMaps maps = identity_maps(input);
  if (size.is_static()) {
    for (int64_t& position : positions) position = ops::resolve_index(position, size.value());
    maps[axis] = listed_map(axis, std::move(positions));
  } else if (const int64_t index = positions[0];
             positions.size() == 1 && (size - (index < 0 ? ~index : index)).at_least(1)) {
    maps[axis] = {axis, 1, index < 0 ? size + index : index};
  } else {
    maps[axis] = open_map(axis, std::ssize(positions));
  }
  return maps;
}

/// Whether each input position is repeated equally often. With a whole scale the pattern is periodic, and
/// clamping can hide a shift at only one end.
bool only_repeats(const ops::Resize& op, const ops::Resize::Axis& axis) {
  const int64_t factor = axis.output / axis.input;
  if (axis.output != factor * axis.input || axis.scale.value() != static_cast<double>(factor) ||
      op.coordinates == ops::Resize::Coordinates::AlignCorners)
    return false;
  return std::ranges::all_of(std::array{int64_t{0}, axis.input - 1}, [&](int64_t source) {
    return op.nearest(source * factor, axis) == source &&
           op.nearest((source + 1) * factor - 1, axis) == source;
  });
}

AxisMaps resize_maps(const ops::Resize& op, const Operands& operands) {
  const Dims& result = operands.output().dims();
  const std::optional<ResizeAxes> changed = changed_axes(op, operands);
  AxisMaps maps;
  for (size_t axis = 0; axis < result.size(); ++axis) {
    if (!changed) {
      maps.push_back(keeps_axis(op, operands, axis) ? AxisMap{axis, operands.input(0).dims()[axis]}
                                                    : open_map(axis, result[axis]));
    } else if (const auto own = std::ranges::find(*changed, axis, &ops::Resize::Axis::index);
               own == changed->end()) {
      maps.push_back({axis, result[axis]});
    } else if (only_repeats(op, *own)) {
      maps.push_back({axis, own->input});
      maps.push_back({axis, own->output / own->input, 0, 0});
    } else {
      Ints positions = ops::first_integers(own->output);
      for (int64_t& position : positions) position = op.nearest(position, *own);
      maps.push_back(listed_map(axis, std::move(positions)));
    }
  }
  return maps;
}

AxisMaps maps_of_sole_output(const Operands& operands) {
  const ir::Op& op = operands.node().op();
  if (op.is<ops::Slice>()) return slice_maps(operands);
  if (const auto* transpose = op.as<ops::Transpose>())
    return transpose_maps(*transpose, operands.input(0).dims());
  if (const auto* pad = op.as<ops::Pad>()) return pad_maps(*pad, operands);
  if (const auto* gather = op.as<ops::Gather>()) return gather_maps(*gather, operands);
  if (const auto* resize = op.as<ops::Resize>()) return resize_maps(*resize, operands);
  return (op.is<ops::Expand>() ? expand_maps : tile_maps)(operands.input(0).dims(), operands.output().dims());
}

/// Makes a loop over channels one over their blocks.
bool count_in_blocks(AxisMap& map, int64_t block) {
  const std::optional<Dim> extent = map.extent.exact_divide(block);
  const std::optional<Dim> first = map.first.exact_divide(block);
  if (map.is_open || map.step != 1 || !extent || !first || map.before % block != 0 ||
      map.after % block != 0 || map.before + map.after != std::ssize(map.listed))
    return false;
  Ints blocks;
  for (int64_t i = 0; i < std::ssize(map.listed); ++i) {
    if (i % block == 0) blocks.push_back(map.listed[i] / block);
    if (map.listed[i] != blocks.back() * block + i % block) return false;
  }
  map = {map.axis, *extent, *first, 1, false, map.before / block, map.after / block, std::move(blocks)};
  return true;
}

}  // namespace

bool has_axis_maps(const Node& node) {
  const ir::Op& op = node.op();
  if (const auto* resize = op.as<ops::Resize>()) return resize->only_picks();
  if (op.is<ops::Gather>()) return node.input(1)->fact().is_known();
  return op.is<ops::Transpose, ops::Slice, ops::Split, ops::Expand, ops::Pad>() || op.name() == "Tile";
}

void for_each_output_map(const Operands& operands, absl::FunctionRef<void(size_t, AxisMaps&)> visit) {
  const auto* split = operands.node().op().as<ops::Split>();
  if (split == nullptr) {
    AxisMaps maps = maps_of_sole_output(operands);
    return visit(0, maps);
  }
  const size_t axis = ops::resolve_axis(split->axis, operands.input(0).rank());
  Dim first = 0;
  for (size_t output = 0; output < operands.node().outputs().size(); ++output) {
    AxisMaps maps = identity_maps(operands.input(0).dims());
    maps[axis] = {axis, operands.output(output).dims()[axis], first};
    first = first + maps[axis].extent;
    visit(output, maps);
  }
}

bool lay_out(AxisMaps& maps, size_t rank, Layout layout) {
  if (layout == Layout::Plain) return true;
  if (!std::ranges::is_sorted(maps, {}, &AxisMap::axis)) return false;
  const auto channels = std::ranges::equal_range(maps, size_t{1}, {}, &AxisMap::axis);
  if (layout == Layout::ChannelsLast) {
    std::rotate(channels.begin(), channels.end(), maps.end());
    return true;
  }
  if (!count_in_blocks(channels.back(), block_size(layout))) return false;
  maps.push_back({rank, block_size(layout)});
  return true;
}

}  // namespace graphopt::cpu
