#pragma once

#include <cstddef>
#include <string_view>

#include "platform/file.h"

namespace graphopt {

/// A whole file as read-only memory. It outlasts the file's removal or replacement, but not a change in
/// place, so it is used only where the caller asks for it.
class MappedFile {
 public:
  explicit MappedFile(const InputFile& file);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }

  /// Takes a part of bytes() out of the process's resident memory. It returns when it is next read.
  void evict(std::string_view part) const;

 private:
  void* address_ = nullptr;
  size_t size_;
};

}  // namespace graphopt
