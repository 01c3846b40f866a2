#include "passes/pipeline.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/stopwatch.h"
#include "ir/dynamic_op.h"
#include "passes/chain/chain.h"
#include "passes/combine/combine.h"
#include "passes/exactness/exactness.h"
#include "passes/fuse/fuse.h"
#include "passes/layout/layout.h"
#include "passes/place/place.h"
#include "passes/precision/precision.h"
#include "passes/quantize/quantize.h"
#include "passes/simplify/simplify.h"
#include "platform/memory.h"

namespace graphopt::passes {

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
      {"EinsumLowering", Simplify, lower_einsum, "Makes an Einsum MatMuls and sums, in the cheapest order"},
      {"GemmLowering", Simplify, lower_gemm,
       "Moves Gemm's beta into C, and makes a Gemm in float64 or integers a MatMul"},

      {"AttentionFusion", Fuse, fuse_attention,
       "Makes MatMul, scale, mask, Softmax and MatMul one op, which finds its heads in place"},
      {"PadFusion", Fuse, fuse_pad, "Makes a Pad the padding of the convolution or pooling that reads it",
       portable},
      {"QuickGeluFusion", Fuse, fuse_quick_gelu, "Makes x * sigmoid(a * x) one op; with a = 1, SiLU"},
      {"MishFusion", Fuse, fuse_mish, "Makes x * tanh(softplus(x)) one op"},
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
      {"Conv3dLowering", Fuse, lower_conv3d,
       "Makes a 3-D convolution a 2-D one of stacked slices, which can use Winograd"},
      {"ConvActivationFusion", Fuse, fuse_conv_activation, "Makes an activation a convolution's epilogue",
       Pass::Details{.aliases = {"ConvAct", "NhwcFusedConvAct"}}},
      {"ConvAddActivationFusion", Fuse, fuse_conv_residual,
       "Makes a residual Add, before or after the activation, a convolution's epilogue",
       Pass::Details{.aliases = {"ConvAddAct", "ConvAddRelu"}}},
      {"LinearFusion", Fuse, fuse_linear_layers,
       "Merges two linear layers in a row, and makes a product with a OneHot a look-up"},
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
      {"QdqFusion", Quantize, fuse_quantized,
       "Makes Dequantize, an op and Quantize an integer op, so that tensors stay in 8 bits"},
      {"WeightOnlyFusion", Quantize, keep_weights_narrow,
       "Keeps the quantized weights of a floating-point product or a look-up narrow"},

