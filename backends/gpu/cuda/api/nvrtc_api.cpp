#include "gpu/cuda/api/nvrtc_api.h"

#include "base/fail.h"

namespace graphopt::cuda {

NvrtcApi::NvrtcApi(const std::string& name)
    : Library(name,
              "the CUDA backend needs NVRTC, from the CUDA 13 toolkit or from pip's nvidia-cuda-nvrtc, "
              "with its folder on LD_LIBRARY_PATH") {
  int major = 0;
  int minor = 0;
  get_version(&major, &minor);
  version = text("{}.{}", major, minor);
}

void NvrtcApi::raise(int status, const char* function) const {
  fail(status == NVRTC_ERROR_OUT_OF_MEMORY ? ErrorCode::OutOfMemory : ErrorCode::DeviceError,
       "{} failed with {}", function, get_error_string.unchecked(static_cast<nvrtcResult>(status)));
}

}  // namespace graphopt::cuda
