#pragma once

#include <graphopt/tensor.h>

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>
#include <vector>

namespace graphopt::runtime {

/// Does runs in their order, on a thread that starts with the first. Its destructor waits for them all.
class RunQueue {
 public:
  using Run = std::packaged_task<std::vector<Tensor>()>;

  ~RunQueue();

  std::future<std::vector<Tensor>> add(Run run);

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Run> runs_;
  bool is_closed_ = false;
  std::thread thread_;
};

}  // namespace graphopt::runtime
