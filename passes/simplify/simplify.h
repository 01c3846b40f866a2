#pragma once

#include "passes/pass.h"

// The simplify stage: it removes work, and brings the graph into the forms that later stages match.

namespace graphopt::passes {

void override_free_dimensions(PassRun& run);
void eliminate_dead_code(PassRun& run);
void eliminate_identity(PassRun& run);
void eliminate_dropout(PassRun& run);
void fold_constants(PassRun& run);
void share_constants(PassRun& run);
void eliminate_common_subexpressions(PassRun& run);
void eliminate_expand(PassRun& run);
void fuse_reshapes(PassRun& run);
void fuse_relu_clip(PassRun& run);
void eliminate_unsqueeze(PassRun& run);
void eliminate_slice(PassRun& run);
void eliminate_noops(PassRun& run);
void eliminate_casts(PassRun& run);
void shorten_cast_chains(PassRun& run);
void propagate_casts(PassRun& run);
void read_shapes_early(PassRun& run);
void optimize_transposes(PassRun& run);
void gather_to_slice(PassRun& run);
void eliminate_concat_slices(PassRun& run);
void gather_to_split(PassRun& run);
void fuse_div_mul(PassRun& run);
void fuse_not_where(PassRun& run);
void fuse_any_inf(PassRun& run);
void widen_half_floats(PassRun& run);
void lower_conv_transpose(PassRun& run);
void lower_einsum(PassRun& run);
void lower_gemm(PassRun& run);

/// Optimizes the bodies of If, Loop and Scan, as graphs of their own.
void optimize_bodies(PassRun& run);

/// Folds only the values that a shape depends on, which memory planning needs even without ConstantFolding.
void fold_shapes(PassRun& run);

}  // namespace graphopt::passes
