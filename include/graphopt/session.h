#pragma once

#include <graphopt/any_value.h>
#include <graphopt/export.h>
#include <graphopt/metadata.h>
#include <graphopt/options.h>
#include <graphopt/report.h>
#include <graphopt/state.h>
#include <graphopt/tensor.h>

#include <cstddef>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace graphopt {

/// A model's input or output.
struct TensorInfo {
  std::string name;
  ElementType type = ElementType::Undefined;
  bool has_rank = true;                           ///< Without a rank, the two lists below are empty.
  Shape shape;                                    ///< -1 stands for a free dimension.
  std::vector<std::string> dimension_names;       ///< One for each dimension; empty if fixed or unnamed.
  ValueKind kind = ValueKind::Tensor;             ///< Only a tensor can have a rank.
  std::optional<FrameInfo> frame;                 ///< For an input that takes frames.
  ElementType key_type = ElementType::Undefined;  ///< For maps, whose values have `type`.
};

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;
using NamedValues = std::vector<std::pair<std::string, AnyValue>>;

/// Shapes by input name. An input whose dimensions are all fixed may be left out.
using InputShapes = std::map<std::string, Shape>;

/// A compiled model. Every member may be called from many threads at once, and copies share one model.
class GRAPHOPT_API Session {
 public:
  /// Loads and optimizes an .onnx file, or reads a compiled one. With fixed input shapes the first run has
  /// nothing left to compile.
  explicit Session(const std::string& path, const SessionOptions& options = {});

  /// The same for ONNX in memory, which is not needed afterwards.
  static Session from_memory(const void* bytes, size_t size, const SessionOptions& options = {});

  /// Those that every run must be given.
  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;

  /// The inputs that have an initializer as their default. Each is a constant until a run feeds it; the first
  /// run that feeds a certain set of them compiles the model for that set.
  const std::vector<TensorInfo>& overridable_inputs() const;

  const ModelMetadata& metadata() const;

  /// What the load found doubtful, such as a quantization that ruins a result. The library prints nothing.
  const std::vector<std::string>& warnings() const;

  /// Those in effect: with a compiled file's filled in, and without `initializers`.
  const SessionOptions& options() const;

  /// The number of threads that a run uses.
  int threads() const;

  /// The GPU that the backend uses, or else the CPU. Inputs and given outputs may be there or on the host.
  Device device() const;

  /// Copies to that device, and back. Both wait for the copy; on the CPU they clone. A CUDA tensor is read
  /// after the work in CUDA's default streams.
  Tensor to_device(const Tensor& tensor) const;
  Tensor to_host(const Tensor& tensor) const;

  /// Returns the outputs in the model's order. They own their memory and outlive the session.
  std::vector<Tensor> run(const NamedTensors& inputs, const RunOptions& options = {}) const;

  /// Writes into the caller's tensors, one for each output, which must have its type and shape and overlap
  /// neither an input nor each other. An empty handle receives a new tensor.
  void run(const NamedTensors& inputs, std::vector<Tensor>& outputs, const RunOptions& options = {}) const;

  /// With no links, each output `present*` goes to the input `past*` or `past_key_values*`.
  State make_state(const std::vector<StateLink>& links = {}) const;

  /// The state gives the linked inputs and takes the linked outputs, for which the result has empty handles.
  /// If the run fails, the state stays as it was.
  std::vector<Tensor> run(const NamedTensors& inputs, State& state, const RunOptions& options = {}) const;

  /// Returns at once. These runs start and end in their order; on a GPU, two that share no memory may
  /// overlap. They write into `outputs` if those are given. Borrowed memory must last until the future is
  /// ready. Destroying the session waits for its pending runs.
  std::future<std::vector<Tensor>> run_async(NamedTensors inputs, std::vector<Tensor> outputs = {},
                                             const RunOptions& options = {}) const;

  /// For a model that takes or gives sequences, maps or optionals. An optional input may be left out.
  std::vector<AnyValue> run_values(const NamedValues& inputs, const RunOptions& options = {}) const;

  /// Compiles for these shapes now, so that their first run does not. What depends on data has to wait. A
  /// strict session also runs them once, on zeros.
  void prepare(const InputShapes& shapes) const;

  Inspection inspect(const InputShapes& shapes = {}) const;

  /// The kernels and buffers that a GPU's driver is given, with their dependencies, in Graphviz's language.
  std::string draw_launches(const InputShapes& shapes = {}) const;

  /// Times each step over `runs` runs, after one to warm up.
  Profile profile(const NamedTensors& inputs, int runs = 20) const;

 private:
  struct Impl;
  explicit Session(std::shared_ptr<const Impl> impl);
  const Impl& impl() const;

  std::shared_ptr<const Impl> impl_;
};

}  // namespace graphopt
