#include "tools/quantize/sample.h"

#include <graphopt/tensor_files.h>

#include <algorithm>

#include "base/fail.h"
#include "io/numpy/npy.h"

namespace graphopt::tools {
namespace {

std::string stem_for(const TensorInfo& input) {
  std::string stem = input.name;
  std::ranges::replace(stem, '/', '_');
  return stem;
}

/// An array may leave out a batch of one.
Tensor with_batch(const Tensor& array, const TensorInfo& input) {
  Shape shape = array.shape();
  if (shape.size() + 1 != input.shape.size()) return array;
  shape.insert(shape.begin(), 1);
  return array.reshaped(shape);
}

NamedTensors load_archive(const std::string& path, const std::vector<TensorInfo>& inputs) {
  const std::vector<std::string> arrays = npz_names(path);
  NamedTensors tensors;
  for (const TensorInfo& input : inputs) {
    const std::optional<size_t> index = array_for(tensors.size(), inputs, arrays);
    if (!index) {
      fail(ErrorCode::InvalidInput, "it has no array named after the input {}; its arrays are {}",
           quote(input.name), arrays.empty() ? "none" : join(arrays, ", ", quote));
    }
    tensors.emplace_back(input.name, with_batch(load_npz_array(path, *index), input));
  }
  return tensors;
}

const SampleFile& file_for(const TensorInfo& input, size_t input_count, const Sample& sample) {
  if (input_count == 1 && sample.files.size() == 1) return sample.files.front();
  if (sample.path == sample.files.front().path) {
    fail(ErrorCode::InvalidInput,
         "the model has {} inputs, so each sample must be a folder of NAME.npy files, or an .npz archive",
         input_count);
  }
  const auto file =
      std::ranges::find_if(sample.files, [&](const SampleFile& each) { return each.is_named_after(input); });
  if (file != sample.files.end()) return *file;
  fail(ErrorCode::InvalidInput, "there is no file {} for the input {}{}",
       quote((sample.path / (stem_for(input) + ".npy")).native()), quote(input.name),
       input_count == 1 ? "; to take each file for a sample, give calibration_from_folder() the inputs" : "");
}

}  // namespace

bool SampleFile::is_named_after(const TensorInfo& input) const { return path.stem() == stem_for(input); }

NamedTensors Sample::load(const std::vector<TensorInfo>& inputs, const ImageOptions& images) const {
  if (files.front().kind == FileKind::Archive) return load_archive(path, inputs);
  NamedTensors tensors;
  for (const TensorInfo& input : inputs) {
    const SampleFile& file = file_for(input, inputs.size(), *this);
    tensors.emplace_back(input.name, file.kind == FileKind::Array
                                         ? with_batch(load_npy(file.path), input)
                                         : fit_image(load_image(file.path), input, images));
  }
  return tensors;
}

std::optional<size_t> array_for(size_t input, std::span<const TensorInfo> inputs,
                                std::span<const std::string> arrays) {
  const auto place_of = [&](const std::string& name) {
    const auto found = std::ranges::find(arrays, name);
    return found != arrays.end() ? std::optional<size_t>(found - arrays.begin()) : std::nullopt;
  };
  const auto is_named = [&](const TensorInfo& each) { return place_of(each.name).has_value(); };
  if (arrays.size() != inputs.size() || std::ranges::any_of(inputs, is_named))
    return place_of(inputs[input].name);
  return arrays.size() == 1 ? 0 : place_of(text("arr_{}", input));
}

}  // namespace graphopt::tools
