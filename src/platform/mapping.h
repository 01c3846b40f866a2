#pragma once

#include <cstddef>

namespace graphopt {

/// Memory straight from the system, in huge pages where those are to be had. It takes no more address space
/// than its size.
class Mapping {
 public:
  Mapping() = default;
  explicit Mapping(size_t bytes);
  Mapping(Mapping&& other) noexcept;
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping() { shrink(0); }

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

  /// Makes it at least so large. Its pages get new addresses, but are neither copied nor faulted in again.
  /// Only where the address space is too tight for that are they, and their contents, replaced.
  void grow(size_t bytes);

  /// Returns the pages past `bytes` to the system.
  void shrink(size_t bytes) noexcept;

 private:
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace graphopt
