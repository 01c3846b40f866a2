#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gpu/codegen/chain.h"

namespace graphopt::gpu::codegen {

/// A batch of matrix products with an epilogue, which is what Conv, Gemm and MatMul all are. The walks divide
/// the space among them: `left` does not depend on the column, `right` not on the row, the chain not on the
/// depth.
struct Product {
  std::string label;
  Source left;
  Source right;
  Chain chain;
  Walk batch;
  Walk rows;
  Walk columns;
  Walk depth;
};

/// The part of the result that one work-group computes.
struct Tile {
  int64_t rows;
  int64_t columns;
};

Launch tiled_launch(const Product& product, Tile tile);

/// For all three ops.
std::string product_refusal(const ir::Node& node);
std::vector<Candidate> product_candidates(Product product);

}  // namespace graphopt::gpu::codegen
