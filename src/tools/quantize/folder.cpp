#include <graphopt/quantize.h>
#include <graphopt/tensor_files.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "support/fail.h"
#include "support/letter_case.h"

namespace graphopt {
namespace {

namespace fs = std::filesystem;

bool has_extension(const fs::path& path, std::string_view extension) {
  return to_lower(path.extension().string()) == extension;
}

bool is_sample(const fs::directory_entry& entry) {
  if (entry.path().filename().string().starts_with('.')) return false;
  if (entry.is_directory()) {
    return std::ranges::any_of(fs::directory_iterator(entry),
                               [](const fs::path& file) { return has_extension(file, ".npy"); });
  }
  return std::ranges::any_of(std::array{".npy", ".jpg", ".jpeg", ".png"},
                             [&](const char* extension) { return has_extension(entry, extension); });
}

/// A file may leave out a batch of one.
Tensor load_array(const fs::path& path, const TensorInfo& input) {
  Tensor tensor = load_npy(path.string());
  Shape shape = tensor.shape();
  if (shape.size() + 1 != input.shape.size()) return tensor;
  shape.insert(shape.begin(), 1);
  return tensor.reshaped(shape);
}

NamedTensors load_sample(const fs::path& path, const std::vector<TensorInfo>& inputs,
                         const ImageOptions& images) {
  if (fs::is_directory(path)) {
    NamedTensors tensors;
    for (const TensorInfo& input : inputs) {
      std::string file = input.name + ".npy";
      std::ranges::replace(file, '/', '_');
      tensors.emplace_back(input.name, load_array(path / file, input));
    }
    return tensors;
  }
  if (inputs.size() != 1) {
    fail(ErrorCode::InvalidInput,
         "the model has {} inputs, so each sample must be a folder of NAME.npy files", inputs.size());
  }
  const TensorInfo& input = inputs.front();
  return {{input.name, has_extension(path, ".npy") ? load_array(path, input)
                                                   : fit_image(load_image(path.string()), input, images)}};
}

}  // namespace

Calibration calibration_from_folder(const std::string& folder, const ImageOptions& images) {
  std::vector<std::string> paths;
  try {
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (is_sample(entry)) paths.push_back(entry.path().string());
    }
  } catch (const fs::filesystem_error& error) {
    fail(ErrorCode::FileError, "cannot read the folder {}: {}", quote(error.path1().string()),
         error.code().message());
  }
  if (paths.empty())
    fail(ErrorCode::InvalidInput, "the folder {} holds no JPEG, PNG or .npy file", quote(folder));
  std::ranges::sort(paths);
  return {paths, [paths, images](size_t index, const std::vector<TensorInfo>& inputs) {
            return guarded([&] { return load_sample(paths.at(index), inputs, images); });
          }};
}

}  // namespace graphopt
