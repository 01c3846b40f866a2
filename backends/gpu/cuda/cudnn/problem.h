#pragma once

#include <graphopt/tensor.h>

#include <compare>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "gpu/cuda/cudnn/descriptor.h"

namespace graphopt::cuda::cudnn {

struct Pointwise {
  cudnnPointwiseMode_t mode;
  Shape operand = {};  ///< Of its second tensor; empty if it has none.
  std::optional<std::pair<Descriptor::Name, double>> parameter = {};

  auto operator<=>(const Pointwise&) const = default;
};

/// A convolution over two or three axes, and what follows it. All tensors are dense and channels-last, and
/// the arithmetic is float32, or int32 on int8. The groups follow from the channels.
struct Problem {
  ElementType element;
  Shape image;
  Shape filters;
  Shape result;
  Shape strides;
  Shape dilations;
  Shape pads_before;
  Shape pads_after;
  std::vector<Pointwise> epilogue;

  auto operator<=>(const Problem&) const = default;

  ElementType result_element() const { return element == ElementType::Int8 ? ElementType::Float32 : element; }

  /// The tensors in memory have the ids 1, 2, 3...: image, filters, result, and the epilogue's operands.
  size_t tensor_count() const;
};

/// The problem's operations, in order, ready for an operation graph.
std::vector<Descriptor> describe_operations(const CudnnApi& api, const Problem& problem);

}  // namespace graphopt::cuda::cudnn
