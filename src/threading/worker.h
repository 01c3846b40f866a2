#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <thread>

#include "platform/cores.h"
#include "threading/admission.h"
#include "threading/team.h"

namespace graphopt {

/// What a pool's threads share.
struct PoolState {
  Admission admission;
  std::chrono::microseconds spin;
  Cores cores;

  /// One for each worker, so that no caller has to allocate one.
  std::array<std::unique_ptr<Team>, kMaxThreads> teams;
};

/// A pool thread. It does the jobs of the team that it is assigned to. Callers assign and dismiss it between
/// their jobs, and need no answer.
class alignas(kCacheLine) Worker {
 public:
  struct alignas(uint32_t) Assignment {
    uint16_t team = 0;
    uint16_t thread = 0;  ///< Its number in the team, or 0 if it has none.

    friend bool operator==(Assignment, Assignment) = default;
  };

  explicit Worker(PoolState& pool);

  /// Ends the thread. Workers wake each other, so all must be stopped before any is destroyed.
  void stop();

  /// Returns false if it has a team already.
  bool assign(Assignment assignment);
  void dismiss() { assignment_.store({}, std::memory_order_release); }

  void wake();

 private:
  enum class State : uint32_t { Awake, Asleep, BeingWoken };

  struct Call {
    Assignment assignment;
    Team::Range range;
  };

  void serve();
  std::optional<Call> call_after(const Call& last) const;
  void sleep_unless(absl::FunctionRef<bool()> is_wanted);
  void finish_waking();
  void wait_until_woken();

  std::atomic<Assignment> assignment_{Assignment{0, 0}};
  std::atomic<State> state_ = State::BeingWoken;
  std::atomic<bool> is_ending_ = false;
  PoolState& shared_;
  Cores unsteered_;  // Empty unless it is steered. It is the waker's while the state is BeingWoken.
  std::thread thread_;
};

}  // namespace graphopt
