#include "runtime/workspace.h"

#include "base/fail.h"

namespace graphopt::runtime {

ObjectPool<Workspace>::Loan WorkspacePool::borrow() const {
  return spare_.borrow([&] {
    if (has_dropped_) bursts_recur_ = true;
    return Workspace{device_.make_stream_context()};
  });
}

bool WorkspacePool::drop_idle() const {
  constexpr size_t kRunsAfterABurst = 16;
  if (!spare_.drop_idle(bursts_recur_ ? Retention::kPeriod : kRunsAfterABurst)) return false;
  has_dropped_ = true;
  return true;
}

Tensor WorkspacePool::to_device(const Tensor& tensor) const {
  if (device_.is_host() || !tensor) return to_host(tensor);
  const Tensor source = tensor.is_on_host() ? tensor : to_host(tensor);
  Tensor copy = device_.allocate(source.type(), source.shape());
  borrow()->stream->copy(source, copy);
  return copy;
}

Tensor WorkspacePool::to_host(const Tensor& tensor) const {
  if (tensor.is_on_host()) return tensor.clone();
  guarded([] { return "the tensor cannot be copied"; }, [&] { device_.check(tensor); });
  auto workspace = borrow();
  workspace->stream->follow_default();
  return download(tensor, *workspace->stream);
}

Tensor download(const Tensor& tensor, target::StreamContext& stream) {
  Tensor copy = Tensor::uninitialized(tensor.type(), tensor.shape());
  stream.copy(tensor, copy);
  return copy;
}

}  // namespace graphopt::runtime
