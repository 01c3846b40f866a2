#include "gpu/common/stream_context.h"

#include <algorithm>

namespace graphopt::gpu {

void StreamContext::copy(const Tensor& from, Tensor& to) {
  if (from.is_on_host() && to.is_on_host()) return target::StreamContext::copy(from, to);
  if (from.size() == 0) return;
  from.is_on_host() ? queue_->upload(from.raw_data(), region_of(to))
                    : queue_->download(region_of(from), to.mutable_raw_data());
  queue_->finish();
}

Replayer& StreamContext::replayer(const std::shared_ptr<const CommandGraph>& graph) {
  for (const Recorded& known : recorded_) {
    if (known.graph.lock() == graph) return *known.replayer;
  }
  queue_->finish();
  std::erase_if(recorded_, [](const Recorded& known) { return known.graph.expired(); });
  const size_t bytes = std::max<size_t>(graph->command_list->allocations()[CommandList::kArena].bytes, 1);
  if (!arena_ || bytes > arena_bytes_) {
    recorded_.clear();
    arena_.reset();
    arena_ = driver_.allocate(bytes, Access::Update);
    arena_bytes_ = bytes;
  }
  recorded_.push_back({graph, std::make_unique<Replayer>(graph->command_list, graph->ranges, driver_, *queue_,
                                                         arena_.get())});
  return *recorded_.back().replayer;
}

std::byte* StreamContext::staging(size_t bytes) {
  if (!staging_ || bytes > staging_bytes_) {
    staging_.reset();
    staging_ = driver_.allocate_pinned(std::max<size_t>(bytes, 1));
    staging_bytes_ = bytes;
  }
  return staging_.get();
}

}  // namespace graphopt::gpu
