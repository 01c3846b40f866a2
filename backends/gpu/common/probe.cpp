#include "gpu/common/probe.h"

#include <algorithm>
#include <vector>

#include "base/format.h"
#include "base/overloaded.h"
#include "platform/log.h"
#include "tensor/sizes.h"

namespace graphopt::gpu {
namespace {

/// 0 for a weight, which has its memory already.
size_t bytes_to_probe(const ir::Node& node, const Operand& operand) {
  return std::visit(
      Overloaded{[&](Input input) { return bytes_spanned(input_view(node, input.index)); },
                 [&](Output output) { return bytes_spanned(output_view(node, output.index)); },
                 [](Scratch part) { return part.bytes; }, [](const Weight&) { return size_t{0}; },
                 [](Fault) { return sizeof(int32_t); }},
      operand);
}

/// Any bits do for a number, but a library trusts an index or a length.
bool may_hold_indices(const Parameter& parameter) {
  return parameter.access != Access::Write &&
         (parameter.element == ElementType::Int32 || parameter.element == ElementType::Int64);
}

}  // namespace

size_t bytes_spanned(const TensorView& view) {
  if (count_of(view.shape) == 0) return 0;
  Extent last = view.origin;
  for (size_t axis = 0; axis < view.shape.size(); ++axis) last += (view.shape[axis] - 1) * view.strides[axis];
  return storage_bytes(view.element, last.value() + 1);
}

std::string LaunchProbe::failure_of(const ir::Node& node, const Kernel& kernel) const {
  for (const Launch& launch : kernel.sequence().launches) {
    const auto* call = std::get_if<DeviceKernelPtr>(&launch.kernel);
    if (call == nullptr) continue;
    std::unique_lock lock(mutex_);
    auto known = failures_.find(*call);
    if (known == failures_.end()) known = failures_.emplace(*call, try_launch(node, kernel, launch)).first;
    if (known->second.empty()) continue;
    std::string failure = text("{} cannot be launched: {}", kernel.info().name, known->second);
    lock.unlock();
    log_message(LogLevel::Warning, [&] { return text("{}: {}", describe(node), failure); });
    return failure;
  }
  return {};
}

std::string LaunchProbe::try_launch(const ir::Node& node, const Kernel& kernel, const Launch& launch) const {
  Command command{std::get<DeviceKernelPtr>(launch.kernel).get()};
  size_t end = 0;
  for (const Parameter& parameter : launch.parameters) {
    const size_t bytes = bytes_to_probe(node, parameter.operand);
    command.arguments.push_back({{nullptr, end, bytes}, parameter.access});
    end += round_up(bytes, kBufferAlignment);
  }
  if (!queue_) queue_ = driver_.make_queue();
  if (!memory_ || end > memory_bytes_) {
    memory_.reset();
    memory_ = driver_.allocate(std::max<size_t>(end, 1), Access::Update);
    memory_bytes_ = end;
  }

  for (size_t i = 0; i < launch.parameters.size(); ++i) {
    const Parameter& parameter = launch.parameters[i];
    Region& region = command.arguments[i].region;
    region.handle = memory_.get();
    if (std::holds_alternative<Weight>(parameter.operand)) {
      region = {kernel.weight(parameter).memory.get(), 0, kernel.weight(parameter).bytes};
    } else if (may_hold_indices(parameter) && region.bytes > 0) {
      const std::vector<std::byte> zeros(region.bytes);
      queue_->upload(zeros.data(), region);
      queue_->finish();
    }
  }
  return queue_->try_launch(command);
}

void LaunchProbe::release() const {
  const std::scoped_lock lock(mutex_);
  failures_.clear();
  memory_.reset();
}

}  // namespace graphopt::gpu
