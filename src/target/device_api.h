#pragma once

#include <graphopt/report.h>
#include <graphopt/tensor.h>

#include <memory>

#include "platform/arena.h"
#include "platform/memory.h"

// A backend's memory and streams. The base classes are the host's own, and a backend with a GPU extends them.

namespace graphopt::target {

/// What one concurrent run owns, whatever its shapes are. One thread uses it at a time.
class StreamContext {
 public:
  virtual ~StreamContext() = default;

  /// All plans share it.
  Arena& host_arena() { return host_arena_; }

  /// Waits for the copy. The tensors have one size, and at most one of them is on the device.
  virtual void copy(const Tensor& from, Tensor& to);

  /// Makes later work wait for what is now in the caller's stream.
  virtual void follow(void* /*stream*/) {}

  /// The same for the stream of a caller who names none.
  virtual void follow_default() {}

 private:
  Arena host_arena_;
};

/// Any thread may call it.
class DeviceApi {
 public:
  explicit DeviceApi(Device device = {}) : device_(device) {}
  virtual ~DeviceApi() = default;

  Device device() const { return device_; }
  bool is_host() const { return device_ == Device(); }

  /// With the name and the way of replaying, and no counts yet.
  virtual DeviceReport report() const { return {}; }

  /// Buffers in the device's arena start on multiples of this.
  virtual size_t alignment() const { return kAlignment; }

  /// An uninitialized tensor on the device.
  virtual Tensor allocate(ElementType type, const Shape& shape) const;

  /// Refuses a caller's tensor that is on another device, or whose memory is not what it claims.
  void check(const Tensor& tensor) const;

  virtual std::unique_ptr<StreamContext> make_stream_context() const;

  /// Whether the handle stands for another stream on each thread. follow_default() waits for them all.
  virtual bool is_per_thread(void* /*stream*/) const { return false; }

  /// Whether this process is a child of fork(), which can neither use the device nor free its memory.
  virtual bool is_lost_to_fork() const { return false; }
  [[noreturn]] static void refuse_after_fork();

 private:
  /// For a tensor on this device that has elements.
  virtual void check_memory(const Tensor& /*tensor*/) const {}

  Device device_;
};

}  // namespace graphopt::target
