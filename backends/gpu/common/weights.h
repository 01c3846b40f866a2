#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "gpu/common/driver.h"

namespace graphopt::gpu {

struct UploadedWeight {
  Memory memory;
  size_t bytes = 0;
};

/// A session's weights on the device. Each form stays there while any plan holds it. Thread-safe.
class WeightStore {
 public:
  explicit WeightStore(const Driver& driver) : driver_(driver) {}

  UploadedWeight upload(const Weight& weight) const;

 private:
  struct Entry {
    std::weak_ptr<void> memory;
    size_t bytes = 0;
  };

  const Driver& driver_;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<Queue> queue_;
  mutable std::map<std::pair<const ir::Constant*, std::string>, Entry> entries_;
  mutable size_t next_sweep_ = 0;  // The number of entries at which the dead ones go.
};

}  // namespace graphopt::gpu
