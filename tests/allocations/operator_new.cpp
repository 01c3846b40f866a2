#include "allocations/operator_new.h"

#include <execinfo.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <new>
#include <span>
#include <string_view>
#include <vector>

namespace {

std::atomic<bool> is_counting = false;
std::atomic<size_t> own_allocations = 0;
std::atomic<size_t> failing_allocation = 0;

/// The code of the libraries that we call, which allocate as they please and need not survive a failure.
const auto kDependencies = [] {
  using Ranges = std::vector<std::pair<uintptr_t, uintptr_t>>;
  Ranges ranges;
  const auto add = [](dl_phdr_info* library, size_t /*size*/, void* into) {
    const std::string_view name = library->dlpi_name;
    const auto is_named = [&](const char* part) { return name.find(part) != std::string_view::npos; };
    if (!is_named("libdnnl") && !is_named("libprotobuf") && !is_named("libonnx")) return 0;
    for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      const uintptr_t begin = library->dlpi_addr + segment.p_vaddr;
      static_cast<Ranges*>(into)->emplace_back(begin, begin + segment.p_memsz);
    }
    return 0;
  };
  ::dl_iterate_phdr(add, &ranges);
  return ranges;
}();

/// The callers count too, as the loader may bind a library to our copy of a standard container's code.
bool is_within_a_dependency() {
  std::array<void*, 32> stack{};
  const std::span frames(stack.data(), ::backtrace(stack.data(), stack.size()));
  return std::ranges::any_of(frames, [](const void* frame) {
    const auto address = reinterpret_cast<uintptr_t>(frame);
    return std::ranges::any_of(
        kDependencies, [&](const auto& range) { return address >= range.first && address < range.second; });
  });
}

void* allocate(size_t size, size_t alignment) {
  if (is_counting && !is_within_a_dependency() && ++own_allocations == failing_allocation)
    throw std::bad_alloc();
  void* memory = nullptr;
  if (::posix_memalign(&memory, std::max(alignment, sizeof(void*)), size) != 0) throw std::bad_alloc();
  return memory;
}

}  // namespace

[[gnu::noinline]] void* operator new(size_t size) { return allocate(size, alignof(std::max_align_t)); }
[[gnu::noinline]] void* operator new(size_t size, std::align_val_t alignment) {
  return allocate(size, static_cast<size_t>(alignment));
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/,
                                       std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}

size_t graphopt::test::allocations_in(absl::FunctionRef<void()> body, size_t failing) {
  struct Counting {
    Counting() { is_counting = true; }
    ~Counting() { is_counting = false; }
  };
  own_allocations = 0;
  failing_allocation = failing;
  const Counting counting;
  body();
  return own_allocations;
}
