#pragma once

#include <string>

#include "onnx/translate/translation.h"

// Tables that the ops of ai.onnx.ml hold as attributes.

namespace graphopt::importer {

/// The first of these attributes that is not empty, as a list; an empty handle if there is none. All are
/// taken.
Tensor take_list(Translation& node, std::initializer_list<std::string> names);

/// The same as numbers, of which there may be none.
std::vector<double> take_reals(Translation& node, const std::string& name);

/// Where each element of x is among `keys`, or their number if it is not. The last of equal keys counts.
Value* position_among(Translation& node, Value* x, const Tensor& keys);

/// values[position_among(x, keys)], or the one element of `fallback`.
Value* look_up(Translation& node, Value* x, const Tensor& keys, const Tensor& values, const Tensor& fallback);

}  // namespace graphopt::importer
