#pragma once

#include <cstddef>
#include <iterator>
#include <list>
#include <mutex>

namespace graphopt {

/// Objects that are costly to make, lent to one thread at a time. Lending a spare one allocates nothing.
template <class T>
class ObjectPool {
  struct Entry {
    T object;
    size_t returned_at = 0;
  };

 public:
  class Loan {
   public:
    template <class Make>
    Loan(ObjectPool& pool, const Make& make) : pool_(pool) {
      {
        const std::scoped_lock lock(pool.mutex_);
        if (!pool.spare_.empty()) held_.splice(held_.end(), pool.spare_, pool.spare_.begin());
      }
      if (held_.empty()) held_.push_back({make()});
    }

    ~Loan() {
      const std::scoped_lock lock(pool_.mutex_);
      held_.front().returned_at = ++pool_.returns_;
      pool_.spare_.splice(pool_.spare_.begin(), held_);
    }

    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

    T& operator*() { return held_.front().object; }
    T* operator->() { return &held_.front().object; }

   private:
    ObjectPool& pool_;
    std::list<Entry> held_;
  };

  template <class Make>
  Loan borrow(const Make& make) {
    return {*this, make};
  }

  Loan borrow() {
    return borrow([] { return T(); });
  }

  /// Destroys the spare objects that none of the last `loans` loans has used. Returns whether there were any.
  bool drop_idle(size_t loans) {
    std::list<Entry> idle;  // Destroyed after the lock.
    const std::scoped_lock lock(mutex_);
    while (!spare_.empty() && returns_ - spare_.back().returned_at >= loans)
      idle.splice(idle.end(), spare_, std::prev(spare_.end()));
    return !idle.empty();
  }

 private:
  std::mutex mutex_;
  std::list<Entry> spare_;  // The latest first.
  size_t returns_ = 0;
};

}  // namespace graphopt
