#include "cpu/ops/common/part.h"

#include <algorithm>
#include <memory>

#include "cpu/ops/common/tasks.h"
#include "cpu/select/cost_model.h"

namespace graphopt::cpu {
namespace {

/// Makes a part's call from that of the whole.
class PartCall {
 public:
  PartCall(PartMemory memory, std::shared_ptr<const target::Kernel> delegate)
      : memory_(std::move(memory)), delegate_(std::move(delegate)), inputs_(memory_.inputs.size()) {}

  void update(const KernelCall& whole) {
    std::ranges::transform(memory_.inputs, inputs_.begin(), [&](const PartInput& place) -> const std::byte* {
      if (place.input) return whole.inputs[*place.input];
      if (place.offset) return whole.scratch + *place.offset;
      return place.constant != nullptr ? static_cast<const std::byte*>(place.constant->raw_data()) : nullptr;
    });
    call_ = {inputs_, whole.outputs, whole.scratch + memory_.reserved_bytes};
    if (!memory_.output_offset) return;
    output_ = whole.scratch + *memory_.output_offset;
    call_.outputs = {&output_, 1};
  }

  const KernelCall& get() const { return call_; }

 private:
  PartMemory memory_;
  std::shared_ptr<const target::Kernel> delegate_;  // The part's phases may borrow from it.
  SmallVector<const std::byte*, 8> inputs_;
  std::byte* output_ = nullptr;
  KernelCall call_{};
};

BoundKernel copy_of_view(size_t bytes) {
  return split(bytes, streaming_microseconds(2 * bytes), 1,
               [](const KernelCall& call, size_t begin, size_t end) {
                 std::copy(call.inputs[0] + begin, call.inputs[0] + end, call.outputs[0] + begin);
               });
}

}  // namespace

std::optional<BoundKernel> bind_part(const target::Kernel& part, const Operands& operands,
                                     PartMemory memory) {
  std::optional<BoundKernel> bound =
      part.info().is_view ? copy_of_view(operands.output().byte_size()) : part.bind(operands);
  if (!bound) return std::nullopt;
  bound->scratch_bytes += memory.reserved_bytes;
  const auto own = std::make_shared<PartCall>(std::move(memory), bound->delegate);
  for (Phase& phase : bound->phases) {
    phase.begin = [own, begin = std::move(phase.begin)](const KernelCall& call) mutable {
      own->update(call);
      return !begin || begin(own->get());
    };
    phase.run = [own, run = std::move(phase.run)](const KernelCall& /*call*/, const Task& task) mutable {
      run(own->get(), task);
    };
  }
  return bound;
}

}  // namespace graphopt::cpu
