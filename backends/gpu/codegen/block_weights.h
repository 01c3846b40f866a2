#pragma once

#include <optional>
#include <string>

#include "gpu/codegen/writer.h"
#include "ops/quantization/block_weights.h"

namespace graphopt::gpu::codegen {

/// The weights of a MatMulNBits or GatherNBits, which a kernel dequantizes as it reads them.
class BlockWeights {
 public:
  BlockWeights(const ir::Node& node, const ops::BlockFormat& format);

  /// The order in which they lie, as [rows, depth]. It cannot be loaded.
  TensorView layout() const;

  /// Zero where `condition` does not hold.
  std::string load(Writer& writer, const Index& row, const Index& step,
                   const std::string& condition = "") const;

 private:
  ops::BlockFormat format_;
  TensorView codes_;
  TensorView scales_;
  std::optional<TensorView> zeros_;
};

}  // namespace graphopt::gpu::codegen
