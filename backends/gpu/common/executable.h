#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gpu/common/binaries.h"
#include "gpu/common/stream_context.h"
#include "target/host_executable.h"

namespace graphopt::gpu {

/// A plan whose device steps are compiled into a command graph, which is cut wherever the host has work to
/// do.
class Executable final : public target::Executable {
 public:
  /// What a run does for one step.
  struct Action {
    enum class Kind : uint8_t { Nothing, Host, Upload, Download, Launch };
    Kind kind = Kind::Nothing;

    // For a copy.
    size_t host_buffer = target::kNoBuffer;
    Span span;
    size_t staging_offset = 0;

    // For a launch: the range of commands that it replays.
    std::optional<size_t> range;  ///< In whole(). Only the first step of a range has it.
    size_t own_range = 0;         ///< In stepwise().
  };

  /// `program` holds the plan's generated kernels, if it has any.
  Executable(target::Plan plan, const Binaries& program);

  bool run(const target::Invocation& call) const override;
  void prepare(target::StreamContext& stream) const override { StreamContext::of(stream).replayer(whole_); }
  void add_to(DeviceReport& report) const override;
  std::string draw_launches() const override;

  const CommandList& command_list() const { return *whole_->command_list; }

  /// One for each step.
  const std::vector<Action>& actions() const { return actions_; }

  const std::shared_ptr<const CommandGraph>& whole() const { return whole_; }

  /// With a recording for each step, to time them apart.
  const std::shared_ptr<const CommandGraph>& stepwise() const { return stepwise_; }

  size_t staging_bytes() const { return staging_bytes_; }

  /// Whether the host does more with an input's or an output's buffer than copy it to or from the device.
  bool is_used_on_host(size_t buffer) const { return is_used_on_host_[buffer]; }

 private:
  /// Where a buffer on the device lies.
  Span span_of(size_t buffer) const { return buffer == target::kNoBuffer ? Span() : spans_[buffer]; }

  void place_buffers(CommandList& command_list);
  void add_steps(const std::shared_ptr<CommandList>& command_list);
  void place_staging();
  void find_host_uses();

  std::vector<Span> spans_;
  std::vector<Action> actions_;
  std::shared_ptr<const CommandGraph> whole_;
  std::shared_ptr<const CommandGraph> stepwise_;
  size_t staging_bytes_ = 0;
  std::vector<bool> is_used_on_host_;
  std::string kernels_;  // As DeviceReport::kernels.
  mutable ObjectPool<target::HostBindings> bindings_;
};

}  // namespace graphopt::gpu
