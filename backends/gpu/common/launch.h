#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/graph.h"

// How a node runs on a GPU. These types only describe it, so making them takes no device.

namespace graphopt::gpu {

/// Among a launch sequence's offsets, for a part that cannot lie in place.
inline constexpr size_t kNoOffset = SIZE_MAX;

/// Scratch memory, weights and the arena's buffers start on multiples of this.
inline constexpr size_t kBufferAlignment = 256;

/// A tensor inside another one, as a part of a Concat or a Split is, starts on a multiple of this.
inline constexpr size_t kTensorAlignment = 16;

enum class Access : uint8_t { Read, Write, Update };

/// A constant in the form that a launch reads. Each form is uploaded once and shared by all plans.
struct Weight {
  ir::ConstantPtr constant;

  /// This name and the constant alone decide the bytes. Both are empty for the tensor as it is.
  std::string form;
  std::function<Tensor(const Tensor&)> pack;
};

/// One of the node's inputs that is not a constant.
struct Input {
  size_t index;
};

struct Output {
  size_t index = 0;
};

/// A part of the step's scratch memory.
struct Scratch {
  size_t offset;
  size_t bytes;
};

/// An int32 that a kernel sets to 1 on meeting data that it must refuse. The run then fails with
/// LaunchSequence::fault. The kernel still keeps within its buffers.
struct Fault {};

using Operand = std::variant<Input, Output, Scratch, Weight, Fault>;

/// A node's input as it is: a Weight if it is a constant.
Operand operand_of(const ir::Node& node, size_t input);

struct Parameter {
  Operand operand;
  Access access;
  ElementType element;  ///< As stored.
};

struct Grid {
  std::array<size_t, 3> groups{1, 1, 1};
  std::array<size_t, 3> group_size{1, 1, 1};
};

/// A kernel's statements, in the language that codegen/dialect.h turns into CUDA C++ and OpenCL C.
struct GeneratedKernel {
  std::string body;
  Grid grid;
  bool may_alias = false;  ///< Whether a parameter that it writes may overlap another.

  /// The free extents of this launch. They follow the parameters, and the body calls them n0, n1 and so on.
  std::vector<uint32_t> sizes;
};

/// Something that a driver can launch: a compiled kernel, or a library's call. Only that driver looks inside.
class DeviceKernel {
 public:
  virtual ~DeviceKernel() = default;
};

using DeviceKernelPtr = std::shared_ptr<const DeviceKernel>;

struct Launch {
  std::string label;  ///< An identifier of ours, such as "softmax"; never a name from a model.
  std::vector<Parameter> parameters;
  std::variant<GeneratedKernel, DeviceKernelPtr> kernel;
};

/// All that one node does on the device.
struct LaunchSequence {
  /// In an order in which they can run. What each reads and writes decides which may overlap.
  std::vector<Launch> launches;
  size_t scratch_bytes = 0;

  /// What it means if a launch sets its Fault.
  std::string fault;

  // As in target::KernelInfo. Offsets are multiples of kTensorAlignment or kNoOffset, and the launches must
  // leave a part that they find in place unharmed.
  bool is_view = false;
  std::vector<size_t> overwritable_inputs;
  std::vector<size_t> input_offsets;
  std::vector<size_t> output_offsets;

  Scratch add_scratch(size_t bytes);
};

/// One way to run a node.
struct Candidate {
  /// For reports and the tuning file, as in "generated:conv:64x64". It differs from the node's other
  /// candidates, and means the same in another process.
  std::string name;

  /// Nothing if it turns out not to apply. It refers to the node, so it is called while that lives.
  std::function<std::optional<LaunchSequence>()> make;

  /// Whether a library compiles it anew for each shape.
  bool compiles_for_each_shape = false;
};

}  // namespace graphopt::gpu
