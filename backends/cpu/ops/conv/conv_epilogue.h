#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "cpu/ops/conv/problem.h"

namespace graphopt::cpu {

/// A convolution's bias and epilogue, with their constants padded to whole vectors.
class ConvEpilogue {
 public:
  explicit ConvEpilogue(const Convolution& convolution)
      : activations_(convolution.activations),
        programs_(convolution.programs),
        residual_(convolution.residual),
        biases_(per_filter(convolution.bias, convolution.output)),
        slopes_(convolution.slopes ? per_filter(convolution.slopes, convolution.output)
                                   : std::vector<float>()) {}

  /// At the start of the call's output, which has these sizes.
  Epilogue bind(const KernelCall& call, const Images& output) const {
    return bind(call, output, call.output<float>());
  }

  /// At `results`. They lie in the output, unless there is neither a residual nor slopes.
  Epilogue bind(const KernelCall& call, const Images& output, float* results) const {
    return {results,
            residual_ ? call.input<float>(*residual_) + (results - call.output<float>()) : nullptr,
            activations_,
            {slopes_.data(), call.output<float>(), output}};
  }

  /// One for each filter, and a vector of zeros.
  const float* biases() const { return biases_.data(); }

 private:
  static std::vector<float> per_filter(const ir::ConstantPtr& constant, const Images& output) {
    std::vector<float> values(output.stored_channels() + processor().lanes);
    if (constant) std::copy_n(constant->pinned_tensor().data<float>(), output.channels, values.begin());
    return values;
  }

  Activations activations_;
  std::vector<std::shared_ptr<const FormulaProgram>> programs_;
  std::optional<size_t> residual_;
  std::vector<float> biases_;
  std::vector<float> slopes_;
};

}  // namespace graphopt::cpu