      {"MatmulTransposeFusion", Combine, fuse_matmul_transpose,
       "Makes a Transpose a flag of the MatMul that reads it"},
      {"SiblingFusion", Combine, fuse_siblings,
       "Makes convolutions or products of one input one, with a Split after it"},
      {"UpsampleSinking", Combine, convolve_before_upsampling,
       "Runs a 1x1 convolution before the upsampling that it reads, also through a Concat"},
      {"SelectionHoisting", Combine, select_rows_early,
       "Computes only those rows of the last layers that a Gather or Slice reads"},
      {"EmbedLayerNormFusion", Combine, fuse_embed_layer_norm,
       "Makes embedding look-ups, their sum and LayerNormalization one op"},
      {"TiedWeightsFusion", Combine, tie_embeddings,
       "Looks embeddings up in the equal weights of a product, so that they are stored once"},
      {"BiasDropoutFusion", Combine, fuse_bias_dropout, "Makes Add, Dropout and a residual Add one step"},
      {"SkipLayerNormFusion", Combine, fuse_skip_layer_norm,
       "Makes a residual Add and the norm after it one step"},
      {"BiasSoftmaxFusion", Combine, fuse_bias_softmax,
       "Makes a scale, an Add and the Softmax after them one step"},
      {"BiasGeluFusion", Combine, fuse_bias_gelu, "Makes a bias and the GELU after it one step"},
      {"MapReduceFusion", Combine, fuse_map_reduce,
       "Makes a sum or mean of squares, magnitudes or exponentials one step"},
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

// SessionOptions read the catalogue outside any library call, where a fork() could find it half built.
[[maybe_unused]] static const std::span<const Pass> kMadeAtLoad = catalogue();

namespace {

// Real models need two or three rounds. Stopping early leaves a graph that is correct, though not as small.
constexpr size_t kMaxRounds = 32;

/// A further function of a pass, which shares its switch and its report.
Task part_of(std::string_view name, PassFunction run) { return {name, run, pass_index(name)}; }

Task run_pass(std::string_view name) { return part_of(name, catalogue()[pass_index(name)].run); }

/// A function that has no switch.
Task required(std::string_view name, PassFunction run) { return {name, run}; }

Task in_order(std::vector<Task> tasks) { return {.members = std::move(tasks)}; }

Task once(Stage stage) {
  Task group;
  for (const Pass& pass : catalogue()) {
    if (pass.stage == stage && pass.run != nullptr) group.members.push_back(run_pass(pass.name));
  }
  return group;
}

Task to_fixed_point(Stage stage) { return {.members = once(stage).members, .max_rounds = kMaxRounds}; }

Task to_fixed_point(Task task) { return {.members = {std::move(task)}, .max_rounds = SIZE_MAX}; }

/// GELU's constants are coarse in 16 bits, and once they are widened nothing tells why.
Task simplification() {
  Task stage = to_fixed_point(Stage::Simplify);
  stage.members.insert(
      std::ranges::find(stage.members, "Float16Widening", &Task::name),
      {part_of("GeluFusion", fuse_half_gelu), part_of("FastGeluFusion", fuse_half_fast_gelu)});
  return stage;
}

Task integer_fusion() {
  Task stage = to_fixed_point(Stage::Quantize);
  std::erase_if(stage.members, [](const Task& task) { return task.name == "WeightOnlyFusion"; });
  return stage;
}

Task if_switched(std::string_view name, bool is_on, Task task) {
  task.condition = [=](const ir::Graph& /*graph*/, const PassSet& passes) {
    return passes.contains(name) == is_on;
  };
  return task;
}

Task if_on(std::string_view name, Task task) { return if_switched(name, true, std::move(task)); }

Task if_off(std::string_view name, Task task) { return if_switched(name, false, std::move(task)); }

Task if_it_has_bodies(Task task) {
  task.condition = [](const ir::Graph& graph, const PassSet& /*passes*/) {
    return std::ranges::any_of(graph.nodes(),
                               [](const ir::Node& node) { return !ir::bodies_of(node.op()).empty(); });
  };
  return task;
}

void analyze_exactness(PassRun& run) { mark_exactness(run.graph, run.outputs_must_be_exact); }

/// Refuses a tensor past the memory limit before the backend builds tables that grow with it.
void check_tensor_sizes(PassRun& run) {
  for (const ir::Node& node : run.graph.nodes()) {
    for (const ir::Value* output : node.outputs()) {
      if (output->type().is_static())
        guarded([&] { return describe(node); }, [&] { check_memory_limit(output->type().byte_size()); });
    }
  }
}

bool includes_pass(const Task& task, size_t pass) {
  return task.pass == pass ||
         std::ranges::any_of(task.members, [&](const Task& member) { return includes_pass(member, pass); });
}

}  // namespace

const Task& optimization_pipeline() {
  static const Task& pipeline = *new Task(in_order({
      required("Exactness", analyze_exactness),
      simplification(),
      // Simplifying reveals more weights, and so frees nodes that the first analysis had to keep exact.
      required("Exactness", analyze_exactness),
      if_it_has_bodies(in_order({
          required("Bodies", optimize_bodies),
          simplification(),
          required("Exactness", analyze_exactness),
      })),
      to_fixed_point(Stage::Fuse),
      integer_fusion(),
      // These wait for the others, as they remove the DequantizeLinear nodes that those match.
      run_pass("WeightOnlyFusion"),
      part_of("QdqFusion", dequantize_float_weights),
      to_fixed_point(Stage::Combine),
      to_fixed_point(Stage::Precision),
  }));
  return pipeline;
}

const Task& specialization_pipeline() {
  static const Task& pipeline = *new Task(in_order({
      run_pass("ConstantFolding"),
      required("SettleShapes", fold_shapes),
      required("CheckSizes", check_tensor_sizes),
      to_fixed_point(required("Unfuse", unfuse_declined)),
      part_of("AttentionFusion", address_heads_in_place),
      part_of("LayerNormFusion", fuse_group_norm),
      part_of("SiblingFusion", fuse_gemm_split),
      once(Stage::Place),
      if_off("MemcpyTransformer", required("Place", place_copying_each_step)),
      once(Stage::Layout),
      once(Stage::Chain),
      required("ChooseStorage", choose_storage),
      part_of("NhwcTransformer", fold_reorders),
      if_on("MemcpyTransformer", required("GroupBySide", group_by_device)),
      part_of("ConcatInPlace", assign_strides),
  }));
  return pipeline;
}

void run_memory_stage(const MemoryPlanner& planner, std::span<PassReport> reports) {
  const auto timed = [&](std::string_view name, absl::FunctionRef<size_t(bool is_on)> work) {
    PassReport& report = reports[pass_index(name)];
    const Stopwatch stopwatch;
    report.rewrites = work(report.enabled);
    if (report.enabled) report.milliseconds += stopwatch.milliseconds();
  };
  timed("ConcatInPlace", [&](bool is_on) { return is_on ? planner.alias_buffers() : 0; });
  timed("MemoryReuse", planner.assign_offsets);
}

bool runs_for_each_plan(const Pass& pass) {
  return pass.stage >= Stage::Place || includes_pass(specialization_pipeline(), pass_index(pass.name));
}

std::string_view to_string(Stage stage) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"simplify", "fuse", "quantize", "combine", "precision", "place", "layout", "chain", "memory"});
  return kNames.at(static_cast<size_t>(stage));
}

}  // namespace graphopt::passes
