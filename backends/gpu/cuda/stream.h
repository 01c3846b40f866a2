#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "gpu/common/launch.h"
#include "gpu/cuda/context.h"

namespace graphopt::cuda {

/// A stream of our own, with the library handles that launch into it. The context must be current, except
/// for the destructor, which waits for the stream's work.
class Stream {
 public:
  explicit Stream(ContextPtr context);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  const Context& context() const { return *context_; }
  CUstream handle() const { return stream_.get(); }

  // Made when first asked for: they are costly, and many streams only copy.
  cudnnHandle_t cudnn();
  cublasLtHandle_t cublas();

 private:
  ContextPtr context_;
  std::shared_ptr<CUstream_st> stream_;
  std::shared_ptr<cudnnContext> cudnn_;
  std::shared_ptr<cublasLtContext> cublas_;
};

/// Adds one command's work to its stream. It allocates nothing, so it can be captured.
using Call = std::function<void()>;

/// What every gpu::DeviceKernel of this driver is.
class DeviceKernel : public gpu::DeviceKernel {
 public:
  /// `arguments` has a device pointer for each parameter. The kernel and the stream outlive the call.
  virtual Call bind(Stream& stream, std::vector<void*> arguments) const = 0;
};

}  // namespace graphopt::cuda
