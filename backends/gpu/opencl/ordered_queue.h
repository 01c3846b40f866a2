#pragma once

#include <span>
#include <string_view>

#include "gpu/opencl/context.h"

namespace graphopt::opencl {

/// A command queue on which each piece of work waits for the event of the one before. So the pieces run in
/// order even where the launches within them do not.
class OrderedQueue {
 public:
  OrderedQueue(const Context& context, cl_command_queue_properties properties)
      : queue_(create<OwnedQueue>("create a queue", api().clCreateCommandQueue, context.handle.get(),
                                  context.device, properties)) {}

  cl_command_queue handle() const { return queue_.get(); }

  /// What new work must wait for: one event, or none.
  std::span<const cl_event> last() const { return {&last_event_, last_ ? 1U : 0U}; }

  /// Calls a clEnqueue function with the arguments that come before its wait list.
  static OwnedEvent enqueue(std::string_view action, std::span<const cl_event> after, auto function,
                            auto... arguments) {
    cl_event event = nullptr;
    check(function(arguments..., static_cast<cl_uint>(after.size()), after.empty() ? nullptr : after.data(),
                   &event),
          action);
    return OwnedEvent(event);
  }

  void append(std::string_view action, auto function, auto... arguments) {
    end_with(enqueue(action, last(), function, arguments...));
  }

  /// The event must imply the last one.
  void end_with(OwnedEvent event) {
    last_ = std::move(event);
    last_event_ = last_.get();
  }

  /// Drivers report a failed command through its event, and not always through clFinish.
  void finish() {
    const OwnedEvent event = std::move(last_);
    check(api().clFinish(handle()), "finish its queue");
    if (event) check(api().clWaitForEvents(1, &last_event_), "complete the queued work");
  }

 private:
  OwnedQueue queue_;
  OwnedEvent last_;
  cl_event last_event_ = nullptr;
};

}  // namespace graphopt::opencl
