#include "inputs.h"

#include <fmt/format.h>
#include <graphopt/error.h>
#include <graphopt/tensor_files.h>

#include <algorithm>
#include <optional>
#include <random>
#include <span>
#include <variant>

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

/// A file, or an array from an .npz archive.
using Source = std::variant<std::string, Tensor>;

/// Finds the source of each input that has one.
class Assignment {
 public:
  /// Unnamed files go only to the first `required` inputs.
  Assignment(const std::vector<TensorInfo>& inputs, size_t required,
             const std::vector<std::string>& arguments)
      : sources(inputs.size()), inputs_(inputs) {
    for (const std::string& argument : arguments) add_argument(argument);
    const size_t given = unnamed_.size() + std::ranges::count(std::span(sources).first(required), true,
                                                              &std::optional<Source>::has_value);
    if (given > required) {
      refuse(fmt::format(
          "got {} for a model with {}: {}{}", counted(given, "file"), counted(required, "input"),
          list_names(std::span(inputs).first(required)),
          inputs.size() > required ? "; an input with a default needs NAME= before its file" : ""));
    }
    for (const Source& source : unnamed_)
      *std::ranges::find(sources, false, &std::optional<Source>::has_value) = source;
  }

  std::vector<std::optional<Source>> sources;

 private:
  void add_argument(const std::string& argument) {
    if (const auto index = find_named_input(inputs_, argument)) {
      const std::string& name = inputs_[*index].name;
      const std::string path = argument.substr(name.size() + 1);
      assign(*index, has_extension(path, ".npz") ? Source(array_named(name, path)) : Source(path));
    } else if (const size_t equals = argument.find('=');
               equals != std::string::npos && !path_exists(argument)) {
      refuse(fmt::format("there is no input {:?} and no file {:?}; the model's inputs are {}",
                         argument.substr(0, equals), argument, list_names(inputs_)));
    } else if (has_extension(argument, ".npz")) {
      add_archive(argument);
    } else {
      unnamed_.emplace_back(argument);
    }
  }

  /// A lone array counts as unnamed, and so do those that numpy.savez() has named by itself.
  void add_archive(const std::string& path) {
    const NamedTensors arrays = load_npz(path);
    size_t numbered = 0;
    for (const auto& [name, array] : arrays) {
      if (const auto input = std::ranges::find(inputs_, name, &TensorInfo::name); input != inputs_.end()) {
        assign(input - inputs_.begin(), array);
      } else if (arrays.size() == 1 || name == fmt::format("arr_{}", numbered)) {
        unnamed_.emplace_back(array);
        ++numbered;
      } else {
        print_error(fmt::format("warning: the array {:?} in {:?} is passed over; the model's inputs are {}",
                                name, path, list_names(inputs_)));
      }
    }
  }

  static Tensor array_named(const std::string& name, const std::string& path) {
    const NamedTensors arrays = load_npz(path);
    const auto found = arrays.size() == 1 ? arrays.begin()
                                          : std::ranges::find(arrays, name, &NamedTensors::value_type::first);
    if (found == arrays.end())
      refuse(
          fmt::format("{:?} holds {}, and none is named {:?}", path, counted(arrays.size(), "array"), name));
    return found->second;
  }

  void assign(size_t input, Source source) {
    if (sources[input]) refuse(fmt::format("input {:?} is given twice", inputs_[input].name));
    sources[input] = std::move(source);
  }

  const std::vector<TensorInfo>& inputs_;
  std::vector<Source> unnamed_;
};

/// The required ones, and then the overridable.
std::vector<TensorInfo> all_inputs(const Model& model) {
  std::vector<TensorInfo> inputs = model.inputs();
  std::ranges::copy(model.session().overridable_inputs(), std::back_inserter(inputs));
  return inputs;
}

bool is_image(const std::optional<Source>& source) {
  const std::string* path = source ? std::get_if<std::string>(&*source) : nullptr;
  return path != nullptr && !has_extension(*path, ".npy") && !has_extension(*path, ".pb");
}

Tensor load_input(const Source& source, const TensorInfo& input, const ImageOptions& image_options) {
  if (const auto* array = std::get_if<Tensor>(&source)) return *array;
  const auto& path = std::get<std::string>(source);
  if (has_extension(path, ".npy")) return load_npy(path);
  if (has_extension(path, ".pb")) return load_tensor_proto(path);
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
  const std::vector<TensorInfo> inputs = all_inputs(model);
  const size_t required = model.inputs().size();
  const auto sources = Assignment(inputs, required, options.files).sources;
  if (std::ranges::none_of(sources, is_image)) refuse_image_flags(options);
  std::mt19937 random(options.seed);
  NamedTensors tensors;
  for (size_t i = 0; i < sources.size(); ++i) {
    const TensorInfo& input = inputs[i];
    if (const auto& source = sources[i]) {
      tensors.emplace_back(input.name, load_input(*source, input, options.image));
      model.check_requested_shape(input.name, tensors.back().second);
    } else if (i >= required) {
      continue;
    } else if (missing == MissingInputs::MakeUp) {
      tensors.emplace_back(input.name, make_up_input(input, random));
    } else {
      refuse(fmt::format("input {:?}, {}, is missing; give it with --input {}=FILE", input.name,
                         describe(input), printable(input.name)));
    }
  }
  return tensors;
}

std::vector<std::string> made_up_reals(const Model& model, const InputOptions& options) {
  using enum ElementType;
  const auto sources = Assignment(all_inputs(model), model.inputs().size(), options.files).sources;
  std::vector<std::string> names;
  for (size_t i = 0; i < model.inputs().size(); ++i) {
    const ElementType type = model.inputs()[i].type;
    if (!sources[i] && (type == Float32 || type == Float64 || type == Float16 || type == BFloat16))
      names.push_back(model.inputs()[i].name);
  }
  return names;
}

void refuse_image_flags(const InputOptions& options) {
  if (!options.image_flag.empty() && options.frames.empty())
    refuse(options.image_flag + " is for an image file or for --frame, and there is neither");
}

InputShapes shapes_of(const NamedTensors& inputs) {
  InputShapes shapes;
  for (const auto& [name, tensor] : inputs) shapes[name] = tensor.shape();
  return shapes;
}

}  // namespace graphopt::cli
