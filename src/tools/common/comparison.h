#pragma once

#include <graphopt/tensor.h>
#include <graphopt/verify.h>

#include <optional>

#include "ir/graph.h"

namespace graphopt::tools {

/// The L2 norm of the difference over that of `expected`, which counts as at least 1e-3 for each element.
/// Equal infinities agree, and so does NaN with NaN.
double relative_error(const Tensor& actual, const Tensor& expected);

/// The largest such error of any 16 neighbouring elements, each of which counts as at least the tensor's
/// median magnitude. A norm over the whole tensor hides a spoiled row beside a large one.
double local_error(const Tensor& actual, const Tensor& expected);

/// Types, shapes and all but floating-point elements must be equal. The local error may be ten times the
/// tolerance. The result has no name.
TensorCheck compare(const Tensor& actual, const Tensor& expected, double tolerance);

/// Whether its own types, or the precision, have fewer bits than float32.
bool computes_in_fewer_bits(const ir::Graph& graph, Precision precision);

/// `given`, or else the error that rounding may cause in such a model's outputs.
double tolerance_for(const ir::Graph& graph, Precision precision, std::optional<double> given);

}  // namespace graphopt::tools
