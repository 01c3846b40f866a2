#include <algorithm>
#include <ranges>

#include "cpu/ops/data_movement/axis_maps.h"
#include "cpu/ops/data_movement/mapped_copy.h"
#include "cpu/ops/data_movement/physical.h"
#include "cpu/ops/data_movement/strided_copy.h"
#include "cpu/select/layouts.h"
#include "ops/data_movement/movement.h"
#include "ops/data_movement/slicing.h"

// One kernel for Transpose, Slice, Split, Gather, Expand, Tile, Pad and nearest Resize, driven by their index
// maps.

namespace graphopt::cpu {
namespace {

/// In elements.
ir::Dim start_in_input(const AxisMaps& maps, const AxisStrides& strides) {
  ir::Dim start = 0;
  for (const AxisMap& map : maps) {
    if (map.first != 0) start = start + map.first * strides[map.axis];
  }
  return start;
}

/// How many of the result's last elements provably lie in the input as they do in the result, and whether
/// those are all.
std::pair<ir::Dim, bool> contiguous_run(const AxisMaps& maps, const AxisStrides& strides) {
  ir::Dim run = 1;
  for (const auto& map : std::views::reverse(maps)) {
    if (map.extent == 1) continue;
    if (map.step != 1 || strides[map.axis] != run) return {run, false};
    run = run * map.extent;
  }
  return {run, true};
}

/// Whether the result's readers can step through the input instead. Short rows would slow each of them down
/// by more than one copy costs.
bool makes_good_window(const AxisMaps& maps, const AxisStrides& strides, size_t element_bytes) {
  constexpr int64_t kShortestRowBytes = 128;
  const auto goes_forwards = [](const AxisMap& map) { return map.step >= 1; };
  return !maps.empty() && maps.back().axis == maps.size() - 1 && maps.back().step == 1 &&
         std::ranges::all_of(maps, goes_forwards) &&
         contiguous_run(maps, strides).first.typical() >=
             kShortestRowBytes / static_cast<int64_t>(element_bytes);
}

target::Window window_of(const AxisMaps& maps, const AxisStrides& strides, size_t element_bytes) {
  target::Window window{start_in_input(maps, strides).value() * element_bytes};
  window.strides.reserve(maps.size());
  for (const AxisMap& map : maps) window.strides.push_back(map.step * strides[map.axis].value());
  return window;
}

CopyLoops loops_of(const AxisMaps& maps, const AxisStrides& strides) {
  CopyLoops loops(maps.size());
  int64_t to = 1;
  for (size_t i = maps.size(); i-- > 0; to *= loops[i].extent)
    loops[i] = {maps[i].extent.value(), maps[i].step * strides[maps[i].axis].value(), to};
  return loops;
}

class IndexMapKernel final : public target::Kernel {
 public:
  IndexMapKernel(const Node& node, Workers workers) : threads_(workers.threads()) {
    const ir::Type& input = node.input(0)->type();
    const bool is_plain = input.layout() == Layout::Plain;
    info_ = {.name = node.op().is<ops::Transpose>() ? "copy:transpose" : "copy:mapped",
             .prepacked_inputs = size_operands(node),
             .cuts_windows = is_plain && node.op().is<ops::Slice, ops::Split, ops::Transpose>()};
    if (is_plain) info_.strided_inputs = {0};
    if (node.op().is<ops::Pad>() && node.input(2) != nullptr) fill_input_ = 2;

    const AxisStrides strides = dense_strides(input);
    for_each_output_map(symbolic_operands(node), [&](size_t /*output*/, AxisMaps& maps) {
      info_.cuts_windows = info_.cuts_windows && makes_good_window(maps, strides, element_bytes(input));
      if (lay_out(maps, input.rank(), input.layout()) && std::ranges::all_of(maps, &AxisMap::is_affine) &&
          contiguous_run(maps, strides).second)
        info_.output_offsets.emplace_back(start_in_input(maps, strides) *
                                          static_cast<int64_t>(element_bytes(input)));
    });
    if (info_.output_offsets.size() < node.outputs().size()) info_.output_offsets.clear();
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const ir::Type& input = operands.input(0);
    const size_t bytes = element_bytes(input);
    const AxisStrides strides = input_strides(operands, 0);
    BoundKernel bound;
    StridedCopies copies(bytes);
    bool fits = true;
    for_each_output_map(operands, [&](size_t output, AxisMaps& maps) {
      if (info_.cuts_windows) bound.windows.push_back(window_of(maps, strides, bytes));
      if (std::ranges::any_of(maps, &AxisMap::is_open) || !lay_out(maps, input.rank(), input.layout())) {
        fits = false;
      } else if (std::ranges::all_of(maps, &AxisMap::is_affine)) {
        copies.add({0, start_in_input(maps, strides).value()}, {output}, loops_of(maps, strides));
      } else {
        bound.phases.push_back(MappedCopy(maps, strides, {bytes, fill_input_}).phase(threads_));
      }
    });
    if (!fits) return std::nullopt;
    if (!copies.is_empty()) bound.phases.push_back(std::move(copies).phase(threads_));
    return bound;
  }

 private:
  int threads_;
  std::optional<size_t> fill_input_;
};

std::optional<LayoutOffer> offer_index_map(const Node& node, Layout region,
                                           const KernelContext& /*context*/) {
  if (!has_axis_maps(node)) return std::nullopt;
  if (region == Layout::Plain) return offer_through(node, region);
  const ir::Type& input = node.input(0)->type();
  const auto suits = [&](const ir::Value* value) {
    return value->type().rank() == input.rank() && fills_layout(value->type(), region);
  };
  bool fits = suits(node.input(0)) && std::ranges::all_of(node.outputs(), suits);
  if (!fits) return std::nullopt;
  for_each_output_map(symbolic_operands(node), [&](size_t /*output*/, AxisMaps& maps) {
    fits = fits && lay_out(maps, input.rank(), region);
  });
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

}  // namespace

const KernelDef kIndexMap{
    .offer = offer_index_map, .make = construct<IndexMapKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
