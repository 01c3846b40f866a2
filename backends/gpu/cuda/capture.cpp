#include "gpu/cuda/capture.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/fail.h"

namespace graphopt::cuda {
namespace {

using Nodes = std::vector<CUgraphNode>;

/// While it lasts, work for the stream becomes a graph's nodes. Other threads may go on using CUDA.
class Capture {
 public:
  explicit Capture(const Stream& stream) : context_(stream.context()), stream_(stream.handle()) {
    context_.driver.stream_begin_capture(stream_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  }

  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  /// A capture that is left open would make the stream useless, and forbid this thread to allocate.
  ~Capture() {
    CUgraph graph = nullptr;
    if (is_open_) context_.driver.stream_end_capture.unchecked(stream_, &graph);
    if (graph != nullptr) context_.driver.graph_destroy.unchecked(graph);
  }

  /// Makes the next node wait for these and no others.
  void continue_from(Nodes nodes) const {
    context_.driver.stream_update_capture_dependencies(stream_, nodes.data(), nullptr, nodes.size(),
                                                       CU_STREAM_SET_CAPTURE_DEPENDENCIES);
  }

  /// What the next node would wait for. A library's call may have added any number of nodes.
  Nodes ends() const {
    CUstreamCaptureStatus status{};
    const CUgraphNode* nodes = nullptr;
    // The query fails if there are annotations and we do not ask. Dropping them leaves full dependencies.
    const CUgraphEdgeData* annotations = nullptr;
    size_t count = 0;
    context_.driver.stream_get_capture_info(stream_, &status, nullptr, nullptr, &nodes, &annotations, &count);
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
      fail(ErrorCode::DeviceError,
           "the capture of a CUDA Graph was invalidated; Replay::InOrder launches without one");
    }
    return {nodes, nodes + count};
  }

  std::shared_ptr<CUgraph_st> end() {
    CUgraph graph = nullptr;
    is_open_ = false;
    context_.driver.stream_end_capture(stream_, &graph);
    return context_.own(graph, context_.driver.graph_destroy);
  }

 private:
  std::scoped_lock<std::mutex> lock_{capture_mutex()};
  const Context& context_;
  CUstream stream_;
  bool is_open_ = true;
};

/// The driver refuses a dependency that is named twice.
void merge_into(Nodes& all, const Nodes& more) {
  for (CUgraphNode node : more) {
    if (std::ranges::find(all, node) == all.end()) all.push_back(node);
  }
}

}  // namespace

std::shared_ptr<CUgraphExec_st> capture(const Stream& stream, std::span<const gpu::Command> commands,
                                        std::span<const Call> calls) {
  Capture capture(stream);
  std::vector<Nodes> ends;
  std::vector<bool> is_awaited(commands.size());
  for (size_t i = 0; i < commands.size(); ++i) {
    Nodes awaited;
    for (const size_t earlier : commands[i].after) {
      merge_into(awaited, ends[earlier]);
      is_awaited[earlier] = true;
    }
    capture.continue_from(std::move(awaited));
    calls[i]();
    ends.push_back(capture.ends());
  }

  // A capture must end with every branch joined, those that a library forked included.
  Nodes leaves;
  for (size_t i = 0; i < commands.size(); ++i) {
    if (!is_awaited[i]) merge_into(leaves, ends[i]);
  }
  capture.continue_from(std::move(leaves));

  const Context& context = stream.context();
  CUgraphExec executable = nullptr;
  context.driver.graph_instantiate(&executable, capture.end().get(), 0);
  return context.own(executable, context.driver.graph_exec_destroy);
}

}  // namespace graphopt::cuda
