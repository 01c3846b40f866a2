#include "platform/memory.h"

#include <sys/sysinfo.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <utility>

#include "base/fail.h"
#include "platform/cgroup.h"
#include "platform/mapping.h"

namespace graphopt {
namespace {

constexpr size_t kSmallBlock = size_t{16} << 10;

struct MachineMemory {
  uint64_t total = UINT64_MAX;
  uint64_t swap = 0;
};

MachineMemory machine_memory() {
  struct sysinfo info{};
  if (::sysinfo(&info) != 0) return {};
  return {(uint64_t{info.totalram} + info.totalswap) * info.mem_unit,
          uint64_t{info.totalswap} * info.mem_unit};
}

/// The files are read again before a refusal, as a container's limit can be raised while it runs.
void check_cgroup_limit(size_t bytes) {
  static std::atomic<uint64_t> limit = 0;
  if (bytes <= limit.load(std::memory_order_relaxed)) return;
  const uint64_t current = limit = cgroup_memory_limit(machine_memory().swap);
  if (bytes > current) {
    fail(ErrorCode::OutOfMemory, "{} bytes are needed, but the cgroup of this process allows {}", bytes,
         current);
  }
}

thread_local size_t memory_limit = 0;

}  // namespace

ScopedMemoryLimit::ScopedMemoryLimit(size_t bytes) : outer_(std::exchange(memory_limit, bytes)) {}

ScopedMemoryLimit::~ScopedMemoryLimit() { memory_limit = outer_; }

void fail_to_allocate(size_t count) {
  fail(ErrorCode::OutOfMemory, "cannot allocate {} bytes; this machine has {}", count,
       machine_memory().total);
}

void check_memory_limit(size_t bytes) {
  static const uint64_t installed = machine_memory().total;
  if (memory_limit > 0 && bytes > memory_limit) {
    fail(ErrorCode::OutOfMemory, "{} bytes are needed, but limits.max_memory_bytes is {}", bytes,
         memory_limit);
  }
  if (bytes > installed) fail_to_allocate(bytes);
  if (memory_limit == 0) check_cgroup_limit(bytes);
}

std::shared_ptr<std::byte> allocate_bytes(size_t count) {
  check_memory_limit(count);
  void* memory = nullptr;
  // malloc has a fast path for small blocks, which posix_memalign lacks.
  if (count <= kSmallBlock && !kIsMemoryWatched) {
    size_t room = count + kAlignment;
    void* block = memory = std::malloc(room);
    if (block == nullptr) fail_to_allocate(count);
    std::align(kAlignment, count, memory, room);
    return {static_cast<std::byte*>(memory), [block](std::byte* /*aligned*/) { std::free(block); }};
  }
  if (::posix_memalign(&memory, kAlignment, std::max<size_t>(count, 1)) != 0) fail_to_allocate(count);
  return {static_cast<std::byte*>(memory), std::free};
}

std::shared_ptr<std::byte> allocate_lasting_bytes(size_t count) {
  if (count < kHugePage) return allocate_bytes(count);
  check_memory_limit(count);
  const auto mapping = std::make_shared<Mapping>(count);
  return {mapping, mapping->data()};
}

}  // namespace graphopt
