#include "inputs.h"

#include <fmt/format.h>
#include <graphopt/error.h>
#include <graphopt/tensor_files.h>

#include <algorithm>
#include <map>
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
      const bool is_array =
          has_extension(path, ".npz") &&
          (inputs_[*index].kind == ValueKind::Tensor || inputs_[*index].kind == ValueKind::OptionalTensor);
      assign(*index, is_array ? Source(array_named(name, path)) : Source(path));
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
  return path != nullptr && !has_extension(*path, ".npy") && !has_extension(*path, ".pb") &&
         !has_extension(*path, ".npz");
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

/// The sizes of named dimensions, as the given tensors have them.
std::map<std::string, int64_t> named_sizes(std::span<const TensorInfo> inputs,
                                           std::span<const AnyValue> values) {
  std::map<std::string, int64_t> sizes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = values[i].is_tensor() ? values[i].tensor().shape() : inputs[i].shape;
    for (size_t axis = 0; axis < std::min(shape.size(), inputs[i].dimension_names.size()); ++axis) {
      const std::string& name = inputs[i].dimension_names[axis];
      if (!name.empty() && shape[axis] >= 0) sizes.emplace(name, shape[axis]);
    }
  }
  return sizes;
}

/// Fixes the shapes of inputs that are to be made up. A free batch is 1; all else that is free is an error.
void settle_shapes(std::span<TensorInfo* const> inputs, const std::map<std::string, int64_t>& known) {
  std::vector<std::string> flags;
  bool assumes_batch = false;
  for (TensorInfo* input : inputs) {
    const TensorInfo declared = *input;
    if (!input->has_rank) fail_for_free_dimensions(declared);
    for (size_t axis = 0; axis < input->shape.size(); ++axis) {
      const std::string& name = input->dimension_names[axis];
      if (input->shape[axis] >= 0) continue;
      if (known.contains(name) || axis == 0) {
        assumes_batch |= !known.contains(name);
        input->shape[axis] = known.contains(name) ? known.at(name) : 1;
        continue;
      }
      const std::string flag =
          name.empty() ? shape_flag(declared) : fmt::format("--dim {}=N", printable(name));
      if (std::ranges::count(flags, flag) == 0) flags.push_back(flag);
    }
  }
  if (!flags.empty()) refuse("the inputs have free dimensions; give their sizes with " + join(flags, " "));
  if (assumes_batch)
    print_error("note: the free batch dimension is taken as 1; --dim or --shape sets another size");
}

AnyValue load_container(const Source& source, const TensorInfo& input) {
  const auto* path = std::get_if<std::string>(&source);
  if (path != nullptr && has_extension(*path, ".pb")) return load_value_proto(*path, input.kind);
  if (path != nullptr && has_extension(*path, ".npz")) {
    std::vector<Tensor> arrays;
    for (const auto& [name, array] : load_npz(*path)) arrays.push_back(array);
    if (input.kind != ValueKind::Map) return arrays;
    if (arrays.size() == 2) return MapValue{arrays[0], arrays[1]};
  }
  if (input.kind == ValueKind::OptionalTensor) return load_input(source, input, {});
  refuse(fmt::format("input {:?} is {}, which needs {}=FILE with a .pb file, or an .npz file of {}",
                     input.name, describe(input), printable(input.name),
                     input.kind == ValueKind::Map ? "its keys and its values" : "its tensors"));
}

}  // namespace

NamedValues gather_values(const Model& model, const InputOptions& options, MissingInputs missing) {
  std::vector<TensorInfo> inputs = all_inputs(model);
  const size_t required = model.inputs().size();
  const auto sources = Assignment(inputs, required, options.files).sources;
  if (std::ranges::none_of(sources, is_image)) refuse_image_flags(options);
  std::vector<AnyValue> values(inputs.size());
  std::vector<TensorInfo*> lacking;
  for (size_t i = 0; i < sources.size(); ++i) {
    TensorInfo& input = inputs[i];
    const bool is_optional =
        input.kind == ValueKind::OptionalTensor || input.kind == ValueKind::OptionalSequence;
    if (const auto& source = sources[i]) {
      values[i] = input.kind == ValueKind::Tensor ? load_input(*source, input, options.image)
                                                  : load_container(*source, input);
      if (values[i].is_tensor()) model.check_requested_shape(input.name, values[i].tensor());
    } else if (i < required && missing == MissingInputs::MakeUp) {
      lacking.push_back(&input);
    } else if (i < required && !is_optional) {
      refuse(fmt::format("input {:?}, {}, is missing; give it with --input {}=FILE", input.name,
                         describe(input), printable(input.name)));
    }
  }
  settle_shapes(lacking, named_sizes(inputs, values));
  std::mt19937 random(options.seed);
  for (const TensorInfo* input : lacking) values[input - inputs.data()] = make_up_input(*input, random);
  NamedValues named;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].has_value()) named.emplace_back(inputs[i].name, values[i]);
  }
  return named;
}

NamedTensors gather_inputs(const Model& model, const InputOptions& options, MissingInputs missing) {
  for (const TensorInfo& input : model.inputs()) {
    if (input.kind != ValueKind::Tensor) fail_for_free_dimensions(input);
  }
  NamedTensors tensors;
  for (const auto& [name, value] : gather_values(model, options, missing))
    tensors.emplace_back(name, value.tensor());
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
