#include "inputs.h"

#include <fmt/format.h>
#include <graphopt/error.h>
#include <graphopt/tensor_files.h>

#include <algorithm>
#include <optional>
#include <random>

#include "files.h"
#include "text.h"

namespace graphopt::cli {
namespace {

[[noreturn]] void refuse(const std::string& message) { throw Error(ErrorCode::InvalidInput, message); }

/// The input with the longest name that `argument` starts with, followed by '='. Names and paths may both
/// hold '=', so the model's names decide where to split.
std::optional<size_t> find_named_input(const std::vector<TensorInfo>& inputs, const std::string& argument) {
  std::optional<size_t> found;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_longer = !found || inputs[i].name.size() > inputs[*found].name.size();
    if (is_longer && argument.starts_with(inputs[i].name + "=")) found = i;
  }
  return found;
}

/// The path for each input, where there is one.
std::vector<std::optional<std::string>> assign_files(const std::vector<TensorInfo>& inputs,
                                                     const std::vector<std::string>& arguments) {
  std::vector<std::optional<std::string>> paths(inputs.size());
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    if (const auto index = find_named_input(inputs, argument)) {
      const std::string& name = inputs[*index].name;
      if (paths[*index]) refuse(fmt::format("input {:?} is given twice", name));
      paths[*index] = argument.substr(name.size() + 1);
    } else if (const size_t equals = argument.find('=');
               equals != std::string::npos && !path_exists(argument)) {
      refuse(fmt::format("there is no input {:?} and no file {:?}; the model's inputs are {}",
                         argument.substr(0, equals), argument, list_names(inputs)));
    } else {
      unnamed.push_back(argument);
    }
  }
  for (const std::string& path : unnamed) {
    const auto vacancy = std::ranges::find_if(paths, [](const auto& taken) { return !taken; });
    if (vacancy == paths.end()) {
      refuse(fmt::format("got {} for a model with {}: {}", counted(arguments.size(), "file"),
                         counted(inputs.size(), "input"), list_names(inputs)));
    }
    *vacancy = path;
  }
  return paths;
}

Tensor load_input(const std::string& path, const TensorInfo& input, const ImageOptions& image_options) {
  // load_npy() knows what to tell the owner of an .npz archive.
  if (path.ends_with(".npy") || path.ends_with(".npz")) return load_npy(path);
  if (path.ends_with(".pb")) return load_tensor_proto(path);
  const Tensor image = load_image(path);
  const bool has_free_size =
      input.shape.size() >= 3 && std::min(input.shape.back(), input.shape.end()[-2]) < 0;
  if (!input.has_rank || (has_free_size && image_options.height == 0)) fail_for_free_dimensions(input);
  return fit_image(image, input, image_options);
}

/// Floats are uniform in [-1, 1). Other types are zeros, the one value that is safe as an index.
Tensor make_up_input(const TensorInfo& input, std::mt19937& random) {
  if (!has_fixed_shape(input)) fail_for_free_dimensions(input);
  Tensor tensor(input.type, input.shape);

  // The standard fixes the engine's bits but not its distributions' results, so none is used.
  const auto draw = [&] { return (static_cast<float>(random() >> 8) * 0x1p-23F) - 1; };
  if (input.type == ElementType::Float32) {
    std::generate_n(tensor.data<float>(), tensor.size(), draw);
  } else if (input.type == ElementType::Float64) {
    std::generate_n(tensor.data<double>(), tensor.size(), draw);
  } else if (input.type == ElementType::Float16) {
    std::generate_n(tensor.data<Float16>(), tensor.size(), [&] { return Float16::from(draw()); });
  } else if (input.type == ElementType::BFloat16) {
    std::generate_n(tensor.data<BFloat16>(), tensor.size(), [&] { return BFloat16::from(draw()); });
  }
  return tensor;
}

}  // namespace

NamedTensors gather_inputs(const Model& model, const InputOptions& options, MissingInputs missing) {
  const auto paths = assign_files(model.inputs(), options.files);
  std::mt19937 random(options.seed);
  NamedTensors tensors;
  for (size_t i = 0; i < paths.size(); ++i) {
    const TensorInfo& input = model.inputs()[i];
    if (const auto& path = paths[i]) {
      tensors.emplace_back(input.name, load_input(*path, input, options.image));
      model.check_requested_shape(i, tensors.back().second);
    } else if (missing == MissingInputs::MakeUp) {
      tensors.emplace_back(input.name, make_up_input(input, random));
    } else {
      refuse(fmt::format("input {:?}, {}, is missing; give it with --input {}=FILE", input.name,
                         describe(input), printable(input.name)));
    }
  }
  return tensors;
}

InputShapes shapes_of(const NamedTensors& inputs) {
  InputShapes shapes;
  for (const auto& [name, tensor] : inputs) shapes[name] = tensor.shape();
  return shapes;
}

}  // namespace graphopt::cli
