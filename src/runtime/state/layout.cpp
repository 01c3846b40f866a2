#include "runtime/state/layout.h"

#include <algorithm>

#include "base/fail.h"
#include "compile/model_interface.h"

namespace graphopt::runtime {
namespace {

using Slot = StateLayout::Slot;

std::vector<StateLink> links_by_name(const compiler::Interface& io) {
  constexpr std::string_view kPresent = "present";
  std::vector<StateLink> links;
  for (const TensorInfo& output : io.outputs()) {
    for (const char* prefix : {"past", "past_key_values"}) {
      if (!output.name.starts_with(kPresent)) break;
      const std::string input = prefix + output.name.substr(kPresent.size());
      if (std::ranges::count(io.inputs(), input, &TensorInfo::name) > 0)
        links.push_back({output.name, input});
    }
  }
  if (links.empty())
    fail(ErrorCode::InvalidArgument,
         "the model has no output present* with an input past*; name the links of its state");
  return links;
}

/// Where control flow hides the Concat, exporters still name the axis, as in "past_sequence_length".
std::optional<size_t> axis_of_past(const TensorInfo& input) {
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    if (input.dimension_names[axis].starts_with("past")) return axis;
  }
  return std::nullopt;
}

std::vector<Slot> slots_for(const Program& program, const std::vector<StateLink>& links) {
  const compiler::Interface& io = program.interface();
  io.require_tensors();
  // A GPU and a strict session have a plan for each size, which takes its tensors as they are.
  const bool may_be_in_place = program.model().backend().takes_free_sizes() && !program.options().strict &&
                               program.model().fits_one_plan();
  std::vector<Slot> slots;
  for (const StateLink& link : links) {
    const auto output = std::ranges::find(io.outputs(), link.output, &TensorInfo::name);
    if (output == io.outputs().end())
      fail(ErrorCode::InvalidArgument, "the model has no output {}", quote(link.output));
    Slot slot{io.input_index(link.input), static_cast<size_t>(output - io.outputs().begin())};
    const TensorInfo& input = io.inputs()[slot.input];
    if (input.type != output->type ||
        (input.has_rank && output->has_rank && input.shape.size() != output->shape.size())) {
      fail(ErrorCode::InvalidArgument, "the output {}, {}, cannot be the input {}, {}", quote(link.output),
           compiler::declared_type(*output), quote(link.input), compiler::declared_type(input));
    }
    if (std::ranges::any_of(slots, [&](const Slot& other) {
          return other.input == slot.input || other.output == slot.output;
        }))
      fail(ErrorCode::InvalidArgument, "{} or {} is linked twice", quote(link.output), quote(link.input));
    const auto cache =
        compiler::growing_cache(program.model().optimized().usual().graph, slot.input, slot.output);
    slot.growth_axis = cache ? std::optional(cache->axis) : axis_of_past(input);
    slot.is_in_place = cache && may_be_in_place && bit_width(input.type) >= 8;
    slots.push_back(slot);
  }
  return slots;
}

}  // namespace

// The two programs share their constants, and so their prepacked weights.
StateLayout::StateLayout(const Program& usual, std::vector<Slot> slots)
    : usual_(usual), slots_(std::move(slots)) {
  std::vector<compiler::GrowingCache> caches;
  for (const Slot& slot : slots_) {
    if (slot.is_in_place) caches.push_back(slot.cache());
  }
  if (caches.empty()) return;
  const compiler::PreparedModel& model = usual.model().optimized().prepared();
  compiler::PreparedModel permuted{
      .usual = {compiler::with_positions_first(model.usual.graph, caches), model.usual.passes}};
  if (model.imported) permuted.imported = compiler::with_positions_first(*model.imported, caches);
  in_place_ = std::make_unique<const Program>(std::move(permuted), Setup(usual.options()));
}

Shape StateLayout::first_shape(const Slot& slot, const NamedTensors& inputs) const {
  const compiler::Interface& io = usual_.interface();
  const TensorInfo& input = input_of(slot);
  const TensorInfo& output = io.outputs()[slot.output];
  if (!input.has_rank)
    fail(ErrorCode::InvalidInput, "the input {} has no rank, so the state needs a first value for it",
         quote(input.name));
  const auto free_size = [&](size_t axis) -> int64_t {
    if (axis == slot.growth_axis) return 0;
    if (output.has_rank && output.shape[axis] >= 0) return output.shape[axis];
    for (const auto& [name, tensor] : inputs) {
      const std::vector<std::string>& names = io.inputs()[io.input_index(name)].dimension_names;
      const size_t same = std::ranges::find(names, input.dimension_names[axis]) - names.begin();
      if (!input.dimension_names[axis].empty() && same < std::min(names.size(), tensor.shape().size()))
        return tensor.shape()[same];
    }
    // A cache has the batch of the tokens.
    return axis == 0 && slot.growth_axis && !inputs.empty() && !inputs[0].second.shape().empty()
               ? inputs[0].second.shape()[0]
               : 1;
  };
  Shape shape = input.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] < 0) shape[axis] = free_size(axis);
  }
  return shape;
}

const StateLayout& StateLayouts::get(const Program& usual, const std::vector<StateLink>& links) const {
  std::vector<Slot> slots = slots_for(usual, links.empty() ? links_by_name(usual.interface()) : links);
  const auto is_same = [](const Slot& a, const Slot& b) {
    return a.input == b.input && a.output == b.output;
  };
  const std::scoped_lock lock(mutex_);
  for (const StateLayout& layout : layouts_) {
    if (std::ranges::equal(layout.slots(), slots, is_same)) return layout;
  }
  return layouts_.emplace_back(usual, std::move(slots));
}

}  // namespace graphopt::runtime
