#include "gpu/cuda/cudnn/method.h"

#include <algorithm>

#include "gpu/cuda/cudnn/fusion.h"
#include "ops/common/gemm_like.h"
#include "tensor/sizes.h"

namespace graphopt::cuda::cudnn {
namespace {

constexpr size_t kFusedPlans = 6;
constexpr size_t kPlainPlans = 4;
constexpr size_t kCompiledPlans = 3;

/// Tensor cores read the channels in vectors of this size.
constexpr size_t kVectorBytes = 16;

class Methods {
 public:
  Methods(const ir::Node& node, const Planner& planner, const ir::Value* as_dense)
      : node_(node),
        conv_(*ops::as_conv(ir::main_op(node.op()))),
        planner_(planner),
        as_dense_(as_dense),
        is_strict_(is_strict_float32(node, planner.precision())) {}

  std::vector<Method> all(ElementType element) const {
    std::vector<Method> methods;
    const std::optional<Method> whole = fused(element);
    if (whole) methods.push_back(*whole);
    if (element == ElementType::Int8) {
      methods.push_back(integer_sums("plain", element));
      methods.push_back(integer_sums("halves", ElementType::Float16));
      methods.push_back(precompiled_sums("scalar", element));
    } else {
      const bool is_first = whole && is_last_resort(*whole);
      methods.insert(is_first ? methods.begin() : methods.end(), precompiled_sums("plain", element));
    }
    for (Method& method : methods) method.generated_launches = generated_launches(method);
    return methods;
  }

 private:
  /// Only cuDNN's slowest engine promises to keep a NaN. And where each plan takes its own compiling, a
  /// network would load for minutes, and again for each new shape. With SiLU, an H100 ran the compiled kernel
  /// up to three times slower than two launches.
  bool is_last_resort(const Method& method) const {
    const auto is_swish = [](const Pointwise& step) {
      return step.function.mode == CUDNN_POINTWISE_SWISH_FWD;
    };
    return method.filter.must_keep_nan || std::ranges::any_of(method.problem.epilogue, is_swish) ||
           (method.filter.engines == Engines::CompiledOnDemand && !planner_.shares_kernels());
  }

  gpu::TensorView input(size_t index) const {
    const ir::Value* value = node_.input(index);
    return value == as_dense_ ? gpu::view_of(gpu::Input{index}, value->type())
                              : gpu::input_view(node_, index);
  }

  gpu::TensorView output() const {
    return node_.output() == as_dense_ ? gpu::view_of(gpu::Output{}, as_dense_->type())
                                       : gpu::output_view(node_);
  }

  Form dense(ElementType element, const Shape& shape) const {
    return is_strict_ ? Form::row_major(element, shape) : Form::channels_last(element, shape);
  }

  TensorCores unless_strict(TensorCores wanted) const { return is_strict_ ? TensorCores::Forbidden : wanted; }

  /// The sums alone, on dense tensors. Left to pad the channels itself, cuDNN would pad the weights anew in
  /// every run.
  Problem bare(ElementType element) const {
    Shape image = node_.input(0)->type().shape();
    Shape filters = node_.input(1)->type().shape();
    Shape result = main_type(node_).shape();
    if (!is_strict_ && conv_.group == 1) {
      const auto vector = static_cast<int64_t>(kVectorBytes / storage_bytes(element, 1));
      image[1] = filters[1] = round_up(image[1], vector);
      result[1] = filters[0] = round_up(result[1], vector);
    }
    const bool is_integer = node_.input(0)->type().element() == ElementType::Int8;
    // The precompiled engines take a fusion only if what lies between its steps is float32.
    Problem problem{.image = dense(element, image),
                    .filters = dense(element, filters),
                    .result = dense(is_integer ? ElementType::Float32 : element, result),
                    .running = dense(ElementType::Float32, result)};
    for (const ops::WindowAxis& axis : conv_.geometry(image, filters)) {
      problem.strides.push_back(axis.stride);
      problem.dilations.push_back(axis.dilation);
      problem.pads_before.push_back(axis.pad_before);
      problem.pads_after.push_back(axis.pad_after);
    }
    return problem;
  }

  /// The compiled engines address a slice of channels where it is. The precompiled ones would copy it through
  /// their workspace.
  Problem for_compiled_engines(ElementType element) const {
    Problem problem = bare(element);
    const std::optional<Form> image = Form::channel_slice(input(0));
    if (image && image->element == element && image->shape == problem.image.shape) problem.image = *image;
    return problem;
  }

