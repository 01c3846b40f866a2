#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace graphopt {

/// Uninitialized memory for an original or prepacked weight, as from allocate_lasting_bytes().
std::shared_ptr<std::byte> allocate_weight_bytes(size_t count);

/// While it lives, the weights that this thread allocates lie side by side in huge pages. Faulting small
/// pages in takes five times as long, and would be most of a model's load time.
///
/// A huge page is returned to the system when its last weight is freed. The holes that freed weights leave in
/// the other pages are returned when the scope ends.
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
