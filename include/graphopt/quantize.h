#pragma once

#include <graphopt/export.h>
#include <graphopt/image.h>
#include <graphopt/optimize.h>
#include <graphopt/report.h>
#include <graphopt/session.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace graphopt {

/// Something in a folder of samples that is no part of one.
struct SkippedFile {
  std::string path;
  std::string reason;
};

/// Inputs like those that the model will meet.
struct Calibration {
  /// One for each sample. Errors and progress show them.
  std::vector<std::string> names;
  /// Gives a sample for a model with these inputs. It is asked for each several times.
  std::function<NamedTensors(size_t index, const std::vector<TensorInfo>& inputs)> load;
  /// The files that the samples come from, which no output may replace.
  std::vector<std::string> files;
  std::vector<SkippedFile> skipped;
};

/// Each image, .npy or .npz file in the folder and its subfolders is a sample, except that a subfolder whose
/// files are named after the model's inputs is one sample. Everything else is listed as skipped. A folder
/// with no sample is refused.
GRAPHOPT_API Calibration calibration_from_folder(const std::string& folder, const ImageOptions& images,
                                                 const std::vector<TensorInfo>& inputs);

/// Without the inputs' names, the .npy files of a subfolder are always taken for one sample.
GRAPHOPT_API Calibration calibration_from_folder(const std::string& folder, const ImageOptions& images = {});

/// How the range that a tensor's 256 steps span is chosen.
enum class Ranges {
  MinMax,      ///< All that was seen.
  Percentile,  ///< All but the rarest values at either end.
  Entropy,     ///< What loses the least information, by Kullback-Leibler divergence.
};

struct QuantizeProgress {
  std::string stage;  ///< "ranges", "histograms", "layers" or "outputs".
  size_t done = 0;
  size_t total = 0;
  std::string sample;  ///< The one that comes next.
};

/// The model is optimized and written as by optimize_model().
struct QuantizeOptions : OptimizeOptions {
  Ranges ranges = Ranges::MinMax;
  /// Above 50 and at most 100.
  double percentile = 99.999;
  /// Whether each filter's weights have a scale of their own.
  bool per_channel = true;
  /// A layer with a larger error stays in float.
  double max_layer_error = 0.1;
  /// Names of nodes.
  std::vector<std::string> keep_in_float;
  std::function<void(const QuantizeProgress&)> progress;
};

/// A convolution or a matrix product.
struct QuantizedLayer {
  std::string node;
  std::string op;
  /// The relative L2 error of its result when only its own input and weights are quantized.
  double error = 0;
  bool is_quantized = true;
  /// Of its weights, if it is quantized.
  int bits = 8;
};

struct OutputError {
  std::string name;
  double error = 0;  ///< Relative L2, with the whole model quantized.
};

/// Errors are the largest over up to 8 of the samples.
struct QuantizeReport {
  size_t samples = 0;
  int64_t opset = 0;
  std::string data_file;  ///< Empty if there is none.
  std::vector<QuantizedLayer> layers;
  std::vector<FloatNode> in_float;
  std::vector<OutputError> outputs;
  std::vector<SkippedFile> skipped;  ///< The calibration's.
  std::vector<std::string> warnings;
};

/// Writes a float32 model as standard ONNX with QuantizeLinear and DequantizeLinear: uint8 tensors between
/// the layers, and int8 weights. Its inputs and outputs keep their types.
GRAPHOPT_API QuantizeReport quantize_model(const std::string& path, const std::string& output_path,
                                           const Calibration& calibration,
                                           const QuantizeOptions& options = {});

struct WeightQuantizeOptions : OptimizeOptions {
  /// 4 or 8. Weights that are tied to an embedding table always get 8.
  int bits = 4;
  /// How many weights of a filter share a scale and a zero point: 16, 32, 64, 128 or 256.
  int64_t block_size = 32;
  /// Names of nodes.
  std::vector<std::string> keep_in_float;
};

/// Writes a float32 model as standard ONNX, with the weights of its matrix products behind a blocked
/// DequantizeLinear. Needs no samples: a layer's error is that of its weights, and the outputs have none.
GRAPHOPT_API QuantizeReport quantize_weights(const std::string& path, const std::string& output_path,
                                             const WeightQuantizeOptions& options = {});

}  // namespace graphopt
