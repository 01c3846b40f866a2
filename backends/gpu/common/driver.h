#pragma once

#include <graphopt/options.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/codegen/dialect.h"
#include "gpu/codegen/group_limits.h"
#include "gpu/common/launch.h"
#include "gpu/common/library.h"
#include "target/kernel_cache.h"

// All that CUDA and OpenCL each implement. Every failure is an Error that says what was found and what is
// needed. Whatever a driver hands out keeps alive what its own release needs, and may outlive the driver.

namespace graphopt::gpu {

/// An allocation. The pointer is the driver's handle: a device address, or a cl_mem.
using Memory = std::shared_ptr<void>;

struct Region {
  void* handle = nullptr;
  size_t offset = 0;
  size_t bytes = 0;
};

/// Of a caller's tensor on the device.
inline Region region_of(const Tensor& tensor) {
  return {const_cast<void*>(tensor.raw_data()), 0, tensor.byte_size()};
}

struct Argument {
  Region region;
  Access access;
};

/// A launch with its memory: one argument for each parameter.
struct Command {
  const DeviceKernel* kernel;
  std::vector<Argument> arguments;

  /// The earlier commands that it waits for, without those that they wait for themselves.
  std::vector<size_t> after;
};

class Recording {
 public:
  virtual ~Recording() = default;

  /// Adds the commands, as one piece of work, to the queue that recorded them.
  virtual void replay() = 0;
};

/// Work that the device does in order. One thread uses it at a time. Host memory must stay as it is until
/// its copy has been waited for, as finish() and the destructor do.
class Queue {
 public:
  virtual ~Queue() = default;

  // No region is empty.
  virtual void upload(const void* from, Region to) = 0;
  virtual void download(Region from, void* to) = 0;
  virtual void copy(Region from, Region to) = 0;

  /// Whether the device can copy from and to this host memory directly, as if it were
  /// Driver::allocate_pinned()'s.
  virtual bool is_pinned(const void* /*memory*/, size_t /*bytes*/) const { return false; }

  /// May run the commands, on whatever their memory holds, so they are recorded before the inputs arrive.
  /// There is at least one. The queue, the kernels and the memory outlive the recording.
  virtual std::unique_ptr<Recording> record(std::span<const Command> commands) = 0;

  /// Runs a library's call and waits for it. Returns why it could not be launched; empty if it could. A lost
  /// device is an Error, and so is a lack of memory, which another attempt might not meet.
  virtual std::string try_launch(const Command& /*command*/) { return {}; }

  virtual void finish() = 0;

  /// Notes the end of the work so far, so that the host can wait for that and no more. Marks are numbered
  /// from 0 with no gaps, and are reused.
  virtual void mark(size_t /*number*/) {}
  virtual void wait_for(size_t /*mark*/) { finish(); }

  /// Makes its later work wait for what is now in the caller's stream or queue, and the other way round.
  virtual void follow(void* stream) = 0;
  virtual void precede(void* stream) = 0;

  /// Makes its later work wait for what a caller who names no stream may have queued, if the API has a
  /// default.
  virtual void follow_default() {}
};

/// For a clean-up, during which a second failure would only hide the first. Returns whether it finished.
bool finish_quietly(Queue& queue) noexcept;

/// A compiled program.
class Module {
 public:
  virtual ~Module() = default;

  /// With its last arguments set to `sizes`. The kernel keeps the module's code alive.
  virtual DeviceKernelPtr kernel(const std::string& name, const Grid& grid,
                                 std::span<const uint32_t> sizes) const = 0;

  /// Whether the device can run the kernel in such work-groups. Its registers and its local memory may hold
  /// it below the device's limits.
  virtual bool fits(const std::string& /*name*/, const Grid& /*grid*/) const { return true; }

  /// What Driver::load() takes.
  virtual std::string binary() const = 0;
};

struct DriverInfo {
  Device device;
  std::string device_name;  ///< As in "NVIDIA H100".

  /// What binaries and timings depend on: the device's name, and the versions of its driver and libraries.
  std::string environment;

  Dialect dialect;
  Replay replay;  ///< As DeviceReport::replay, and so never Automatic.

  bool keeps_subnormals = true;  ///< In float32 arithmetic.
  GroupLimits group_limits;
};

/// One device, opened for one session's options. Any thread may call it.
class Driver {
 public:
  explicit Driver(const SessionOptions& options)
      : kernel_cache_(std::make_shared<target::KernelCache>(options.cache_dir)) {}
  virtual ~Driver() = default;

  target::KernelCache& kernel_cache() const { return *kernel_cache_; }

  /// Their candidates come before the generator's.
  const Libraries& libraries() const { return libraries_; }

  virtual const DriverInfo& info() const = 0;

  /// `bytes` is never 0. `access` is what kernels do with it; copies may do anything.
  virtual Memory allocate(size_t bytes, Access access) const = 0;

  /// Host memory that the device copies from and to directly.
  virtual std::shared_ptr<std::byte> allocate_pinned(size_t bytes) const = 0;

  /// Refuses, as InvalidInput, a caller's handle that is not `bytes` of this device's memory.
  virtual void check_memory(void* handle, size_t bytes) const = 0;

  virtual std::unique_ptr<Module> compile(const std::string& source) const = 0;

  /// Null if the driver no longer takes this binary.
  virtual std::unique_ptr<Module> load(std::string_view binary) const = 0;

  virtual std::unique_ptr<Queue> make_queue() const = 0;

  /// Whether the handle stands for another stream on each thread. Queue::follow_default() waits for them all.
  virtual bool is_per_thread(void* /*stream*/) const { return false; }

  /// Whether its libraries have int8 convolutions.
  virtual bool has_integer_convolutions() const { return false; }

 protected:
  std::shared_ptr<target::KernelCache> kernel_cache_;
  Libraries libraries_;
};

/// CUDA or OpenCL.
struct Api {
  std::string_view name;

  /// Null if this build lacks it.
  std::unique_ptr<Driver> (*open)(int index, const SessionOptions& options) = nullptr;
  std::string_view build_needs;
  bool has_tf32 = false;
};

/// Opens the device that the options name, as in "cuda:1", or says why it cannot.
std::unique_ptr<Driver> open_driver(const Api& api, const SessionOptions& options);

/// Whether this process was forked from one that had called open_driver().
bool were_drivers_lost_to_fork();

}  // namespace graphopt::gpu
