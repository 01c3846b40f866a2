#include "threading/admission.h"

#include <algorithm>
#include <thread>
#include <utility>

namespace graphopt {
namespace {

using Clock = std::chrono::steady_clock;

/// After this a run lets its equals in, so that a long one starves nobody. A frame mostly ends sooner.
constexpr std::chrono::milliseconds kLongestStay{100};

constexpr std::chrono::milliseconds kBetweenChecks{1};
constexpr std::chrono::microseconds kBetweenLooks{50};

}  // namespace

void Admission::widen_to(int count) {
  const std::scoped_lock lock(mutex_);
  usual_count_ = std::max(usual_count_, count);
  assign();
}

void Admission::join(Claim& claim) {
  const std::scoped_lock lock(mutex_);
  enqueue(claim);
  assign();
}

void Admission::leave(Claim& claim) {
  const std::scoped_lock lock(mutex_);
  dequeue(claim);
  assign();
}

void Admission::enqueue(Claim& claim) {
  Claim** place = &first_;
  while (*place != nullptr && (*place)->priority >= claim.priority) place = &(*place)->next;
  claim.next = std::exchange(*place, &claim);
}

void Admission::dequeue(Claim& claim) {
  Claim** place = &first_;
  while (*place != &claim) place = &(*place)->next;
  *place = claim.next;
}

void Admission::assign() {
  int count = usual_count_;
  for (const Claim* claim = first_; stretches_ && claim != nullptr; claim = claim->next)
    count = std::max(count, claim->threads);

  int free = count;
  int helpers = 0;  // Those that the claims of this priority could use.
  int seated = 0;
  int reserved = 0;
  bool has_waiters = false;
  for (Claim* claim = first_; claim != nullptr; claim = claim->next) {
    claim->is_due = free-- > 0;
    helpers += claim->threads - 1;
    if (claim->next != nullptr && claim->next->priority < claim->priority) free -= std::exchange(helpers, 0);
    seated += claim->is_seated ? 1 : 0;
    reserved += claim->is_seated || claim->is_due ? 1 : 0;
    has_waiters |= !claim->is_due;
  }
  count_ = count;
  reserved_ = reserved;
  seated_ = seated;
  has_waiters_ = has_waiters;
  changed_.notify_all();
}

void Admission::keep_seated(Claim& claim, absl::FunctionRef<void()> check) {
  const bool has_overstayed =
      claim.is_seated && has_waiters_ && Clock::now() > claim.seated_at + kLongestStay;
  if (claim.is_seated && claim.is_due && !has_overstayed) return;
  {
    std::unique_lock lock(mutex_);
    claim.is_seated = false;
    if (has_overstayed) {
      dequeue(claim);
      enqueue(claim);
    }
    assign();
    while (!changed_.wait_for(lock, kBetweenChecks, [&] { return claim.is_due && seated_ < count_; }))
      check();
    claim.is_seated = true;
    claim.seated_at = Clock::now();
    assign();
  }
  // A helper keeps the seat until its step ends.
  while (hired_ > 0 && seated_ + hired_ > count_) {
    check();
    std::this_thread::sleep_for(kBetweenLooks);
  }
}

int Admission::hire(int wanted) {
  // First taken and then checked, so that a caller who arrives now either is seen or sees this.
  const int excess = std::clamp((hired_ += wanted) + reserved_ - count_, 0, wanted);
  hired_ -= excess;
  return wanted - excess;
}

}  // namespace graphopt
