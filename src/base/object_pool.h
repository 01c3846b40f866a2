#pragma once

#include <list>
#include <mutex>

namespace graphopt {

/// Objects that are costly to make, lent to one thread at a time. Lending a spare one allocates nothing.
template <class T>
class ObjectPool {
 public:
  class Loan {
   public:
    template <class Make>
    Loan(ObjectPool& pool, const Make& make) : pool_(pool) {
      {
        const std::scoped_lock lock(pool.mutex_);
        if (!pool.spare_.empty()) held_.splice(held_.end(), pool.spare_, pool.spare_.begin());
      }
      if (held_.empty()) held_.push_back(make());
    }

    ~Loan() {
      const std::scoped_lock lock(pool_.mutex_);
      pool_.spare_.splice(pool_.spare_.begin(), held_);
    }

    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

    T& operator*() { return held_.front(); }
    T* operator->() { return &held_.front(); }

   private:
    ObjectPool& pool_;
    std::list<T> held_;
  };

  template <class Make>
  Loan borrow(const Make& make) {
    return {*this, make};
  }

  Loan borrow() {
    return borrow([] { return T(); });
  }

 private:
  std::mutex mutex_;
  std::list<T> spare_;
};

}  // namespace graphopt
