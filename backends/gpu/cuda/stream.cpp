#include "gpu/cuda/stream.h"

namespace graphopt::cuda {

Stream::Stream(ContextPtr context) : context_(std::move(context)) {
  CUstream stream = nullptr;
  // A blocking stream would wait for the host program's legacy stream, and could not be captured beside it.
  context_->driver.stream_create(&stream, CU_STREAM_NON_BLOCKING);
  stream_ = context_->own(stream, context_->driver.stream_destroy);
}

Stream::~Stream() {
  context_->clean_up([&] { context_->driver.stream_synchronize.unchecked(handle()); });
}

cudnnHandle_t Stream::cudnn() {
  if (!cudnn_) {
    auto made = make_cudnn_handle(*context_);
    context_->cudnn.set_stream(made.get(), handle());
    cudnn_ = std::move(made);
  }
  return cudnn_.get();
}

cublasLtHandle_t Stream::cublas() {
  if (!cublas_) cublas_ = make_cublas_handle(*context_);
  return cublas_.get();
}

}  // namespace graphopt::cuda
