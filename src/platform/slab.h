#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <vector>

namespace graphopt {

/// Hands out blocks of one size, side by side, so that a walk in the order of their making stays in cache.
class Slab {
 public:
  void* take(size_t bytes);
  void give_back(void* block);

 private:
  std::vector<std::shared_ptr<std::byte>> chunks_;
  std::byte* next_ = nullptr;
  size_t left_ = 0;  // Blocks in the last chunk.
  void* free_ = nullptr;
};

/// For a container that allocates one element at a time, such as a list.
template <class T>
class SlabAllocator {
 public:
  // NOLINTBEGIN(readability-identifier-naming)
  using value_type = T;
  using propagate_on_container_move_assignment = std::true_type;
  // NOLINTEND(readability-identifier-naming)

  SlabAllocator() = default;
  // It has no move, as a container that is moved from must still be able to allocate.
  SlabAllocator(const SlabAllocator&) = default;
  SlabAllocator& operator=(const SlabAllocator&) = default;
  template <class Other>
  SlabAllocator(const SlabAllocator<Other>& other) : slab_(other.slab()) {}

  T* allocate(size_t /*one*/) { return static_cast<T*>(slab_->take(sizeof(T))); }
  void deallocate(T* block, size_t /*one*/) { slab_->give_back(block); }

  const std::shared_ptr<Slab>& slab() const { return slab_; }
  friend bool operator==(const SlabAllocator&, const SlabAllocator&) = default;

 private:
  std::shared_ptr<Slab> slab_ = std::make_shared<Slab>();
};

}  // namespace graphopt
