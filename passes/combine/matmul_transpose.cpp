#include "ops/matmul/matmul.h"
#include "passes/combine/combine.h"
#include "passes/common/gemm_transposes.h"

namespace graphopt::passes {
namespace {

Proposal matmul_of_transpose(Match& match) {
  return main_op(match.root().op()).is<ops::MatMul>() ? absorb_transposes(match, ops::TransposedMatMul())
                                                      : no_match();
}

}  // namespace

void fuse_matmul_transpose(PassRun& run) {
  apply_rules(run, {rule<ops::MatMul, ir::Fused>("factor", matmul_of_transpose)});
}

}  // namespace graphopt::passes
