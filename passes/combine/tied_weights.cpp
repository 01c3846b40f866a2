#include <algorithm>

#include "ir/fused.h"
#include "ops/common/axes.h"
#include "ops/common/gemm_like.h"
#include "ops/data_movement/slicing.h"
#include "ops/matmul/tied_gather.h"
#include "passes/combine/combine.h"
#include "passes/rewrite.h"

// A language model's head often multiplies by its table of embeddings. The look-up then reads the head's
// prepacked weights, and the table goes.

namespace graphopt::passes {
namespace {

bool is_transpose_of(const Tensor& table, const Tensor& weights) {
  constexpr size_t kRowsAtOnce = 64;
  const size_t rows = table.shape()[0];
  const size_t columns = table.shape()[1];
  const auto* of_table = static_cast<const uint32_t*>(table.raw_data());
  const auto* of_weights = static_cast<const uint32_t*>(weights.raw_data());
  for (size_t top = 0; top < rows; top += kRowsAtOnce) {
    for (size_t column = 0; column < columns; ++column) {
      for (size_t row = top; row < std::min(top + kRowsAtOnce, rows); ++row) {
        if (of_table[row * columns + column] != of_weights[column * rows + row]) return false;
      }
    }
  }
  return true;
}

Proposal tie(Match& match, const ir::Graph& graph) {
  constexpr size_t kFewestBytes = size_t{1} << 18;
  const Node& root = match.root();
  const Value* table = root.input(0);
  if (!table->constant() || table->type().rank() != 2 || table->type().element() != ElementType::Float32 ||
      table->type().byte_size() < kFewestBytes || !root.input(1)->type().has_rank() ||
      ops::resolve_axis(root.op().as<ops::Gather>()->axis, 2) != 0)
    return no_match();
  const ir::Type transposed(ElementType::Float32, ir::Dims{table->dims()[1], table->dims()[0]});
  for (const Node& node : graph.nodes()) {
    if (!main_op(node.op()).is<ops::MatMul, ops::Gemm, ops::TransposedMatMul>()) continue;
    ops::TiedGather tied;
    tied.transpose_b = ops::gemm_attributes(main_op(node.op())).transpose_b;
    Value* weights = node.input(1);
    if (tied.transpose_b ? weights == table
                         : weights->constant() && weights->type() == transposed &&
                               is_transpose_of(table->constant()->tensor(), weights->constant()->tensor()))
      return match.add(tied, {root.input(1), weights});
  }
  return no_match();
}

}  // namespace

void tie_embeddings(PassRun& run) {
  if (run.backend.placement() != nullptr || run.options.precision == Precision::BFloat16) return;
  apply_rules(run, {rule<ops::Gather>("head", [&](Match& match) { return tie(match, run.graph); })});
}

}  // namespace graphopt::passes
