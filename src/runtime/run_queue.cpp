#include "runtime/run_queue.h"

#include <pthread.h>

namespace graphopt::runtime {

RunQueue::~RunQueue() {
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

std::future<std::vector<Tensor>> RunQueue::add(Run run) {
  const std::scoped_lock lock(mutex_);
  if (!thread_.joinable()) thread_ = std::thread([this] { serve(); });
  changed_.notify_one();
  return runs_.emplace_back(std::move(run)).get_future();
}

void RunQueue::serve() {
  ::pthread_setname_np(::pthread_self(), "graphopt-async");
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closed_ || !runs_.empty(); });
    if (runs_.empty()) return;
    Run run = std::move(runs_.front());
    runs_.pop_front();
    lock.unlock();
    run();
  }
}

}  // namespace graphopt::runtime
