#include <algorithm>
#include <cstring>

#include "cpu/onednn/kernel.h"
#include "cpu/onednn/window.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/conv/int8/problem.h"
#include "cpu/ops/elementwise/pointwise.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/common/gemm_like.h"
#include "platform/memory.h"
#include "tensor/sizes.h"

// oneDNN's int8 convolutions, where they are exact. Without VNNI or AMX it adds pairs of products in 16 bits,
// which saturate, and it halves the weights for a signed image.

namespace graphopt::cpu {
namespace {

using onednn::Argument;
using onednn::Descriptor;
using In = ops::QuantizedGemmInputs;

bool has_vnni() {
  return onednn::may_use(dnnl::cpu_isa::avx512_core_vnni) || onednn::may_use(dnnl::cpu_isa::avx2_vnni);
}

/// Whether two products with 255 always fit 16 bits. The answer is cached with the weights.
bool has_small_weights(const int8::Problem& problem) {
  constexpr int kLargest = INT16_MAX / (2 * 255);
  const auto verdict = problem.weights->prepacked("integer:small", [](const Tensor& plain) {
    const std::shared_ptr<std::byte> answer = allocate_bytes(1);
    *answer =
        static_cast<std::byte>(std::ranges::all_of(std::span(plain.data<int8_t>(), plain.size()),
                                                   [](int weight) { return std::abs(weight) <= kLargest; }));
    return ir::PrepackedWeight{answer, 1};
  });
  return *verdict != std::byte{0};
}

std::optional<int8::Problem> exact_problem(const Node& node, Layout region) {
  const auto* op = main_op(node.op()).as<ops::QuantizedConv>();
  auto problem = op != nullptr ? int8::Problem::of(node, region) : std::nullopt;
  if (!problem || !problem->output_params || problem->residual || !problem->activations.only_clip() ||
      problem->weights->type().element() != ElementType::Int8 || !problem->has_centred_weights() ||
      !node.input(In::kInputScale)->constant() ||
      (problem->input_zero_point && !node.input(In::kInputZeroPoint)->constant()))
    return std::nullopt;
  // On AMX it gives wrong sums for some numbers of filters in a group.
  if (problem->groups > 1 && !problem->is_depthwise()) return std::nullopt;
  const ir::Type& image = node.input(0)->type();
  const ops::WindowGeometry window = op->conv.geometry(image.shape(), problem->weights->type().shape());
  // Its corrections for a zero point in the padding are only relied on for windows that reach the image.
  const auto is_usual = [](const ops::WindowAxis& axis) {
    return axis.dilation == 1 && std::max(axis.pad_before, axis.pad_after) <= axis.kernel / 2 &&
           axis.input >= axis.kernel;
  };
  const bool is_exact =
      has_vnni() || (problem->input_type == ElementType::UInt8 && has_small_weights(*problem));
  return is_exact && std::ranges::all_of(window, is_usual) &&
                 onednn::can_slide(window, image, node.output()->type())
             ? problem
             : std::nullopt;
}

template <class T>
Argument numbers(int id, ElementType element, std::span<const T> values) {
  const std::shared_ptr<std::byte> bytes = allocate_bytes(values.size_bytes());
  std::memcpy(bytes.get(), values.data(), values.size_bytes());
  return {id, onednn::describe_plain({std::ssize(values)}, element), Argument::Source::Prepacked, 0, bytes};
}

/// oneDNN runs the convolution and requantizes it. We run the int8 steps that follow.
class OneDnnInt8Kernel final : public target::Kernel {
 public:
  OneDnnInt8Kernel(const Node& node, const int8::Problem& problem, Workers workers)
      : library_(workers),
        int8_steps_(problem.int8_steps),
        size_(node.output()->type().byte_size()),
        workers_(workers) {
    dnnl::primitive_attr attributes = onednn::begin_primitive(workers);
    std::vector<Argument> arguments;
    const auto set_scales = [&](int of, std::span<const float> scales, int mask) {
      attributes.set_scales_mask(of, mask);
      arguments.push_back(numbers(DNNL_ARG_ATTR_SCALES | of, ElementType::Float32, scales));
    };
    const auto set_quant_params = [&](int of, float scale, int32_t zero_point) {
      set_scales(of, {&scale, 1}, 0);
      if (zero_point == 0) return;
      attributes.set_zero_points_mask(of, 0);
      arguments.push_back(
          numbers<int32_t>(DNNL_ARG_ATTR_ZERO_POINTS | of, ElementType::Int32, {&zero_point, 1}));
    };
    const auto number = [&](size_t input) { return number_in(main_input(node, input)).value_or(0); };
    const size_t filters = problem.output.channels;
    set_quant_params(DNNL_ARG_SRC, number(In::kInputScale),
                     static_cast<int32_t>(number(In::kInputZeroPoint)));
    set_quant_params(DNNL_ARG_DST, problem.output_params->scale,
                     problem.output_params->zero - problem.output_params->flip);
    set_scales(DNNL_ARG_WEIGHTS, std::span(problem.scales).first(filters), problem.groups > 1 ? 0b11 : 0b1);
    const Argument biases =
        numbers(DNNL_ARG_BIAS, ElementType::Float32, std::span(problem.biases).first(filters));
    if (const std::optional<Function>& clip = problem.activations.late) {
      dnnl::post_ops post_ops;
      post_ops.append_eltwise(dnnl::algorithm::eltwise_clip, clip->alpha, clip->beta);
      attributes.set_post_ops(post_ops);
    }

    const ir::Type& image = node.input(0)->type();
    const Descriptor source = onednn::describe(image);
    const Descriptor destination =
        onednn::describe({problem.output_params->flip != 0 ? ElementType::Int8 : ElementType::UInt8,
                          node.output()->dims(), Layout::ChannelsLast});
    Shape shape = problem.weights->type().shape();
    const ops::Conv& conv = *ops::as_conv(main_op(node.op()));
    const onednn::WindowLists window(conv.geometry(image.shape(), shape));
    shape = onednn::with_group_axis(shape, conv.group);
    const dnnl::convolution_forward::primitive_desc description(
        onednn::engine(), dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct, source,
        {shape, dnnl::memory::data_type::s8, dnnl::memory::format_tag::any}, biases.descriptor, destination,
        window.strides, window.dilations, window.pads_before, window.pads_after, attributes);
    // The prepacked weights may include compensation sums, so the original cannot be rebuilt from them.
    const Descriptor packed = description.weights_desc();
    const auto pack = [&](const Tensor& plain, std::byte* to) {
      onednn::reorder(onednn::describe_plain(shape, ElementType::Int8), plain.raw_data(), packed, to,
                      workers);
    };
    arguments.insert(arguments.end(),
                     {Argument::input(DNNL_ARG_SRC, source, 0), Argument::output(destination), biases,
                      library_.prepacked(DNNL_ARG_WEIGHTS, node, 1, packed, pack)});
    library_.append(description, std::move(arguments));
    info_ = library_.info();
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    std::optional<BoundKernel> bound = library_.bind(operands);
    if (!bound || int8_steps_.size() == 0) return bound;
    bound->then(split(size_, streaming_microseconds(3 * size_), workers_.threads(),
                      [this](const KernelCall& call, size_t begin, size_t end) {
                        int8_steps_.apply(call, begin, end - begin);
                      }));
    return bound;
  }

