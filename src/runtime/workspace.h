#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "base/object_pool.h"
#include "compile/model_interface.h"
#include "platform/block_cache.h"
#include "target/device_api.h"

namespace graphopt::runtime {

/// What one concurrent run needs, whatever its shapes are. Later runs reuse it, and so need not allocate.
struct Workspace {
  std::unique_ptr<target::StreamContext> stream;
  std::vector<const Tensor*> inputs;
  std::vector<const Shape*> shapes;
  std::vector<compiler::Interface::Extent> extents;
  std::shared_ptr<BlockCache> blocks = std::make_shared<BlockCache>();
};

/// Lends workspaces on one device, which it borrows. Thread-safe.
class WorkspacePool {
 public:
  explicit WorkspacePool(const target::DeviceApi& device) : device_(device) {}

  ObjectPool<Workspace>::Loan borrow() const;

  /// Destroys the workspaces that a burst of callers has left behind, and returns whether there were any.
  /// Once one has had to be made again, it waits much longer.
  bool drop_idle() const;

  // As in Session. A copy takes a workspace, for its stream.
  Tensor to_device(const Tensor& tensor) const;
  Tensor to_host(const Tensor& tensor) const;

 private:
  const target::DeviceApi& device_;
  mutable ObjectPool<Workspace> spare_;
  mutable std::atomic<bool> has_dropped_ = false;
  mutable std::atomic<bool> bursts_recur_ = false;
};

/// For a checked tensor on the device.
Tensor download(const Tensor& tensor, target::StreamContext& stream);

}  // namespace graphopt::runtime
