#pragma once

#include <graphopt/image.h>
#include <graphopt/session.h>

#include <cstdint>
#include <string>
#include <vector>

#include "model.h"

namespace graphopt::cli {

struct InputOptions {
  std::vector<std::string> files;  ///< Each is "[NAME=]FILE".
  std::vector<FrameInput> frames;  ///< They take `image` once all options are known.
  ImageOptions image;              ///< The model decides size, layout, channels and type.
  std::string image_flag;          ///< One of the flags that made `image`, if any was given.
  int seed = 0;
};

/// What becomes of an input that no file is given for.
enum class MissingInputs : uint8_t { Refuse, MakeUp };

/// One tensor for each of the model's inputs, in its order, and then for the overridable ones that are named.
NamedTensors gather_inputs(const Model& model, const InputOptions& options, MissingInputs missing);

/// The same for a model that may take sequences, maps and optionals.
NamedValues gather_values(const Model& model, const InputOptions& options, MissingInputs missing);

/// The floating-point inputs that gather_inputs() would make up.
std::vector<std::string> made_up_reals(const Model& model, const InputOptions& options);

/// For where no image is read: refuses the flags for images, unless --frame takes them.
void refuse_image_flags(const InputOptions& options);

InputShapes shapes_of(const NamedTensors& inputs);

}  // namespace graphopt::cli
