#pragma once

namespace graphopt {

class Job;
class Pool;
class Team;

/// A parallel region: one thread's jobs, such as all phases of a run. It keeps its workers from one job to
/// the next, each under the same number, for as long as no other run needs them.
class Region {
 public:
  /// One that is not admitted, as in a load, uses only the cores that runs leave free, and keeps no workers.
  Region(Pool& pool, bool is_admitted) : pool_(pool), is_admitted_(is_admitted) {}
  ~Region();
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

  Pool& pool() const { return pool_; }

  /// Returns when all tasks have ended. The caller does those that no worker takes.
  void run(Job& job, int threads);

 private:
  Team* resume();

  Pool& pool_;
  bool is_admitted_;
  Team* parked_ = nullptr;  // Another run may have disbanded it.
};

}  // namespace graphopt
