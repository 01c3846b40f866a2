#pragma once

#include <graphopt/quantize.h>

#include <filesystem>
#include <optional>
#include <span>

// One sample of a calibration folder: which files it is in, and how they become a model's inputs.

namespace graphopt::tools {

enum class FileKind : uint8_t { Image, Array, Archive };

struct SampleFile {
  std::filesystem::path path;
  FileKind kind;

  /// Whether it is NAME.npy, NAME.png or the like, with "_" for each "/" in the name.
  bool is_named_after(const TensorInfo& input) const;
};

struct Sample {
  std::filesystem::path path;  ///< Of its file, or of the folder of its files.
  std::vector<SampleFile> files;

  NamedTensors load(const std::vector<TensorInfo>& inputs, const ImageOptions& images) const;
};

/// Which of an archive's arrays is for an input. Where none has an input's name they go by their order, if
/// there is just one or they have the names that numpy.savez() gives by itself.
std::optional<size_t> array_for(size_t input, std::span<const TensorInfo> inputs,
                                std::span<const std::string> arrays);

}  // namespace graphopt::tools
