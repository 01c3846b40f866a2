#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "cpu/ops/conv/problem.h"

namespace graphopt::cpu {

/// What a kernel keeps of a convolution's bias and epilogue.
class Epilogue {
 public:
  explicit Epilogue(const Convolution& convolution)
      : activations_(convolution.activations),
        addend_(convolution.addend),
        results_(convolution.output),
        biases_(per_filter(convolution.bias)),
        slopes_(convolution.slopes ? per_filter(convolution.slopes) : std::vector<float>()) {}

  Sink sink(const KernelCall& call) const { return sink(call, call.output<float>()); }
  Sink sink(const KernelCall& call, float* results) const {
    return {results,
            addend_ ? call.input<float>(*addend_) : nullptr,
            activations_,
            {slopes_.data(), results, results_}};
  }

  /// One for each filter, and a vector of zeros.
  const float* biases() const { return biases_.data(); }

 private:
  std::vector<float> per_filter(const ir::ConstantPtr& constant) const {
    std::vector<float> values(results_.stored_channels() + machine().lanes);
    if (constant) std::copy_n(constant->pinned_tensor().data<float>(), results_.channels, values.begin());
    return values;
  }

  Activations activations_;
  std::optional<size_t> addend_;
  Images results_;
  std::vector<float> biases_;
  std::vector<float> slopes_;
};

/// What the kernels of all our algorithms have in common.
class ConvolutionKernel : public target::Kernel {
 protected:
  ConvolutionKernel(const Convolution& convolution, std::string name) : epilogue_(convolution) {
    info_ = {.name = std::move(name), .prepacked_inputs = convolution.prepacked_inputs};
    if (convolution.addend) info_.overwritable_inputs = {*convolution.addend};
  }

  Epilogue epilogue_;
};

}  // namespace graphopt::cpu
