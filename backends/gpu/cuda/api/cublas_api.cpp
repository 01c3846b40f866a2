#include "gpu/cuda/api/cublas_api.h"

#include "base/fail.h"

namespace graphopt::cuda {

CublasApi::CublasApi(const std::string& name)
    : Library(name,
              "the CUDA backend needs cuBLASLt, from the CUDA 13 toolkit or from pip's nvidia-cublas, "
              "with its folder on LD_LIBRARY_PATH") {
  const size_t found = get_version.unchecked();
  version = text("{}.{}.{}", found / 10000, found / 100 % 100, found % 100);
}

void CublasApi::raise(int status, const char* function) const {
  fail(status == CUBLAS_STATUS_ALLOC_FAILED ? ErrorCode::OutOfMemory : ErrorCode::DeviceError,
       "{} failed with {}", function, get_status_name.unchecked(static_cast<cublasStatus_t>(status)));
}

}  // namespace graphopt::cuda
