#include "gpu/opencl/recordings.h"

#include "gpu/opencl/program.h"

namespace graphopt::opencl {
namespace {

using Dispatches = std::vector<Dispatch>;

class CommandBuffer final : public gpu::Recording {
 public:
  CommandBuffer(const CommandBuffers& calls, OrderedQueue& queue, Dispatches dispatches)
      : calls_(calls), queue_(queue), dispatches_(std::move(dispatches)), buffer_(nullptr, calls.release) {
    const cl_command_buffer_properties_khr flags =
        calls.may_be_pending ? CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR : 0;
    const std::array<cl_command_buffer_properties_khr, 3> properties{CL_COMMAND_BUFFER_FLAGS_KHR, flags, 0};
    cl_command_queue handle = queue.handle();
    buffer_.reset(create<cl_command_buffer_khr>("create a command buffer", calls.create, 1, &handle,
                                                properties.data()));

    std::vector<cl_sync_point_khr> points;
    for (const Dispatch& dispatch : dispatches_) {
      std::vector<cl_sync_point_khr> waits;
      waits.reserve(dispatch.after.size());
      for (const size_t earlier : dispatch.after) waits.push_back(points[earlier]);
      check(calls.add_kernel(buffer_.get(), nullptr, nullptr, dispatch.kernel.get(), 3, nullptr,
                             dispatch.global_size.data(), dispatch.local_size.data(), waits.size(),
                             waits.empty() ? nullptr : waits.data(), &points.emplace_back(), nullptr),
            "record a kernel");
    }
    check(calls.finalize(buffer_.get()), "finalize a command buffer");
  }

  void replay() override {
    if (!calls_.may_be_pending && std::exchange(was_queued_, true))
      check(api().clFinish(queue_.handle()), "finish its queue");
    queue_.append("queue a command buffer", calls_.enqueue, 0, nullptr, buffer_.get());
  }

 private:
  CommandBuffers calls_;
  OrderedQueue& queue_;
  Dispatches dispatches_;
  std::unique_ptr<std::remove_pointer_t<cl_command_buffer_khr>, clReleaseCommandBufferKHR_fn> buffer_;
  bool was_queued_ = false;
};

class EventGraph final : public gpu::Recording {
 public:
  EventGraph(OrderedQueue& queue, Dispatches dispatches)
      : queue_(queue), dispatches_(std::move(dispatches)), events_(dispatches_.size()) {
    std::vector<bool> is_awaited(dispatches_.size());
    for (const Dispatch& dispatch : dispatches_) {
      for (const size_t earlier : dispatch.after) is_awaited[earlier] = true;
    }
    for (size_t i = 0; i < dispatches_.size(); ++i) {
      if (!is_awaited[i]) ends_.push_back(i);
    }
  }

  void replay() override {
    for (size_t i = 0; i < dispatches_.size(); ++i) {
      const Dispatch& dispatch = dispatches_[i];
      events_[i] = OrderedQueue::enqueue("queue a kernel",
                                         dispatch.after.empty() ? queue_.last() : events_of(dispatch.after),
                                         api().clEnqueueNDRangeKernel, queue_.handle(), dispatch.kernel.get(),
                                         3, nullptr, dispatch.global_size.data(), dispatch.local_size.data());
    }
    queue_.end_with(OrderedQueue::enqueue("queue a marker", events_of(ends_),
                                          api().clEnqueueMarkerWithWaitList, queue_.handle()));
  }

 private:
  std::span<const cl_event> events_of(const std::vector<size_t>& dispatches) {
    waits_.clear();
    for (const size_t i : dispatches) waits_.push_back(events_[i].get());
    return waits_;
  }

  OrderedQueue& queue_;
  Dispatches dispatches_;
  std::vector<size_t> ends_;  // Those that no other waits for.
  std::vector<OwnedEvent> events_;
  std::vector<cl_event> waits_;
};

class InOrderLaunches final : public gpu::Recording {
 public:
  InOrderLaunches(OrderedQueue& queue, Dispatches dispatches)
      : queue_(queue), dispatches_(std::move(dispatches)) {}

  void replay() override {
    for (const Dispatch& dispatch : dispatches_) {
      check(api().clEnqueueNDRangeKernel(queue_.handle(), dispatch.kernel.get(), 3, nullptr,
                                         dispatch.global_size.data(), dispatch.local_size.data(), 0, nullptr,
                                         nullptr),
            "queue a kernel");
    }
    queue_.append("queue a marker", api().clEnqueueMarkerWithWaitList, queue_.handle());
  }

 private:
  OrderedQueue& queue_;
  Dispatches dispatches_;
};

}  // namespace

std::unique_ptr<gpu::Recording> make_recording(Replay replay, const Context& context, OrderedQueue& queue,
                                               std::span<const gpu::Command> commands) {
  Dispatches dispatches(commands.begin(), commands.end());
  if (replay == Replay::Graph)
    return std::make_unique<CommandBuffer>(*context.command_buffers, queue, std::move(dispatches));
  if (replay == Replay::OutOfOrder) return std::make_unique<EventGraph>(queue, std::move(dispatches));
  return std::make_unique<InOrderLaunches>(queue, std::move(dispatches));
}

cl_command_queue_properties queue_properties_for(Replay replay, const Context& context) {
  if (replay == Replay::Graph) return context.command_buffers->queue_properties;
  return replay == Replay::OutOfOrder ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0;
}

}  // namespace graphopt::opencl
