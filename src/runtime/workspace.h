#pragma once

#include <memory>
#include <vector>

#include "base/object_pool.h"
#include "target/device_api.h"

namespace graphopt::runtime {

/// What one concurrent run needs, whatever its shapes are. Later runs reuse it, and so need not allocate.
struct Workspace {
  std::unique_ptr<target::StreamContext> stream;
  std::vector<const Tensor*> inputs;
  std::vector<const Shape*> shapes;
};

/// Lends workspaces on one device, which it borrows. Thread-safe.
class WorkspacePool {
 public:
  explicit WorkspacePool(const target::DeviceApi& device) : device_(device) {}

  ObjectPool<Workspace>::Loan borrow() const {
    return spare_.borrow([&] { return Workspace{device_.make_stream_context()}; });
  }

  // As in Session. A copy takes a workspace, for its stream.
  Tensor to_device(const Tensor& tensor) const;
  Tensor to_host(const Tensor& tensor) const;

 private:
  const target::DeviceApi& device_;
  mutable ObjectPool<Workspace> spare_;
};

/// For a checked tensor on the device.
Tensor download(const Tensor& tensor, target::StreamContext& stream);

}  // namespace graphopt::runtime
