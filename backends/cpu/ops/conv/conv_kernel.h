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
        residual_(convolution.residual),
        results_(convolution.output),
        biases_(per_filter(convolution.bias)),
        slopes_(convolution.slopes ? per_filter(convolution.slopes) : std::vector<float>()) {}

  Epilogue bind(const KernelCall& call) const { return bind(call, call.output<float>()); }
  Epilogue bind(const KernelCall& call, float* results) const {
    return {results,
            residual_ ? call.input<float>(*residual_) : nullptr,
            activations_,
            {slopes_.data(), results, results_}};
  }

  /// One for each filter, and a vector of zeros.
  const float* biases() const { return biases_.data(); }

 private:
  std::vector<float> per_filter(const ir::ConstantPtr& constant) const {
    std::vector<float> values(results_.stored_channels() + processor().lanes);
    if (constant) std::copy_n(constant->pinned_tensor().data<float>(), results_.channels, values.begin());
    return values;
  }

  Activations activations_;
  std::optional<size_t> residual_;
  Images results_;
  std::vector<float> biases_;
  std::vector<float> slopes_;
};

/// The base of our float32 convolution kernels.
template <class Base>
class ConvolutionKernelOf : public Base {
 protected:
  ConvolutionKernelOf(const Convolution& convolution, std::string name) : epilogue_(convolution) {
    this->info_ = {.name = std::move(name), .prepacked_inputs = convolution.prepacked_inputs};
    if (convolution.residual) this->info_.overwritable_inputs = {*convolution.residual};
  }

  ConvEpilogue epilogue_;
};

using ConvolutionKernel = ConvolutionKernelOf<target::OpaqueKernel>;

}  // namespace graphopt::cpu
