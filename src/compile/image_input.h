#pragma once

#include <graphopt/image.h>

namespace graphopt::compiler {

/// The options with the type, layout, channels and fixed sizes of a model's input. Refuses one that is no
/// image.
ImageOptions fitted_to(const TensorInfo& input, ImageOptions options);

}  // namespace graphopt::compiler
