#include "passes/fuse/fuse.h"
#include "passes/layout/layout.h"
#include "passes/pass.h"
#include "passes/place/place.h"
#include "passes/precision/precision.h"
#include "passes/quantize/quantize.h"
#include "passes/simplify/simplify.h"

namespace graphopt::passes {

std::string_view to_string(Stage stage) {
  switch (stage) {
    case Stage::Simplify:
      return "simplify";
    case Stage::Fuse:
      return "fuse";
    case Stage::Combine:
      return "combine";
    case Stage::Quantize:
      return "quantize";
    case Stage::Precision:
      return "precision";
    case Stage::Place:
      return "place";
    case Stage::Layout:
      return "layout";
    case Stage::Chain:
      return "chain";
    case Stage::Memory:
      break;
  }
  return "memory";
}

std::span<const Pass> catalogue() {
  using enum Stage;
  static const Pass::Details& portable = *new Pass::Details{.is_portable = true};
  static const auto& passes = *new std::vector<Pass>{
      {"FreeDimensionOverrideTransformer", Simplify, override_free_dimensions,
       "Pins named input dimensions to the sizes in the options", portable},
      {"DeadCodeElimination", Simplify, eliminate_dead_code, "Drops nodes that no output depends on",
       portable},
      {"EliminateIdentity", Simplify, eliminate_identity, "Drops Identity", portable},
      {"EliminateDropout", Simplify, eliminate_dropout, "Drops Dropout outside training mode", portable},
      {"UnsqueezeElimination", Simplify, eliminate_unsqueeze,
       "Reshapes a constant in place, and cancels Squeeze against Unsqueeze", portable},
      {"ConstantFolding", Simplify, fold_constants, "Evaluates what is known before the run", portable},
      {"ConstantSharing", Simplify, share_constants, "Makes equal constants one", portable},
      {"EliminateSlice", Simplify, eliminate_slice, "Drops a Slice of everything", portable},
      {"NoopElimination", Simplify, eliminate_noops, "Drops x + 0, x * 1 and the like", portable},
      {"CastElimination", Simplify, eliminate_casts, "Drops a Cast to the type that a value has", portable},
      {"RemoveDuplicateCastTransformer", Simplify, shorten_cast_chains,
       "Lets a Cast read past one that loses nothing", portable},
      {"PropagateCastOps", Simplify, propagate_casts, "Cancels Casts across ops that only move data",
       portable},
      {"PreShapeNodeElimination", Simplify, read_shapes_early,
       "Lets Shape read past nodes that keep the shape", portable},
      {"CommonSubexpressionElimination", Simplify, eliminate_common_subexpressions, "Makes equal nodes one",
       Pass::Details{.aliases = {"IdenticalChildrenConsolidation"}, .is_portable = true}},
      {"ExpandElimination", Simplify, eliminate_expand,
       "Drops an Expand that changes nothing, or whose readers can broadcast by themselves", portable},
      {"TransposeOptimizer", Simplify, optimize_transposes, "Moves Transposes until they cancel", portable},
      {"ReshapeFusion", Simplify, fuse_reshapes,
       "Makes a computed target shape a constant, and merges chains of Reshape", portable},
      {"GatherToSliceFusion", Simplify, gather_to_slice, "Makes a Gather of a range a Slice", portable},
      {"ConcatSliceElimination", Simplify, eliminate_concat_slices,
       "Lets what undoes a Concat read its inputs", portable},
      {"GatherToSplitFusion", Simplify, gather_to_split,
       "Makes Gathers or Slices that share out an axis one Split", portable},
      {"FuseReluClip", Simplify, fuse_relu_clip, "Merges Relu into a neighbouring Clip", portable},
      {"DivMulFusion", Simplify, fuse_div_mul, "Makes (1 / a) * b into b / a", portable},
      {"NotWhereFusion", Simplify, fuse_not_where, "Merges Not into Where", portable},
      {"IsInfReduceSumFusion", Simplify, fuse_any_inf, "Makes IsInf, Cast, ReduceSum and Greater one test"},
      {"Float16Widening", Simplify, widen_half_floats, "Computes float16 and bfloat16 in float32"},
      {"ConvTransposeLowering", Simplify, lower_conv_transpose,
       "Makes ConvTranspose a convolution whose results are interleaved"},
      {"EinsumLowering", Simplify, lower_einsum, "Makes an Einsum of two operands a MatMul"},
      {"AttentionFusion", Fuse, fuse_attention,
       "Makes MatMul, scale, mask, Softmax and MatMul one op, which finds its heads in place",
       Pass::Details{.finish = place_attention}},
      {"PadFusion", Fuse, fuse_pad, "Makes a Pad the padding of the convolution or pooling that reads it",
       portable},
      {"QuickGeluFusion", Fuse, fuse_quick_gelu, "Makes x * sigmoid(a * x) one op; with a = 1, SiLU"},
      {"GeluFusion", Fuse, fuse_gelu, "Makes GELU, spelled out with Erf, one op", portable},
      {"FastGeluFusion", Fuse, fuse_fast_gelu, "Makes GELU, spelled out with Tanh, one op", portable},
      {"GeluApproximation", Fuse, approximate_gelu, "Gives GELU its Tanh form, which changes results",
       Pass::Details{.is_portable = true, .is_on_by_default = false}},
      {"LayerNormFusion", Fuse, fuse_layer_norm, "Makes a spelled-out LayerNormalization one op", portable},
      {"SimplifiedLayerNormFusion", Fuse, fuse_rms_norm, "Makes a spelled-out RMS norm one op"},
      {"ConvBNFusion", Fuse, fuse_conv_batch_norm, "Folds BatchNormalization into a convolution's weights",
       portable},
      {"ConvMulFusion", Fuse, fuse_conv_mul, "Folds a per-channel factor into a convolution's weights",
       portable},
      {"ConvAddFusion", Fuse, fuse_conv_add, "Folds a per-channel constant into a convolution's bias",
       portable},
      {"ConvActivationFusion", Fuse, fuse_conv_activation, "Makes an activation a convolution's epilogue",
       Pass::Details{.aliases = {"ConvAct", "NhwcFusedConvAct"}}},
      {"ConvAddActivationFusion", Fuse, fuse_conv_residual,
       "Makes a residual Add, before or after the activation, a convolution's epilogue",
       Pass::Details{.aliases = {"ConvAddAct", "ConvAddRelu"}}},
      {"GemmTransposeFusion", Fuse, fuse_gemm_transpose, "Makes a Transpose a flag of the Gemm that reads it",
       portable},
      {"MatMulScaleFusion", Fuse, fuse_matmul_scale,
       "Makes a scalar factor part of MatMul's weights, or its epilogue", portable},
      {"MatMulAddFusion", Fuse, fuse_matmul_add, "Makes a bias MatMul's epilogue, at any rank", portable},
      {"GemmSumFusion", Fuse, fuse_gemm_sum,
       "Makes a summed tensor the epilogue of Gemm or of MatMul with a bias", portable},
      {"GemmActivationFusion", Fuse, fuse_gemm_activation,
       "Makes an activation the epilogue of Gemm or of MatMul with a bias"},
      {"MatMulActivationFusion", Fuse, fuse_matmul_activation,
       "Makes an activation the epilogue of MatMul without a bias"},
      {"DoubleQDQPairsRemover", Quantize, remove_double_pairs,
       "Drops a second Quantize and Dequantize pair that changes no value", portable},
      {"MatMulIntegerToFloatFusion", Quantize, fuse_integer_rescaling,
       "Makes MatMulInteger or ConvInteger, its rescaling and what follows one step"},
      {"DynamicQuantizeMatMulFusion", Quantize, fuse_dynamic_quantization,
       "Makes DynamicQuantizeLinear part of the one such product that reads it"},
      {"QdqFusion",
       Quantize,
       fuse_quantized,
       "Makes Dequantize, an op and Quantize an integer op, so that tensors stay in 8 bits",
       {.tidy = dequantize_float_weights}},
      {"MatmulTransposeFusion", Combine, fuse_matmul_transpose,
       "Makes a Transpose a flag of the MatMul that reads it"},
      {"SiblingFusion", Combine, fuse_siblings,
       "Makes convolutions or products of one input one, with a Split after it",
       Pass::Details{.finish = fuse_product_split}},
      {"EmbedLayerNormFusion", Combine, fuse_embed_layer_norm,
       "Makes embedding look-ups, their sum and LayerNormalization one op"},
      {"BiasDropoutFusion", Combine, fuse_bias_dropout, "Makes Add, Dropout and a residual Add one step"},
      {"SkipLayerNormFusion", Combine, fuse_skip_layer_norm,
       "Makes a residual Add and the norm after it one step"},
      {"BiasSoftmaxFusion", Combine, fuse_bias_softmax,
       "Makes a scale, an Add and the Softmax after them one step"},
      {"BiasGeluFusion", Combine, fuse_bias_gelu, "Makes a bias and the GELU after it one step"},
      {"ElementwiseFusion", Combine, fuse_elementwise, "Makes a chain of elementwise ops one loop"},
      {"AutoMixedPrecision", Stage::Precision, mix_precision,
       "With bfloat16 precision, moves convolutions, products and neutral ops to it with the fewest Casts"},
      {"RocmBlasAltImpl", Place, nullptr, "Does not apply: it concerns training on ROCm alone"},
      {"MemcpyTransformer", Place, place_sharing_copies,
       "Copies a value between host and GPU only where it crosses over, and only once"},

      {"BatchSplitting", Layout, split_batch,
       "Runs the front of a network image by image, where a batch would not fit the cache"},
      {"NchwcTransformer", Layout, choose_blocked_regions,
       "Runs regions in a channel-blocked layout where that costs least"},
      {"NhwcTransformer", Layout, choose_channels_last_regions,
       "Runs regions channels-last where that costs least"},

      {"ConvDepthwiseFusion", Chain, fuse_conv_depthwise,
       "Runs a convolution and the depthwise one after it together, in cache"},
      {"GateConvFusion", Chain, fuse_gate_conv,
       "Applies a squeeze-excite gate to the next convolution's weights, not to the image"},

      {"ConcatInPlace", Memory, nullptr, "Makes Concat, Split and Slice views where the layout allows it"},
      {"MemoryReuse", Memory, nullptr, "Shares buffers between tensors, and updates them in place"},
  };
  return passes;
}

// SessionOptions read it outside any Busy time, and a fork() must not find it half made.
[[maybe_unused]] static const std::span<const Pass> kMadeAtLoad = catalogue();

}  // namespace graphopt::passes
