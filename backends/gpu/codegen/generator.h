#pragma once

#include <string>
#include <vector>

#include "gpu/codegen/extent.h"
#include "gpu/common/launch.h"

// Kernels for CUDA and OpenCL alike, written for one node's fixed extents and the class of its free ones.
// Each tensor may be plain or channels-last and stored in full or as halves, whatever the others are.
// Floating-point arithmetic is float32.

namespace graphopt::gpu {

/// Why no kernel can be generated for a node with static types, as in "it has no kernel for float64"; empty
/// if one can. Layouts and storage do not matter to it.
std::string generator_refusal(const ir::Node& node);

/// For a node that is not refused: at least one, the most promising first. Each of them applies.
std::vector<Candidate> generated_candidates(const ir::Node& node);

// The pieces that surround a library's call.

/// A tensor in some buffer.
struct TensorView {
  Operand operand;
  ElementType element;  ///< As stored.
  Extents shape;        ///< In the logical order.
  Extents strides;      ///< In elements.
  Extent origin;        ///< The first element's offset in the operand.
};

/// Free where Value::generic says so.
Extents extents_of(const ir::Value& value);

/// Whether any extent of its tensors is free.
bool has_free_extents(const ir::Node& node);

/// A dense tensor of this type, layout and storage.
TensorView view_of(Operand operand, const ir::Type& type);
TensorView input_view(const ir::Node& node, size_t index);
TensorView output_view(const ir::Node& node, size_t index = 0);

/// Copies between floating-point tensors of one rank. Where `to` is the longer on an axis, it gets zeros.
Launch generate_copy(const TensorView& from, const TensorView& to);

/// Finishes a Conv, Gemm or MatMul whose bare sums of products a library has computed, and writes the node's
/// output. `sums` has the main op's shape, and may be that output.
Launch generate_epilogue(const ir::Node& node, const TensorView& sums);

}  // namespace graphopt::gpu
