#pragma once

#include <memory>
#include <vector>

#include "gpu/common/replayer.h"

namespace graphopt::gpu {

/// What to record. Its owner keeps it for as long as the recordings are wanted.
struct Playlist {
  std::shared_ptr<const Schedule> schedule;
  std::vector<Segment> segments;
};

/// All that one concurrent run has on the device, whatever its shapes: a queue, an arena, staging memory, and
/// the recordings that refer to them.
class Lane {
 public:
  explicit Lane(const Driver& driver) : driver_(driver), queue_(driver.make_queue()) {}
  ~Lane() { finish_quietly(*queue_); }
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;

  Queue& queue() { return *queue_; }

  /// Records the playlist the first time, and again after the arena has grown.
  Replayer& replayer(const std::shared_ptr<const Playlist>& playlist);

  /// Pinned memory, which no queued copy may be using.
  std::byte* staging(size_t bytes);

 private:
  struct Recorded {
    std::weak_ptr<const Playlist> playlist;
    std::unique_ptr<Replayer> replayer;
  };

  const Driver& driver_;
  std::unique_ptr<Queue> queue_;
  Memory arena_;
  size_t arena_bytes_ = 0;
  std::shared_ptr<std::byte> staging_;
  size_t staging_bytes_ = 0;
  std::vector<Recorded> recorded_;
};

}  // namespace graphopt::gpu