 private:
  onednn::PrimitiveKernel library_;
  int8::Int8Steps int8_steps_;
  size_t size_;
  Workers workers_;
};

/// The FMA cycles of one int8 dot product, which is four multiply-adds in each lane.
double fma_cycles_per_dot() {
  if (onednn::may_use(dnnl::cpu_isa::avx512_core_amx)) return 0.4;
  return has_vnni() ? 1.25 : 2.4;
}

std::optional<LayoutOffer> offer_onednn_int8_convolution(const Node& node, Layout region,
                                                         const KernelContext& context) {
  constexpr double kFmaCyclesPerResult = 14;
  constexpr double kMicrosecondsPerCall = 2;
  const auto problem = exact_problem(node, region);
  if (!problem) return std::nullopt;
  const size_t lanes = processor().lanes;
  const bool is_depthwise = problem->is_depthwise() && problem->groups > 1;
  const size_t vectors = is_depthwise ? divide_up(problem->groups, lanes)
                                      : problem->groups * divide_up(problem->group_filters(), lanes);
  const double per_tap =
      is_depthwise ? 2.5 : product_of(divide_up<size_t>(problem->group_channels(), 4)) * fma_cycles_per_dot();
  Work work = problem->common_work(*problem);
  work.fma_cycles += product_of(problem->output.count, problem->output.pixels(), vectors) *
                     (product_of(problem->taps()) * per_tap + kFmaCyclesPerResult);
  const size_t threads = context.workers.threads();
  // oneDNN prefetches no weights, so their DRAM time adds to the compute time.
  return problem->offer(node, region,
                        kMicrosecondsPerCall + microseconds(work, threads, threads) +
                            dram_microseconds(problem->weights->type().byte_size(), threads));
}

KernelPtr make_onednn_int8_convolution(const Node& node, const KernelContext& context) {
  return std::make_unique<OneDnnInt8Kernel>(node, *int8::Problem::of(node, Layout::ChannelsLast),
                                            context.workers);
}

}  // namespace

const KernelDef kOneDnnInt8Conv{
    .algorithm = "direct", .offer = offer_onednn_int8_convolution, .make = make_onednn_int8_convolution};

}  // namespace graphopt::cpu
