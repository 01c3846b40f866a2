#pragma once

#include "passes/pass.h"

namespace graphopt::passes {

void fuse_pad(PassRun& run);
void fuse_quick_gelu(PassRun& run);
void fuse_gelu(PassRun& run);
void fuse_fast_gelu(PassRun& run);
void fuse_layer_norm(PassRun& run);
void fuse_conv_batch_norm(PassRun& run);
void fuse_conv_mul(PassRun& run);
void fuse_conv_add(PassRun& run);
void fuse_conv_activation(PassRun& run);
void fuse_conv_residual(PassRun& run);
void fuse_matmul_add(PassRun& run);
void fuse_gemm_sum(PassRun& run);
void fuse_gemm_activation(PassRun& run);
void fuse_attention(PassRun& run);
void place_attention(PassRun& run);
void approximate_gelu(PassRun& run);
void fuse_rms_norm(PassRun& run);
void fuse_gemm_transpose(PassRun& run);
void fuse_matmul_scale(PassRun& run);
void fuse_matmul_activation(PassRun& run);
void fuse_matmul_transpose(PassRun& run);
void fuse_product_split(PassRun& run);
void fuse_embed_layer_norm(PassRun& run);
void fuse_bias_dropout(PassRun& run);
void fuse_skip_layer_norm(PassRun& run);
void fuse_bias_softmax(PassRun& run);
void fuse_bias_gelu(PassRun& run);
void fuse_siblings(PassRun& run);
void fuse_elementwise(PassRun& run);
void fuse_conv_depthwise(PassRun& run);
void fuse_gate_conv(PassRun& run);

/// Takes each fused or composite node that the backend declines one step apart. It has no switch.
void unfuse_declined(PassRun& run);

}  // namespace graphopt::passes
