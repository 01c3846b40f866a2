#include "platform/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <utility>

#include "base/rounding.h"
#include "platform/memory.h"

namespace graphopt {
namespace {

size_t in_whole_pages(size_t bytes) { return round_up<size_t>(bytes, ::getpagesize()); }

/// Null if the system refuses. What can hold a huge page starts on the boundary of one.
std::byte* map_aligned(size_t bytes) {
  const size_t slack = bytes >= kHugePage ? kHugePage : 0;
  void* pages = ::mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  auto* start = static_cast<std::byte*>(pages);
  if (slack == 0) return start;
  const auto address = reinterpret_cast<uintptr_t>(pages);
  const size_t before = round_up<uintptr_t>(address, kHugePage) - address;
  if (before > 0) ::munmap(start, before);
  ::munmap(start + before + bytes, slack - before);
  return start + before;
}

void ask_for_huge_pages(std::byte* start, size_t bytes) {
  if (bytes >= kHugePage) ::madvise(start, bytes, MADV_HUGEPAGE);
}

}  // namespace

Mapping::Mapping(size_t bytes) : data_(map_aligned(in_whole_pages(bytes))), size_(in_whole_pages(bytes)) {
  if (data_ == nullptr) fail_to_allocate(bytes);
  ask_for_huge_pages(data_, size_);
}

Mapping::Mapping(Mapping&& other) noexcept
    : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(size_, other.size_);
  return *this;
}

void Mapping::grow(size_t bytes) {
  if (bytes <= size_) return;
  // What grows once tends to grow again, and would never fill a huge page if it did so by small ones.
  const size_t size = bytes < kHugePage ? in_whole_pages(bytes) : round_up(bytes, kHugePage);
  std::byte* place = size_ > 0 ? map_aligned(size) : nullptr;
  if (place != nullptr && ::mremap(data_, size_, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) == place) {
    data_ = place;
    size_ = size;
    return ask_for_huge_pages(data_, size_);
  }
  // A failed move may have unmapped its target, and another thread taken the addresses, so those are left.
  shrink(0);
  *this = Mapping(bytes);
}

void Mapping::shrink(size_t bytes) noexcept {
  const size_t size = in_whole_pages(bytes);
  if (size >= size_) return;
  ::munmap(data_ + size, size_ - size);
  size_ = size;
  if (size == 0) data_ = nullptr;
}

}  // namespace graphopt
