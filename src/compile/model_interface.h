#pragma once

#include <graphopt/session.h>

#include <algorithm>
#include <span>
#include <unordered_map>
#include <vector>

#include <absl/functional/function_ref.h>
#include "ir/graph.h"

namespace graphopt::compiler {

/// A model's inputs and outputs, and the checks of what a caller gives for them.
class Interface {
 public:
  /// The memory of a caller's tensor. The inputs are numbered first, and then the outputs.
  struct Extent {
    Device device;
    uintptr_t begin;
    uintptr_t end;
    size_t number;
  };

  /// `pinned` sizes bind the inputs, whether or not a pass has put them into the graph.
  explicit Interface(const ir::Graph& graph, const std::map<std::string, int64_t>& pinned = {});

  const std::vector<TensorInfo>& inputs() const { return inputs_; }
  const std::vector<TensorInfo>& outputs() const { return outputs_; }

  /// Refuses an unknown name.
  size_t input_index(const std::string& name) const;

  /// Checks names, types and shapes, and lists the tensors in the model's order.
  void bind(const NamedTensors& given, std::vector<const Tensor*>& ordered) const;

  /// The same for any values. An optional that is left out is empty.
  std::vector<AnyValue> bind(const NamedValues& given) const;

  /// The same for shapes. An input with free dimensions that is left out is null.
  std::vector<const Shape*> bind(const InputShapes& given) const;

  /// The same, but refuses to leave one out.
  std::vector<const Shape*> bind_all(const InputShapes& given) const;

  /// Refuses a model that takes or gives anything but tensors.
  void require_tensors() const;

  /// Calls `check` on each tensor, and names the one that it refuses.
  void check_each(std::span<const Tensor* const> inputs, std::span<const Tensor> outputs,
                  absl::FunctionRef<void(const Tensor&)> check) const;

  /// Checks that the caller's output tensors can be written without harm to an input or to each other.
  /// `extents` is scratch memory, with room for one for each tensor if it is not to allocate.
  void check_writable(std::span<const Tensor> outputs, std::span<const Tensor* const> inputs,
                      std::vector<Extent>& extents) const;

 private:
  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;
  std::unordered_map<std::string, size_t> input_numbers_;
};

TensorInfo info_of(const std::string& name, const ir::Type& type);

/// Refuses a tensor that the input does not take.
void check_tensor(const TensorInfo& info, const Tensor& tensor);

/// "float32[batch,3,?,?]".
std::string declared_type(const TensorInfo& info);

/// Whether Interface::bind() found a shape for every input.
inline bool is_complete(const std::vector<const Shape*>& shapes) {
  return std::ranges::count(shapes, nullptr) == 0;
}

InputShapes shapes_of(const NamedTensors& inputs);

}  // namespace graphopt::compiler
