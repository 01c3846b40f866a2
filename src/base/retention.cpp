#include "base/retention.h"

#include <algorithm>
#include <utility>

namespace graphopt {

size_t Retention::keep_after(size_t needed) {
  if (needed > kept_) {
    recurring_ = std::max(recurring_, std::min(needed, given_back_));
    kept_ = needed;
  }
  peak_ = std::max(peak_, needed);
  if (++runs_ == kPeriod) {
    recurring_ = std::min(recurring_, peak_);
    given_back_ = peak_ = runs_ = 0;
  }
  constexpr size_t kTrifle = size_t{1} << 20;
  const size_t wanted = std::max(needed, recurring_);
  if (kept_ > wanted + wanted / 8 + kTrifle)
    given_back_ = std::max(given_back_, std::exchange(kept_, wanted));
  return kept_;
}

}  // namespace graphopt
