#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/dim.h"
#include "target/bound_kernel.h"
#include "target/operands.h"

namespace graphopt::target {

/// What the planner and the reports need to know of a kernel. It holds for all sizes.
struct KernelInfo {
  std::string name;
  bool is_reference = false;

  std::string_view algorithm;  ///< For a convolution or a GEMM.
  std::string_view choice;     ///< As StepReport::choice.

  /// The output is the first input's memory, and the kernel is never called.
  bool is_view = false;

  /// Whether it runs with subnormal numbers flushed to zero.
  bool flushes_subnormals = false;

  /// Inputs that a call does not need: constants that it has prepacked, and operands that bind() reads.
  std::vector<size_t> prepacked_inputs;

  /// Inputs whose memory may also serve as the first output.
  std::vector<size_t> overwritable_inputs;

  /// Plain inputs that it reads by Operands::strides(). Their last axis has a stride of 1.
  std::vector<size_t> strided_inputs;

  /// Whether it only copies windows of its first input whose last axis has a stride of 1, and states them in
  /// BoundKernel::windows. If all readers take strides, they read the windows in place and it is not run.
  bool cuts_windows = false;

  /// For a kernel that only copies whole tensors into one or out of one: the byte offset of each input within
  /// the output, or of each output within the first input; nothing for one that cannot lie there. The planner
  /// may put them there, and the kernel skips any that is already in place.
  std::vector<std::optional<ir::Dim>> input_offsets;
  std::vector<std::optional<ir::Dim>> output_offsets;
};

/// One node, compiled for its layouts and for a class of sizes. It holds what all sizes share, such as
/// prepacked weights. Many threads may use it at once.
class Kernel {
 public:
  virtual ~Kernel() = default;

  const KernelInfo& info() const { return info_; }

  /// Sets the algorithm and the reason for choosing it, for reports. Both strings must be static.
  void label(std::string_view algorithm, std::string_view choice) {
    if (info_.algorithm.empty()) info_.algorithm = algorithm;
    info_.choice = choice;
  }

  void set_flushes_subnormals() { info_.flushes_subnormals = true; }

  /// Divides the work for these extents, which have passed the op's shape rule. A run calls it whenever they
  /// change, so it must be quick. It may decline unusual free sizes, which then get a plan of their own.
  virtual std::optional<BoundKernel> bind(const Operands& operands) const = 0;

 protected:
  KernelInfo info_;
};

using KernelPtr = std::unique_ptr<Kernel>;

KernelPtr make_view_kernel();

/// For a node with no elements to compute.
KernelPtr make_empty_kernel();

}  // namespace graphopt::target
