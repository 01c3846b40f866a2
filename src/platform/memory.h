#pragma once

#include <cstddef>
#include <memory>

namespace graphopt {

/// A cache line, and the widest vector.
inline constexpr size_t kLineBytes = 64;
inline constexpr size_t kLineFloats = kLineBytes / sizeof(float);
inline constexpr size_t kAlignment = kLineBytes;
inline constexpr size_t kHugePage = size_t{2} << 20;

/// AddressSanitizer can only watch blocks that it has handed out itself.
#ifdef __SANITIZE_ADDRESS__
inline constexpr bool kIsMemoryWatched = true;
#else
inline constexpr bool kIsMemoryWatched = false;
#endif

/// While it lives, this thread's allocations obey a session's limit. 0 leaves the machine's memory as the
/// limit.
class ScopedMemoryLimit {
 public:
  explicit ScopedMemoryLimit(size_t bytes);
  ~ScopedMemoryLimit();
  ScopedMemoryLimit(const ScopedMemoryLimit&) = delete;
  ScopedMemoryLimit& operator=(const ScopedMemoryLimit&) = delete;

 private:
  size_t outer_;
};

/// Refuses more than the limit.
void check_memory_limit(size_t bytes);

[[noreturn]] void fail_to_allocate(size_t count);

/// Uninitialized memory on a kAlignment boundary, within the limit.
std::shared_ptr<std::byte> allocate_bytes(size_t count);

/// The same for memory that lasts and is read again and again. Much of it comes straight from the system, and
/// in huge pages where those are to be had.
std::shared_ptr<std::byte> allocate_lasting_bytes(size_t count);

}  // namespace graphopt
