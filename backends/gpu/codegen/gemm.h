#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gpu/codegen/epilogue.h"

namespace graphopt::gpu::codegen {

/// A batched matmul with an epilogue, which is what Conv, Gemm and MatMul all are. The walks divide
/// the space among them: A does not depend on the column, B not on the row, the epilogue not on the
/// depth.
struct Gemm {
  std::string label;
  Source a;
  Source b;
  Epilogue epilogue;
  Walk batch;
  Walk rows;
  Walk columns;
  Walk depth;
};

/// The part of the result that one work-group computes.
struct Tile {
  int64_t rows;
  int64_t columns;

  // What the work-group takes.
  int64_t items() const;
  int64_t local_bytes() const;
};

Launch tiled_launch(const Gemm& gemm, Tile tile);

/// For all of those ops.
std::string gemm_refusal(const ir::Node& node);
std::vector<Candidate> gemm_candidates(Gemm gemm);

}  // namespace graphopt::gpu::codegen
