#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>

#include "base/retention.h"
#include "platform/mapping.h"

namespace graphopt {

/// Memory for the large tensors that runs allocate: outputs, and values between partitions. malloc would keep
/// tens of megabytes of them in its heap for good, and a new mapping for each would fault in every run.
///
/// One run uses it at a time. A block may be freed on any thread, and may outlive the cache.
class BlockCache : public std::enable_shared_from_this<BlockCache> {
 public:
  /// The cache must be owned by a shared_ptr.
  std::shared_ptr<std::byte> take(size_t bytes);

  /// Returns to the system what the runs so far show to be spare.
  void end_run();

  size_t spare_bytes() const;

 private:
  using Blocks = std::list<Mapping>;
  struct Lent;

  Blocks::iterator spare_for(size_t bytes);
  void take_back(Blocks& block) noexcept;
  void move_excess_to(Blocks& excess);
  size_t most_spare_bytes() const;

  mutable std::mutex mutex_;
  Blocks spare_;  // The latest first.
  size_t spare_bytes_ = 0;
  size_t taken_bytes_ = 0;  // In this run.
  size_t kept_bytes_ = 0;
  Retention retention_;
};

/// While it lives, this thread's large tensors come from the cache, or from none if that is null.
class ScopedBlockCache {
 public:
  explicit ScopedBlockCache(BlockCache* cache);
  ~ScopedBlockCache();
  ScopedBlockCache(const ScopedBlockCache&) = delete;
  ScopedBlockCache& operator=(const ScopedBlockCache&) = delete;

 private:
  BlockCache* outer_;
};

/// As allocate_bytes(), for a tensor's elements.
std::shared_ptr<std::byte> allocate_tensor_bytes(size_t count);

/// Returns the heap's free pages to the system. It changes none of malloc's settings.
void trim_heap();

}  // namespace graphopt
