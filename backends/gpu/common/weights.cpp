#include "gpu/common/weights.h"

#include <algorithm>

namespace graphopt::gpu {

UploadedWeight WeightStore::upload(const Weight& weight) const {
  const std::scoped_lock lock(mutex_);
  if (entries_.size() >= next_sweep_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.memory.expired(); });
    next_sweep_ = 2 * entries_.size() + 1;
  }
  Entry& entry = entries_[{weight.constant.get(), weight.form}];
  if (Memory known = entry.memory.lock()) return {std::move(known), entry.bytes};

  const Tensor packed = weight.pack ? weight.pack(weight.constant->tensor()) : weight.constant->tensor();
  const size_t bytes = packed.byte_size();
  // The constant lives as long as the memory, so that no other can take its address, which is the key.
  const auto held = std::make_shared<std::pair<Memory, ir::ConstantPtr>>(
      driver_.allocate(std::max<size_t>(bytes, 1), Access::Read), weight.constant);
  const Memory memory(held, held->first.get());
  if (bytes > 0) {
    if (!queue_) queue_ = driver_.make_queue();
    queue_->upload(packed.raw_data(), {memory.get(), 0, bytes});
    queue_->finish();
  }
  entry = {memory, bytes};
  return {memory, bytes};
}

}  // namespace graphopt::gpu
