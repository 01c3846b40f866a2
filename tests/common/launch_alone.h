#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/format.h"
#include "base/overloaded.h"
#include "common/graphs.h"
#include "gpu/common/driver.h"
#include "ops/common/axes.h"
#include "tensor/elements.h"

namespace graphopt::test {

/// Null if none of the launches is generated.
inline std::unique_ptr<gpu::Module> compile_launches(const gpu::Driver& driver,
                                                     const gpu::LaunchSequence& sequence) {
  std::vector<const gpu::Launch*> generated;
  for (const gpu::Launch& launch : sequence.launches) {
    if (std::holds_alternative<gpu::GeneratedKernel>(launch.kernel)) generated.push_back(&launch);
  }
  return generated.empty() ? nullptr : driver.compile(gpu::program_text(driver.info().dialect, generated));
}

/// Runs the launches of one node straight on a driver, so that a test decides the candidate, and how each
/// tensor is stored. The node's tensors are plain, floating-point, and may have strides; the gaps hold NaN.
class LoneNode {
 public:
  /// `inputs` are by the names of the node's inputs.
  LoneNode(const ir::Node& node, const NamedTensors& inputs) : node_(node) {
    for (const ir::Value* input : node.inputs()) {
      const Tensor given =
          input->constant()
              ? input->constant()->tensor()
              : std::ranges::find(inputs, input->name, &NamedTensors::value_type::first)->second;
      arguments_.push_back(as(given.type(), as(input->type().stored_element(), given)));
    }
    expected_ = ir::evaluate(node.op(), arguments_, 1)[0];
  }

  /// Empty if each row of the result is within the tolerance, has its NaNs where the reference has, and
  /// nothing was written between its elements. `module` holds the generated kernels.
  std::string disagreement(const gpu::Driver& driver, const gpu::Module* module,
                           const gpu::LaunchSequence& sequence, double tolerance) const {
    std::vector<double> memory = read_elements<double>(run(driver, module, sequence));
    std::vector<double> actual;
    for (const int64_t offset : offsets_of(*node_.output()))
      actual.push_back(std::exchange(memory[offset], NAN));
    if (!std::ranges::all_of(memory, [](double x) { return std::isnan(x); })) return "it wrote into a gap";

    std::vector<double> expected = read_elements<double>(expected_);
    for (size_t i = 0; i < actual.size(); ++i) {
      if (std::isnan(actual[i]) != std::isnan(expected[i]))
        return text("element {} is {}, not {}", i, actual[i], expected[i]);
      if (std::isnan(actual[i])) actual[i] = expected[i] = 0;
    }
    const int64_t width = expected_.shape().back();
    for (int64_t first = 0; first < std::ssize(actual); first += width) {
      const auto row = [&](const std::vector<double>& all) {
        return make_tensor<double>(ElementType::Float32, {width},
                                   {all.begin() + first, all.begin() + first + width});
      };
      const double error = relative_error(row(actual), row(expected));
      if (!(error <= tolerance)) return text("row {} is off by {}", first / width, error);
    }
    return {};
  }

 private:
  static Tensor as(ElementType type, const Tensor& tensor) {
    return make_tensor(type, tensor.shape(), read_elements<double>(tensor));
  }

  static Shape offsets_of(const ir::Value& value) {
    const Shape shape = value.type().shape();
    const Shape strides = value.strides.empty() ? ops::strides_of(shape) : value.strides;
    Shape offsets{0};
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      for (const int64_t outer : std::exchange(offsets, {})) {
        for (int64_t i = 0; i < shape[axis]; ++i) offsets.push_back(outer + i * strides[axis]);
      }
    }
    return offsets;
  }

  /// The value's memory, with these elements if there are any.
  static Tensor memory_of(const ir::Value& value, const std::vector<double>& elements) {
    const Shape offsets = offsets_of(value);
    std::vector<double> memory(std::ranges::max(offsets) + 1, NAN);
    for (size_t i = 0; i < elements.size(); ++i) memory[offsets[i]] = elements[i];
    return make_tensor(value.type().stored_element(), {std::ssize(memory)}, memory);
  }

  Tensor run(const gpu::Driver& driver, const gpu::Module* module,
             const gpu::LaunchSequence& sequence) const {
    std::vector<gpu::Memory> allocations;
    std::vector<gpu::DeviceKernelPtr> kernels;
    const std::unique_ptr<gpu::Queue> queue = driver.make_queue();
    const auto allocate = [&](size_t bytes) {
      return gpu::Region{allocations.emplace_back(driver.allocate(bytes, gpu::Access::Update)).get(), 0,
                         bytes};
    };
    const auto upload = [&](const Tensor& tensor) {
      const gpu::Region region = allocate(tensor.byte_size());
      queue->upload(tensor.raw_data(), region);
      queue->finish();
      return region;
    };
    Tensor result = memory_of(*node_.output(), {});
    const gpu::Region output = upload(result);
    const gpu::Region scratch = allocate(std::max<size_t>(sequence.scratch_bytes, 1));
    const auto region_of = Overloaded{
        [&](const gpu::Input& input) {
          return upload(memory_of(*node_.input(input.index), read_elements<double>(arguments_[input.index])));
        },
        [&](const gpu::Output&) { return output; },
        [&](const gpu::Scratch& part) { return gpu::Region{scratch.handle, part.offset, part.bytes}; },
        [&](const gpu::Weight& weight) {
          return upload(weight.pack ? weight.pack(weight.constant->tensor()) : weight.constant->tensor());
        },
        [&](const gpu::Fault&) { return upload(Tensor(ElementType::Int32, {})); }};

    std::vector<gpu::Command> commands;
    for (const gpu::Launch& launch : sequence.launches) {
      const auto* generated = std::get_if<gpu::GeneratedKernel>(&launch.kernel);
      kernels.push_back(generated != nullptr
                            ? module->kernel(gpu::kernel_name(launch), generated->grid, generated->sizes)
                            : std::get<gpu::DeviceKernelPtr>(launch.kernel));
      gpu::Command command{kernels.back().get()};
      for (const gpu::Parameter& parameter : launch.parameters)
        command.arguments.push_back({std::visit(region_of, parameter.operand), parameter.access});
      if (!commands.empty()) command.after = {commands.size() - 1};
      commands.push_back(std::move(command));
    }
    const std::unique_ptr<gpu::Recording> recording = queue->record(commands);
    recording->replay();
    queue->download(output, result.mutable_raw_data());
    queue->finish();
    return result;
  }

  const ir::Node& node_;
  std::vector<Tensor> arguments_;  // Rounded as they are stored.
  Tensor expected_;
};

}  // namespace graphopt::test
