#include "runtime/state/values.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "ir/inference.h"
#include "ops/registry.h"
#include "tensor/elements.h"

namespace graphopt::runtime {
namespace {

Tensor permuted(const Tensor& tensor, const ir::Ints& order) {
  return ir::evaluate(*ops::named("Transpose", {{"perm", order}}), std::array{tensor}, 1)[0];
}

/// From the model's order of axes.
Tensor as_stored(const StateLayout::Slot& slot, const Tensor& tensor) {
  return slot.is_in_place ? permuted(tensor, slot.cache().to_front(tensor.shape().size())) : tensor.clone();
}

}  // namespace

size_t StateValues::slot_named(const std::string& input) const {
  const std::vector<Slot>& slots = layout_->slots();
  const auto found = std::ranges::find(slots, layout_->usual().interface().input_index(input), &Slot::input);
  if (found == slots.end())
    fail(ErrorCode::InvalidArgument, "the input {} is not part of the state", quote(input));
  return found - slots.begin();
}

// A run that outgrows the room gets a larger one, and copies into it as it does without a state.
Tensor StateValues::place(size_t slot, const ir::Type& type, std::shared_ptr<Tensor>& room) const {
  const target::DeviceApi& device = layout_->program().device_api();
  if (!device.is_host() && type.element() != ElementType::String)
    return device.allocate(type.element(), type.shape());
  if (!layout_->slots()[slot].is_in_place || type.is_empty()) return {};
  room = values_[slot].room;
  if (!room || room->byte_size() < type.byte_size())
    room = std::make_shared<Tensor>(
        Tensor::uninitialized(ElementType::UInt8, {2 * static_cast<int64_t>(type.byte_size())}));
  return Tensor::view(type.element(), room->mutable_raw_data(), type.shape(), room);
}

std::vector<Tensor> StateValues::run(const NamedTensors& inputs, const RunOptions& options) {
  const std::vector<Slot>& slots = layout_->slots();
  const compiler::Interface& io = layout_->usual().interface();
  for (const auto& [name, tensor] : inputs) {
    if (std::ranges::count(slots, io.input_index(name), &Slot::input) > 0)
      fail(ErrorCode::InvalidInput, "the input {} comes from the state; State::set() can change it",
           quote(name));
  }
  NamedTensors all = inputs;
  std::vector<size_t> slot_of_output(io.outputs().size(), slots.size());
  for (size_t i = 0; i < slots.size(); ++i) {
    const TensorInfo& info = layout_->input_of(slots[i]);
    all.emplace_back(info.name,
                     values_[i].tensor
                         ? values_[i].tensor
                         : as_stored(slots[i], Tensor(info.type, layout_->first_shape(slots[i], inputs))));
    slot_of_output[slots[i].output] = i;
  }

  std::vector<std::shared_ptr<Tensor>> rooms(slots.size());
  const auto place_output = [&](size_t output, const ir::Type& type) {
    const size_t slot = slot_of_output[output];
    return slot < slots.size() ? place(slot, type, rooms[slot]) : Tensor();
  };
  const target::OutputPlacer placer = place_output;
  std::vector<Tensor> outputs;
  layout_->program().run(all, outputs, options, nullptr, &placer);
  for (size_t i = 0; i < slots.size(); ++i) {
    Tensor next = std::exchange(outputs[slots[i].output], {});
    // A merged decoder gives its encoder's keys and values only in the first step.
    if (next.size() > 0 || !values_[i].tensor || slots[i].growth_axis)
      values_[i] = {std::move(next), std::move(rooms[i])};
  }
  return outputs;
}

int64_t StateValues::length_of(size_t slot) const {
  const Slot& own = layout_->slots()[slot];
  const Shape& shape = values_[slot].tensor.shape();
  const size_t axis = own.is_in_place ? 0 : own.growth_axis.value_or(shape.size());
  return axis < shape.size() ? shape[axis] : 0;
}

int64_t StateValues::length() const {
  int64_t longest = 0;
  for (size_t i = 0; i < values_.size(); ++i) longest = std::max(longest, length_of(i));
  return longest;
}

void StateValues::reset() {
  for (Value& value : values_) value.tensor = {};
}

void StateValues::truncate(int64_t length) {
  if (length < 0 || length > this->length())
    fail(ErrorCode::InvalidArgument, "the state has {} positions, and cannot be cut back to {}",
         this->length(), length);
  std::vector<Value> shorter = values_;
  for (size_t i = 0; i < values_.size(); ++i) {
    const Slot& slot = layout_->slots()[i];
    if (!slot.growth_axis)
      fail(ErrorCode::InvalidArgument,
           "the state cannot be cut back, as {} does not grow; fork it earlier instead",
           quote(layout_->input_of(slot).name));
    if (length_of(i) <= length) continue;
    Tensor& tensor = shorter[i].tensor;
    Shape shape = tensor.shape();
    shape[0] = length;
    if (shorter[i].room) {
      tensor = Tensor::view(tensor.type(), tensor.mutable_raw_data(), std::move(shape), shorter[i].room);
      continue;
    }
    const auto axis = static_cast<int64_t>(slot.is_in_place ? 0 : *slot.growth_axis);
    tensor = ir::evaluate(
        *ops::named("Slice"),
        std::array{layout_->usual().to_host(tensor), make_list({0}), make_list({length}), make_list({axis})},
        1)[0];
  }
  values_ = std::move(shorter);
}

// Only a tensor in a room is ever written again.
StateValues StateValues::fork() const {
  StateValues copy(*layout_);
  for (size_t i = 0; i < values_.size(); ++i)
    copy.values_[i].tensor =
        values_[i].room && values_[i].tensor ? values_[i].tensor.clone() : values_[i].tensor;
  return copy;
}

Tensor StateValues::get(const std::string& input) const {
  const size_t number = slot_named(input);
  const Slot& slot = layout_->slots()[number];
  const Tensor& tensor = values_[number].tensor;
  if (!tensor) return {};
  return slot.is_in_place ? permuted(tensor, slot.cache().from_front(tensor.shape().size()))
                          : layout_->usual().to_host(tensor);
}

void StateValues::set(const std::string& input, const Tensor& tensor) {
  const size_t number = slot_named(input);
  const Slot& slot = layout_->slots()[number];
  compiler::check_tensor(layout_->input_of(slot), tensor);
  values_[number] = {as_stored(slot, layout_->usual().to_host(tensor))};
}

}  // namespace graphopt::runtime
