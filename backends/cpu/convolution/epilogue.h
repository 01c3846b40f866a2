#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "cpu/convolution/problem.h"
#include "support/memory.h"

namespace graphopt::cpu {

/// What a kernel keeps of a convolution's bias and epilogue.
class Epilogue {
 public:
  explicit Epilogue(const Convolution& convolution)
      : activations_(convolution.activations),
        addend_(convolution.addend),
        biases_(round_up(convolution.output.channels, machine().lanes)) {
    if (convolution.bias)
      std::copy_n(convolution.bias->pinned_tensor().data<float>(), convolution.output.channels,
                  biases_.begin());
  }

  Sink sink(const KernelCall& call) const { return sink(call, call.output<float>()); }
  Sink sink(const KernelCall& call, float* results) const {
    return {results, addend_ ? call.input<float>(*addend_) : nullptr, activations_};
  }

  /// One for each filter, and zeros up to a whole vector.
  const float* biases() const { return biases_.data(); }

 private:
  Activations activations_;
  std::optional<size_t> addend_;
  std::vector<float> biases_;
};

/// What the kernels of all our algorithms have in common.
class ConvolutionKernel : public target::Kernel {
 protected:
  ConvolutionKernel(const Convolution& convolution, std::string name) : epilogue_(convolution) {
    info_ = {.name = std::move(name), .held_inputs = convolution.held_inputs};
    if (convolution.addend) info_.overwritable_inputs = {*convolution.addend};
  }

  Epilogue epilogue_;
};

}  // namespace graphopt::cpu
