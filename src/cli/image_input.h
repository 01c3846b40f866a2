#pragma once

#include <graphopt/image.h>
#include <graphopt/session.h>

namespace graphopt::cli {

/// Turns an image into the tensor that `input` describes, reading size, layout and channels off its shape.
Tensor fit_image(const Tensor& image, const TensorInfo& input, ImageOptions options);

}  // namespace graphopt::cli
