#pragma once

#include <cstddef>
#include <memory>

#include "base/retention.h"
#include "platform/mapping.h"

namespace graphopt {

/// Working memory that grows to what is asked of it, and keeps its pages as it does.
class Arena {
 public:
  /// The contents may be lost if it has to grow.
  std::byte* reserve(size_t bytes);

  /// Returns to the system what the runs so far show to be spare. All that was reserved since the last call
  /// stays as it is.
  void end_run();

  /// Makes every page resident.
  void touch();

  size_t capacity() const { return block_ ? block_bytes_ : mapping_.size(); }

 private:
  std::byte* data() const { return block_ ? block_.get() : mapping_.data(); }

  std::shared_ptr<std::byte> block_;  // From the heap, while it is small.
  size_t block_bytes_ = 0;
  Mapping mapping_;
  size_t needed_ = 0;
  Retention retention_;
};

}  // namespace graphopt
