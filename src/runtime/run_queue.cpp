#include "runtime/run_queue.h"

#include <condition_variable>
#include <deque>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "platform/start_thread.h"

namespace graphopt::runtime {

class RunQueue::Server {
 public:
  explicit Server(const char* name) : thread_(start_thread(name, [this] { serve(); })) {}

  std::future<std::vector<Tensor>> add(Run run) {
    Order& order = orders_.emplace_back();
    order.run = std::move(run);
    changed_.notify_one();
    return order.result.get_future();
  }

  void close() {
    is_closed_ = true;
    changed_.notify_one();
  }

  void join() { thread_.join(); }

  void fail_all() {
    const Error error(ErrorCode::Cancelled, "the run stayed behind when this process was forked");
    for (Order& order : orders_) order.result.set_exception(std::make_exception_ptr(error));
  }

 private:
  struct Order {
    Run run;
    std::promise<std::vector<Tensor>> result;
  };

  void serve() {
    while (Order* order = wait_for_order()) {
      std::vector<Tensor> outputs;
      std::exception_ptr failure;
      try {
        outputs = std::exchange(order->run, nullptr)();  // The future may outlive the inputs by far.
      } catch (...) {
        failure = std::current_exception();
      }
      std::unique_lock lock(fork_barrier());
      auto result = std::move(order->result);
      orders_.pop_front();
      failure ? result.set_exception(failure) : result.set_value(std::move(outputs));
      lock.unlock();  // Outputs that nobody waits for are freed by their owner's code.
    }
  }

  Order* wait_for_order() {
    std::unique_lock lock(fork_barrier());
    changed_.wait(lock, [&] { return is_closed_ || !orders_.empty(); });
    return orders_.empty() ? nullptr : &orders_.front();
  }

  std::condition_variable changed_;
  std::deque<Order> orders_;  // The first stays while it runs.
  bool is_closed_ = false;
  std::thread thread_;
};

RunQueue::RunQueue(const char* thread_name)
    : thread_name_(thread_name), after_fork_([this] {
        if (Server* threadless = server_.release()) threadless->fail_all();
      }) {}

RunQueue::~RunQueue() {
  if (!server_) return;
  std::unique_lock lock(fork_barrier());
  server_->close();
  lock.unlock();
  server_->join();  // A fork meanwhile must still find its orders.
  lock.lock();
  server_.reset();
}

std::future<std::vector<Tensor>> RunQueue::add(Run run) {
  const std::scoped_lock lock(fork_barrier());
  try {
    if (!server_) server_ = std::make_unique<Server>(thread_name_);
  } catch (const std::system_error& fault) {
    fail(ErrorCode::OutOfMemory, "cannot start its thread {}: {}", thread_name_, fault.what());
  }
  return server_->add(std::move(run));
}

}  // namespace graphopt::runtime
