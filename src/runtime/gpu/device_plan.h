#pragma once

#include <graphopt/report.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gpu/common/backend.h"
#include "gpu/common/lane.h"
#include "runtime/plan.h"

namespace graphopt::runtime {

/// The part of a plan that concerns a GPU: its launches, cut into recordings wherever the host takes a turn.
class DevicePlan {
 public:
  struct Action {
    enum class Kind : uint8_t { Nothing, Host, Upload, Download, Launch };
    Kind kind = Kind::Nothing;

    // For a copy.
    size_t host_buffer = kNoBuffer;
    gpu::Span span;
    size_t staging_offset = 0;

    // For a launch: its segment in each playlist. Of whole(), only a segment's first step names it.
    std::optional<size_t> segment;
    size_t own_segment = 0;
  };

  DevicePlan(const Plan& plan, const gpu::Backend& backend);

  const gpu::Backend& backend() const { return backend_; }
  const gpu::Schedule& schedule() const { return *whole_->schedule; }

  /// One for each step.
  const std::vector<Action>& actions() const { return actions_; }

  const std::shared_ptr<const gpu::Playlist>& whole() const { return whole_; }

  /// With a recording for each step, to time them apart.
  const std::shared_ptr<const gpu::Playlist>& stepwise() const { return stepwise_; }

  size_t staging_bytes() const { return staging_bytes_; }

  /// Whether the host does nothing with an input's or an output's buffer but copy it to or from the device.
  bool is_only_copied(size_t buffer) const { return !is_used_on_host_[buffer]; }

  /// Where a buffer on the device lies.
  gpu::Span span_of(size_t buffer) const { return buffer == kNoBuffer ? gpu::Span() : spans_[buffer]; }

  void add_to(DeviceReport& report) const;

 private:
  void place_buffers(const Plan& plan, gpu::Schedule& schedule);
  void add_steps(const Plan& plan, const std::shared_ptr<gpu::Schedule>& schedule);
  void place_staging();
  void find_host_uses(const Plan& plan);

  const gpu::Backend& backend_;
  std::vector<gpu::Span> spans_;
  std::vector<Action> actions_;
  std::shared_ptr<const gpu::Playlist> whole_;
  std::shared_ptr<const gpu::Playlist> stepwise_;
  size_t staging_bytes_ = 0;
  std::vector<bool> is_used_on_host_;
  std::string kernels_;
};

}  // namespace graphopt::runtime
