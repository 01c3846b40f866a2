#include "model.h"

#include <fmt/format.h>
#include <graphopt/error.h>

#include <algorithm>
#include <memory>

#include "files.h"
#include "text.h"

namespace graphopt::cli {
namespace {

bool fits(const TensorInfo& input, const Shape& shape) {
  const auto admits = [](int64_t declared, int64_t size) { return declared < 0 || declared == size; };
  return !input.has_rank || std::ranges::equal(input.shape, shape, admits);
}

}  // namespace

SessionOptions session_options(const ModelOptions& options) {
  SessionOptions result = options.session;
  if (!options.dump_dir.empty()) {
    create_folder(options.dump_dir);
    // The count is shared, as the session may copy the callback.
    result.dump = [folder = options.dump_dir, files = options.files, count = std::make_shared<int>(0)](
                      const std::string& pass, const std::string& graph) {
      const std::string path = path_in(folder, fmt::format("{:03}_{}.txt", (*count)++, pass));
      files->add_output(path);
      save_file(path, graph);
    };
  }
  return result;
}

Model Model::unoptimized(const std::string& path, const ModelOptions& options) {
  return {path,
          {{.backend = "reference",
            .passes = PassSet::none(),
            .precision = Precision::Float32,
            .free_dimensions = options.session.free_dimensions,
            .data_folder = options.session.data_folder,
            .limits = options.session.limits,
            .frames = options.session.frames},
           options.shapes},
          /*warns=*/false};
}

Model::Model(const std::string& path, const ModelOptions& options, bool warns)
    : session_(path, session_options(options)), inputs_(session_.inputs()) {
  if (warns) print_warnings(session_.warnings());
  for (const auto& [name, shape] : options.shapes) apply_shape(name, shape);
}

void Model::apply_shape(const std::string& name, const Shape& shape) {
  const bool means_only_input = name.empty() && inputs_.size() == 1;
  const auto input = means_only_input ? inputs_.begin() : std::ranges::find(inputs_, name, &TensorInfo::name);
  if (input == inputs_.end()) {
    const std::string problem = name.empty() ? "--shape needs NAME= before the sizes"
                                             : fmt::format("--shape names {:?}, which is no input", name);
    throw Error(ErrorCode::InvalidInput,
                fmt::format("{}; the model's inputs are {}", problem, list_names(inputs_)));
  }
  if (!fits(*input, shape)) {
    throw Error(ErrorCode::InvalidInput, fmt::format("--shape gives {} for input {:?}, which is {}",
                                                     to_string(shape), input->name, describe(*input)));
  }
  input->has_rank = true;
  input->shape = shape;
  input->dimension_names.resize(shape.size());
}

InputShapes Model::known_shapes() const {
  InputShapes shapes;
  for (const TensorInfo& input : inputs_) {
    if (has_fixed_shape(input)) shapes[input.name] = input.shape;
  }
  return shapes;
}

void Model::check_requested_shape(const std::string& name, const Tensor& tensor) const {
  const size_t input = std::ranges::find(inputs_, name, &TensorInfo::name) - inputs_.begin();
  if (input == inputs_.size()) return;
  if (fits(session_.inputs()[input], tensor.shape()) && !fits(inputs_[input], tensor.shape())) {
    throw Error(ErrorCode::InvalidInput,
                fmt::format("the file for input {:?} holds {}, but --shape asks for {}", inputs_[input].name,
                            describe(tensor), describe(inputs_[input])));
  }
}

bool has_fixed_shape(const TensorInfo& input) {
  return input.has_rank && std::ranges::all_of(input.shape, [](int64_t size) { return size >= 0; });
}

std::string shape_flag(const TensorInfo& input) {
  std::vector<std::string> sizes;
  sizes.reserve(input.shape.size());
  for (const int64_t size : input.shape) sizes.push_back(size < 0 ? "N" : std::to_string(size));
  return fmt::format("--shape {}={}", printable(input.name), input.has_rank ? join(sizes, "x") : "NxN...");
}

void fail_for_free_dimensions(const TensorInfo& input) {
  if (input.kind != ValueKind::Tensor) {
    throw Error(ErrorCode::Unsupported,
                fmt::format("input {:?} is {}, which only `graphopt run` and `graphopt test` can feed",
                            input.name, describe(input)));
  }
  std::string advice = shape_flag(input);
  const auto named = std::ranges::find_if_not(input.dimension_names, &std::string::empty);
  if (named != input.dimension_names.end()) advice += fmt::format(" or --dim {}=N", printable(*named));
  throw Error(ErrorCode::InvalidInput,
              fmt::format("input {:?} is {}, with free dimensions; give their sizes with {}", input.name,
                          describe(input), advice));
}

std::string list_names(std::span<const TensorInfo> inputs) {
  std::vector<std::string> names;
  names.reserve(inputs.size());
  for (const TensorInfo& input : inputs) names.push_back(fmt::format("{:?}", input.name));
  return names.empty() ? "none" : join(names, ", ");
}

}  // namespace graphopt::cli