  /// Only here are slow engines taken: better a fast engine and an epilogue than a slow one, fused.
  Method precompiled_sums(std::string_view kind, ElementType element) const {
    return {kind,
            kPlainPlans,
            bare(element),
            {.engines = Engines::Precompiled,
             .tensor_cores = unless_strict(TensorCores::Allowed),
             .takes_fallbacks = true}};
  }

  /// Only compiled engines give float32 sums on tensor cores, and only for a graph with a step after them.
  Method integer_sums(std::string_view kind, ElementType element) const {
    Problem problem = for_compiled_engines(element);
    problem.epilogue = {{{CUDNN_POINTWISE_IDENTITY}}};
    return {kind,
            1,
            std::move(problem),
            {.engines = Engines::CompiledOnDemand, .tensor_cores = TensorCores::Required}};
  }

  std::optional<Method> fused(ElementType element) const {
    const std::optional<Fusion> fusion = fusion_of(node_);
    if (!fusion) return std::nullopt;
    const bool is_compiled = fusion->engines == Engines::CompiledOnDemand;
    if (is_compiled && is_strict_) return std::nullopt;

    Method method{
        .kind = is_compiled ? "compiled" : "fused",
        .plans = is_compiled ? kCompiledPlans : kFusedPlans,
        .problem = is_compiled ? for_compiled_engines(element) : bare(element),
        .filter = {.engines = fusion->engines,
                   .tensor_cores = unless_strict(TensorCores::Required),
                   .must_keep_nan = fusion->may_lose_nan && planner_.precision() == Precision::Float32},
        .writes_output = true};
    // A result that must be copied anyway gets its epilogue on the way, for nothing.
    Form& result = method.problem.result;
    if (result.shape != values_of(output().shape)) return std::nullopt;
    if (is_compiled) result = Form::channel_slice(output()).value_or(result);
    if (!result.describes(output())) return std::nullopt;

    for (const FusedStep& step : fusion->steps) {
      method.problem.epilogue.push_back({step.function});
      if (step.operand) add_operand(method, *step.operand);
    }
    return method;
  }

  /// The precompiled engines want the result's type. The compiled ones take any.
  void add_operand(Method& method, const StepOperand& operand) const {
    const Form& result = method.problem.result;
    const bool is_compiled = method.filter.engines == Engines::CompiledOnDemand;
    const auto* index = std::get_if<size_t>(&operand.source);
    const bool varies = index != nullptr && !node_.input(*index)->constant();
    ElementType element = is_compiled ? ElementType::Float32 : result.element;
    if (is_compiled && varies) element = input(*index).element;

    Form described = dense(element, result.shape);
    Form read = described;
    if (operand.extent == StepOperand::Extent::Whole) {
      if (is_compiled && varies) read = described = Form::channel_slice(input(*index)).value_or(described);
    } else {
      Shape shape(result.shape.size(), 1);
      if (operand.extent == StepOperand::Extent::Channels) shape[1] = result.shape[1];
      described = dense(element, shape);
      read = Form::row_major(element, index != nullptr ? node_.input(*index)->type().shape() : Shape());
    }
    method.problem.epilogue.back().operand = std::move(described);
    method.arguments.push_back({operand.source, std::move(read)});
  }

  size_t generated_launches(const Method& method) const {
    const auto copies = [&](size_t index, const Form& form) -> size_t {
      return node_.input(index)->constant() || form.describes(input(index)) ? 0 : 1;
    };
    size_t count = copies(0, method.problem.image) + copies(1, method.problem.filters);
    for (const StepArgument& argument : method.arguments) {
      if (const auto* index = std::get_if<size_t>(&argument.source)) count += copies(*index, argument.form);
    }
    const bool is_finished =
        method.writes_output || (!has_more_than_sums(node_) && method.problem.result.describes(output()));
    return count + (is_finished ? 0 : 1);
  }

  const ir::Node& node_;
  const ops::Conv& conv_;
  const Planner& planner_;
  const ir::Value* as_dense_;
  bool is_strict_;
};

}  // namespace

std::vector<Method> methods_for(const ir::Node& node, const Planner& planner, const ir::Value* as_dense) {
  constexpr size_t kMaxSpatialAxes = 3;
  const std::optional<ElementType> element = operand_element(node, planner.precision());
  if (!element || node.input(0)->type().rank() > 2 + kMaxSpatialAxes) return {};
  return Methods(node, planner, as_dense).all(*element);
}

bool is_strict_float32(const ir::Node& node, Precision precision) {
  return precision == Precision::Float32 && node.input(0)->type().element() == ElementType::Float32;
}

}  // namespace graphopt::cuda::cudnn
