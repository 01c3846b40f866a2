#pragma once

#include "passes/pass.h"

// The fuse stage: it turns the patterns that exporters write into single ops, and gives ops epilogues.

namespace graphopt::passes {

void fuse_pad(PassRun& run);
void fuse_quick_gelu(PassRun& run);
void fuse_mish(PassRun& run);
void fuse_gelu(PassRun& run);
void fuse_fast_gelu(PassRun& run);
void fuse_layer_norm(PassRun& run);
void fuse_conv_batch_norm(PassRun& run);
void fuse_conv_mul(PassRun& run);
void fuse_conv_add(PassRun& run);
void lower_conv3d(PassRun& run);
void fuse_linear_layers(PassRun& run);
void fuse_conv_activation(PassRun& run);
void fuse_conv_residual(PassRun& run);
void fuse_matmul_add(PassRun& run);
void fuse_gemm_sum(PassRun& run);
void fuse_gemm_activation(PassRun& run);
void fuse_attention(PassRun& run);
void approximate_gelu(PassRun& run);
void fuse_rms_norm(PassRun& run);
void fuse_gemm_transpose(PassRun& run);
void fuse_matmul_scale(PassRun& run);
void fuse_matmul_activation(PassRun& run);

// The parts of GeluFusion and FastGeluFusion for a graph that has their functions in 16-bit floats.
void fuse_half_gelu(PassRun& run);
void fuse_half_fast_gelu(PassRun& run);

/// The part of AttentionFusion that needs a plan's shapes: Attention reads and writes its heads in place.
void address_heads_in_place(PassRun& run);

/// The part of LayerNormFusion that needs the backend: instance and group norms become an op that keeps an
/// image's shape, and so its layout.
void fuse_group_norm(PassRun& run);

/// Decomposes, by one level, each fused or composite node that the backend declines.
void unfuse_declined(PassRun& run);

}  // namespace graphopt::passes
