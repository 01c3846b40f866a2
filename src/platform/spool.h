#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "platform/descriptor.h"

namespace graphopt {

/// Collects bytes that may not be needed for a long time. A large amount goes to an unnamed temporary file,
/// which no other program can change. If that cannot be written, they stay in memory.
class Spool {
 public:
  enum class Place : uint8_t { Memory, DiskIfLarge };

  /// `size` is the total that will be appended.
  Spool(size_t size, Place place);

  void append(std::string_view bytes);

  /// Ends the appending.
  void close();

  /// Valid after close().
  std::string_view bytes() const { return {data_.get(), size_}; }

  /// Takes what has been read of the file out of the process's resident memory.
  void evict() const;

 private:
  void move_to_memory();
  std::shared_ptr<char> map() const;

  size_t capacity_;
  size_t size_ = 0;
  Descriptor file_;
  std::shared_ptr<char> data_;
  bool is_mapped_ = false;
};

}  // namespace graphopt
