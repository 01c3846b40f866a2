#pragma once

#include <graphopt/tensor.h>

#include "gpu/common/driver.h"

// The caller's tensors on a GPU. A null driver stands for a session that has none.

namespace graphopt::runtime {

/// Refuses a tensor on another device, or one whose memory is not what it claims.
void check_device(const Tensor& tensor, const gpu::Driver* driver);

// Both wait for the copy. The tensors have one size.
void upload(const Tensor& from, Tensor& to, gpu::Queue& queue);
void download(const Tensor& from, Tensor& to, gpu::Queue& queue);

Tensor allocate_on_device(ElementType type, const Shape& shape, const gpu::Driver& driver);

}  // namespace graphopt::runtime
