#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace graphopt {

/// Uninitialized memory for a weight or a packed form of it, as from allocate_lasting_bytes().
std::shared_ptr<std::byte> allocate_weight_bytes(size_t count);

/// While it lives, the weights that this thread allocates lie side by side in huge pages. Faulting small
/// pages in takes five times as long, and would be most of a model's load time.
///
/// A huge page goes back to the system with its last weight. What freed weights leave in the others goes back
/// when the scope ends.
class ScopedWeightPages {
 public:
  ScopedWeightPages();
  ~ScopedWeightPages();
  ScopedWeightPages(const ScopedWeightPages&) = delete;
  ScopedWeightPages& operator=(const ScopedWeightPages&) = delete;

  std::shared_ptr<std::byte> take(size_t count);

 private:
  class Run;

  ScopedWeightPages* outer_;
  std::vector<std::shared_ptr<Run>> runs_;
};

}  // namespace graphopt
