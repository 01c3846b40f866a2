#pragma once

#include <string>

namespace graphopt::cuda {

/// What is given to dlopen(). The numbers are those of the major versions whose headers we compile against.
struct LibraryNames {
  std::string driver = "libcuda.so.1";
  std::string nvrtc = "libnvrtc.so.13";
  std::string cublas = "libcublasLt.so.13";
  std::string cudnn = "libcudnn.so.9";
};

}  // namespace graphopt::cuda
