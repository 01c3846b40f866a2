#include "threading/team.h"

#include <algorithm>
#include <utility>

#include "threading/spin.h"
#include "threading/worker.h"

namespace graphopt {

bool Team::take_if_parked() {
  const void* holder = holder_;
  return holder != nullptr && holder != this && take_from(holder);
}

bool Team::recruit(Worker& worker) {
  if (!worker.assign({number_, static_cast<uint16_t>(workers_ + 1)})) return false;
  members_[++workers_] = &worker;
  return true;
}

void Team::disband() {
  for (; workers_ > 0; --workers_) members_[workers_].load()->dismiss();
  holder_ = nullptr;
}

void Team::run(Job& job, size_t threads, std::chrono::microseconds spin) {
  const uint64_t first = end_;
  const Range range{first, first + job.count(), threads};
  job_ = &job;
  first_.store(range.first, std::memory_order_release);
  threads_.store(threads, std::memory_order_release);
  end_ = range.end;
  work(range, 0);

  const Shares shares(job.count(), threads);
  for (size_t share = 0; share < shares.count(); ++share) {
    dealt_[share] += static_cast<uint32_t>(shares.end(share) - shares.begin(share));
    wait_for(share, spin);
  }
}

// It reads against the order of the stores. So if any part is of a later job, `first` is too.
Team::Range Team::published() const {
  const uint64_t end = end_;
  const size_t threads = threads_;
  return {first_, end, threads};
}

// A cursor that has run out is only read, so its line stays shared.
std::optional<uint64_t> Team::Cursor::claim(uint64_t begin, uint64_t end) {
  for (uint64_t seen = next.load(std::memory_order_relaxed); std::max(seen, begin) < end;) {
    const uint64_t task = std::max(seen, begin);
    if (next.compare_exchange_weak(seen, task + 1, std::memory_order_relaxed)) return task;
  }
  return std::nullopt;
}

void Team::work(const Range& range, size_t thread) {
  wake_children(thread, range.threads);
  const Shares shares(range.end - range.first, range.threads);
  size_t previous = Job::kNoTask;
  for (size_t turn = 0; const std::optional<size_t> share = shares.visit(thread, turn); ++turn) {
    Cursor& cursor = cursors_[*share];
    const uint64_t begin = range.first + shares.begin(*share);
    const uint64_t end = range.first + shares.end(*share);
    std::optional<uint64_t> task = cursor.claim(begin, end);
    if (!task) continue;
    Job& job = *job_;
    const Job::Scope scope(job);
    uint32_t done = 0;
    for (; task; task = cursor.claim(begin, end), ++done) {
      const size_t index = *task - range.first;
      job.run_task(index, std::exchange(previous, index), thread);
    }
    cursor.finished += done;  // The job may be gone from here on.
    if (is_caller_asleep_) cursor.finished.notify_one();
  }
}

void Team::wake_children(size_t thread, size_t threads) {
  const size_t first = thread * kChildren + 1;
  for (size_t child = first; child < std::min(first + kChildren, threads); ++child)
    members_[child].load()->wake();
}

// A worker that takes long has often lost its core, and can have this one once the caller sleeps.
void Team::wait_for(size_t share, std::chrono::microseconds spin) {
  const std::atomic<uint32_t>& finished = cursors_[share].finished;
  if (spin_until(spin, [&] { return finished == dealt_[share]; })) return;
  is_caller_asleep_ = true;
  for (uint32_t seen = finished; seen != dealt_[share]; seen = finished) finished.wait(seen);
  is_caller_asleep_ = false;
}

}  // namespace graphopt
