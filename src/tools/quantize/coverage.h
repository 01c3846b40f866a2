#pragma once

#include <graphopt/report.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "ops/quantization/quantization.h"
#include "tools/quantize/statistics.h"

namespace graphopt::tools {

/// Nodes that must stay in float, and why.
using Exclusions = std::map<const ir::Node*, std::string>;
using QuantParamMap = ir::ValueMap<ops::QuantParams>;

/// A layer is a float32 convolution or GEMM with constant weights that integer kernels can take.
/// Gives the axis of a layer's weights along which its filters lie, and nothing for any other node.
std::optional<size_t> filter_axis_of(const ir::Node& node);

/// Which nodes and tensors of a graph go to 8 bits: the layers, and what leads from one layer to another.
/// Nothing is rounded that no layer reads, so a model's head keeps its precision.
class Coverage {
 public:
  Coverage(const ir::Graph& graph, Exclusions excluded);

  bool covers(const ir::Node& node) const { return covered_.contains(&node); }

  /// The tensors that are quantized, in the order in which they are computed.
  const std::vector<const ir::Value*>& tensors() const { return tensors_; }

  /// Tensors share quantization parameters where that saves rounding twice.
  QuantParamMap quant_params(const ir::ValueMap<Range>& ranges) const;

  std::vector<FloatNode> in_float() const;

 private:
  void trace(const ir::Node& node);
  void cover(const ir::Node& node);
  const ir::Value* source_of(const ir::Value* value) const;
  bool can_take_residual(const ir::Value* value) const;

  const ir::Graph& graph_;
  Exclusions excluded_;
  // For each tensor that could stay in int8 since some layer: what it is an elementwise function of.
  ir::ValueMap<const ir::Value*> sources_;
  std::set<const ir::Node*> covered_;
  std::set<const ir::Value*> needed_;
  std::set<const ir::Value*> quantized_;
  std::vector<const ir::Value*> tensors_;
};

/// A Concat behind `value` with a part that steps of this size would all but erase; null if there is none.
const ir::Node* find_crushed_concat(const ir::Value* value, float step, const ir::ValueMap<Range>& ranges);

}  // namespace graphopt::tools
