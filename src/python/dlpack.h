#pragma once

#include <nanobind/ndarray.h>

#include "bindings.h"

// Tensors from and to DLPack, with no copy. Whoever calls these has seen to the streams.

namespace graphopt::python {

Tensor read_host_array(const nb::ndarray<nb::ro, nb::c_contig>& array);
Tensor write_host_array(const nb::ndarray<nb::c_contig>& array);

/// Consumes a capsule of CUDA memory. Managed memory is on no one GPU, so the caller names it.
Tensor from_cuda_capsule(nb::handle capsule, int gpu, bool is_written);

/// As __dlpack_device__().
std::pair<int, int> dlpack_device(const Tensor& tensor);

/// It keeps the tensor's Python object alive.
nb::ndarray<nb::array_api> to_dlpack(Tensor& tensor);

/// For a tensor on the host, of one of NumPy's own numeric types.
nb::ndarray<nb::numpy> to_numpy(Tensor tensor);

}  // namespace graphopt::python
