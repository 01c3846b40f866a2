#pragma once

#include <graphopt/tensor.h>
#include <graphopt/verify.h>

namespace graphopt::tools {

/// The L2 norm of the difference over that of `expected`, which counts as at least 1e-3 for each element.
/// Equal infinities agree, and so does NaN with NaN.
double relative_error(const Tensor& actual, const Tensor& expected);

/// Types, shapes and all but floating-point elements must be equal. The result has no name.
TensorCheck compare(const Tensor& actual, const Tensor& expected, double tolerance);

}  // namespace graphopt::tools
