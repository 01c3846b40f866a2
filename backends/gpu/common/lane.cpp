#include "gpu/common/lane.h"

#include <algorithm>

namespace graphopt::gpu {

Replayer& Lane::replayer(const std::shared_ptr<const Playlist>& playlist) {
  for (const Recorded& known : recorded_) {
    if (known.playlist.lock() == playlist) return *known.replayer;
  }
  queue_->finish();
  std::erase_if(recorded_, [](const Recorded& known) { return known.playlist.expired(); });
  const size_t bytes = std::max<size_t>(playlist->schedule->allocations()[Schedule::kArena].bytes, 1);
  if (!arena_ || bytes > arena_bytes_) {
    recorded_.clear();
    arena_.reset();
    arena_ = driver_.allocate(bytes, Access::Update);
    arena_bytes_ = bytes;
  }
  recorded_.push_back({playlist, std::make_unique<Replayer>(playlist->schedule, playlist->segments, driver_,
                                                            *queue_, arena_.get())});
  return *recorded_.back().replayer;
}

std::byte* Lane::staging(size_t bytes) {
  if (!staging_ || bytes > staging_bytes_) {
    staging_.reset();
    staging_ = driver_.allocate_pinned(std::max<size_t>(bytes, 1));
    staging_bytes_ = bytes;
  }
  return staging_.get();
}

}  // namespace graphopt::gpu
