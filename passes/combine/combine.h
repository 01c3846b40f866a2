#pragma once

#include "passes/pass.h"

// The combine stage: fusions that would hide the patterns of the fuse and quantize stages, and so run after
// them.

namespace graphopt::passes {

void fuse_matmul_transpose(PassRun& run);
void fuse_siblings(PassRun& run);
void convolve_before_upsampling(PassRun& run);
void select_rows_early(PassRun& run);
void tie_embeddings(PassRun& run);
void fuse_embed_layer_norm(PassRun& run);
void fuse_bias_dropout(PassRun& run);
void fuse_skip_layer_norm(PassRun& run);
void fuse_bias_softmax(PassRun& run);
void fuse_bias_gelu(PassRun& run);
void fuse_map_reduce(PassRun& run);
void fuse_elementwise(PassRun& run);

/// The part of SiblingFusion that needs static shapes: a GEMM writes the results of its Split directly.
void fuse_gemm_split(PassRun& run);

}  // namespace graphopt::passes
