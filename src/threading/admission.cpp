#include "threading/admission.h"

#include <algorithm>
#include <utility>

namespace graphopt {
namespace {

using Clock = std::chrono::steady_clock;

/// After this a run yields to others of its priority, so that a long run starves none. Most end sooner.
constexpr std::chrono::milliseconds kTimeSlice{100};

constexpr std::chrono::milliseconds kCheckInterval{1};

}  // namespace

void Admission::widen_to(int count) {
  const std::scoped_lock lock(mutex_);
  usual_count_ = std::max(usual_count_, count);
  assign();
}

void Admission::join(Request& request) {
  const std::scoped_lock lock(mutex_);
  enqueue(request);
  assign();
}

void Admission::leave(Request& request) {
  const std::scoped_lock lock(mutex_);
  dequeue(request);
  assign();
}

void Admission::enqueue(Request& request) {
  Request** place = &first_;
  while (*place != nullptr && (*place)->priority >= request.priority) place = &(*place)->next;
  request.next = std::exchange(*place, &request);
}

void Admission::dequeue(Request& request) {
  Request** place = &first_;
  while (*place != &request) place = &(*place)->next;
  *place = request.next;
}

void Admission::assign() {
  int count = usual_count_;
  for (const Request* request = first_; is_elastic_ && request != nullptr; request = request->next)
    count = std::max(count, request->threads);

  int free = count;
  int workers = 0;  // Those that the requests of this priority could use.
  int admitted = 0;
  int reserved = 0;
  int demand = 0;
  bool has_waiters = false;
  for (Request* request = first_; request != nullptr; request = request->next) {
    request->is_eligible = free-- > 0;
    workers += request->threads - 1;
    if (request->next != nullptr && request->next->priority < request->priority)
      free -= std::exchange(workers, 0);
    admitted += request->is_admitted ? 1 : 0;
    reserved += request->is_admitted || request->is_eligible ? 1 : 0;
    demand += std::min(request->threads, count);
    has_waiters |= !request->is_eligible;
  }
  count_ = count;
  reserved_ = reserved;
  admitted_ = admitted;
  has_waiters_ = has_waiters;
  is_contended_ = demand > count;
  changed_.notify_all();
}

bool Admission::wait_until_admitted(Request& request, absl::FunctionRef<void()> check) {
  const bool has_used_slice =
      request.is_admitted && has_waiters_ && Clock::now() > request.admitted_at + kTimeSlice;
  if (request.is_admitted && request.is_eligible && !has_used_slice) return false;
  std::unique_lock lock(mutex_);
  request.is_admitted = false;
  if (has_used_slice) {
    dequeue(request);
    enqueue(request);
  }
  assign();
  while (!changed_.wait_for(lock, kCheckInterval, [&] { return request.is_eligible && admitted_ < count_; }))
    check();
  request.is_admitted = true;
  request.admitted_at = Clock::now();
  assign();
  return true;
}

int Admission::acquire_workers(int wanted) {
  // First taken and then checked, so that a caller who arrives now either is seen or sees this.
  const int excess = std::clamp((busy_workers_ += wanted) + reserved_ - count_, 0, wanted);
  busy_workers_ -= excess;
  return wanted - excess;
}

}  // namespace graphopt
