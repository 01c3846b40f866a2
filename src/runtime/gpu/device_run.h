#pragma once

#include <span>

#include "runtime/gpu/device_plan.h"
#include "runtime/run_request.h"

namespace graphopt::runtime {

/// The device's side of one run. However that ends, nothing queued still uses the host's memory afterwards.
class DeviceRun {
 public:
  /// `addresses` are those of the host's buffers, which may be filled in later.
  DeviceRun(const Plan& plan, const DevicePlan& device_plan, const RunRequest& request,
            std::span<std::byte* const> addresses);
  ~DeviceRun();
  DeviceRun(const DeviceRun&) = delete;
  DeviceRun& operator=(const DeviceRun&) = delete;

  /// Queues a step, or returns false for one of the host's, whose inputs are then there.
  bool take(size_t step);

  /// Makes the results of all steps so far readable on the host.
  void wait();

  /// Waits, unless the caller's stream can do that.
  void finish();

 private:
  using Action = DevicePlan::Action;

  /// The caller's device memory that stands for the host's buffer, or null.
  void* callers_memory(const Action& copy) const;
  std::byte* staging(const Action& copy);
  void upload(const Action& copy);
  void download(const Action& copy);

  const Plan& plan_;
  const DevicePlan& device_plan_;
  const RunRequest& request_;
  std::span<std::byte* const> addresses_;
  bool is_stepwise_;
  gpu::Lane& lane_;
  gpu::Replayer& replayer_;
  std::byte* staging_ = nullptr;
  std::span<const Action> arriving_;  // From the first download that has not been waited for, to the last.
  bool is_finished_ = false;
};

}  // namespace graphopt::runtime
