#include "cpu/ops/conv/int8/problem.h"

#include <algorithm>

#include "base/format.h"
#include "base/hash.h"
#include "cpu/microkernels/int8/gemm.h"
#include "cpu/ops/common/epilogue_spec.h"
#include "cpu/select/layouts.h"
#include "ops/common/gemm_like.h"
#include "ops/quantization/integer_conv_matmul.h"
#include "tensor/sizes.h"

namespace graphopt::cpu::int8 {
namespace {

using In = ops::QuantizedGemmInputs;

Images in_a_column(size_t pixels, size_t channels) { return {1, channels, pixels, 1, channels}; }

size_t product_of_extents(std::span<const ir::Dim> dims) {
  size_t count = 1;
  for (const ir::Dim& dim : dims) count *= dim.value();
  return count;
}

ConvShape gemm_shape(const ir::Type& a, size_t depth, size_t columns) {
  const size_t rows = product_of_extents(std::span(a.dims()).first(a.rank() - 1));
  return {{in_a_column(rows, depth), in_a_column(rows, columns)}};
}

ConvShape conv_shape(const Sliding& sliding, size_t groups, bool is_signal) {
  ConvShape shape{sliding, groups};
  const auto keeps = [](const Slide& slide) {
    return slide.kernel == 1 && slide.stride == 1 && slide.pad == 0;
  };
  const bool is_pointwise =
      keeps(shape.down) && keeps(shape.across) && shape.input.pixels() == shape.output.pixels();
  for (Images* images : {&shape.input, &shape.output}) {
    if (is_signal) std::swap(images->height, images->width);
    if (is_pointwise) *images = in_a_column(images->count * images->pixels(), images->channels);
  }
  if (is_signal) std::swap(shape.down, shape.across);
  return shape;
}

/// Byte offsets into an int16 image must fit 32 bits.
bool fits_int16_offsets(const ConvShape& shape) { return shape.input.image_floats() <= INT32_MAX; }

bool take_sizes(Problem& problem, const Node& node, Layout region) {
  const ir::Op& op = main_op(node.op());
  const Shape weights = node.input(1)->type().shape();
  ConvShape& shape = problem;
  if (const ops::Conv* conv = ops::as_conv(op)) {
    if (region != Layout::ChannelsLast || weights.size() < 3) return false;
    problem.window = SlidingWindow::of(node, conv->window, {weights.begin() + 2, weights.end()}, region);
    if (!problem.window) return false;
    problem.is_signal = weights.size() == 3;
    shape = conv_shape(problem.window->typical(), conv->group, problem.is_signal);
    problem.filters = {shape.taps(), shape.group_channels(), shape.taps() * shape.group_channels(),
                       shape.taps()};
    return true;
  }
  if (region != Layout::Plain || weights.size() != 2 || node.input(0)->type().rank() == 0) return false;
  const bool is_transposed = op.is<ops::QuantizedMatMul>() && op.as<ops::QuantizedMatMul>()->transpose_b;
  const size_t depth = weights[is_transposed ? 1 : 0];
  const size_t columns = weights[is_transposed ? 0 : 1];
  shape = gemm_shape(node.input(0)->type().typical(), depth, columns);
  problem.filters = {1, depth, is_transposed ? depth : 1, is_transposed ? 1 : columns};
  return true;
}

/// From a constant with one number, or with one for each filter; zeros if it is absent.
template <class T>
bool take_by_filter(Problem& problem, size_t input, std::vector<T>& numbers, const ir::Value* value) {
  const size_t filters = problem.output.channels;
  numbers.assign(filters + kWidestPanel, 0);
  if (value == nullptr) return true;
  if (!value->constant()) return false;
  const std::vector<double> given = read_elements<double>(value->constant()->pinned_tensor());
  if (given.size() != 1 && given.size() != filters) return false;
  for (size_t i = 0; i < filters; ++i) numbers[i] = static_cast<T>(given[given.size() > 1 ? i : 0]);
  problem.prepacked_inputs.push_back(input);
  return true;
}

bool take_parameters(Problem& problem, const Node& node) {
  const auto take_number = [&](size_t input, std::optional<size_t>& place) {
    const ir::Value* value = main_input(node, input);
    if (value != nullptr) place = input;
    return value == nullptr || product(value->dims()) == 1;
  };
  const auto take = [&](size_t input, auto& numbers) {
    const ir::Value* value = main_input(node, input);
    return (value == nullptr || value->type().rank() <= 1) && take_by_filter(problem, input, numbers, value);
  };
  if (node.op().is<ops::ConvInteger, ops::MatMulInteger>())
    return take_number(2, problem.input_zero_point) && take(3, problem.filters.zeros);
  return main_op(node.op()).is<ops::QuantizedConv, ops::QuantizedMatMul, ops::DynamicQuantizeMatMul>() &&
         take_number(In::kInputScale, problem.input_scale) &&
         take_number(In::kInputZeroPoint, problem.input_zero_point) &&
         take(In::kWeightZeroPoint, problem.filters.zeros) && take(In::kWeightScale, problem.scales) &&
         take(In::kBias, problem.biases);
}

/// Problem::shape_for() checks what free sizes leave open.
bool is_surely_widened(const Node& node) {
  if (node.is_static() || epilogue_of(node.op()).empty()) return is_widened_by_epilogue(node);
  const ir::Type main = main_type(node);
  return main.contradicts({main.element(), node.output()->dims()});
}

bool take_epilogue(Problem& problem, const Node& node) {
  if (is_surely_widened(node)) return false;
  const size_t channel_axis =
      ops::as_conv(main_op(node.op())) != nullptr ? 1 : node.output()->type().rank() - 1;
  std::span<const ir::EpilogueStep> rest = epilogue_of(node.op());
  std::vector<PointwiseStep> steps;
  for (; !rest.empty() && !problem.output_params; rest = rest.subspan(1)) {
    const ir::EpilogueStep& step = rest.front();
    if (const auto* quantize = step.op->as<ops::Quantize>()) {
      problem.output_params = to_u8_params(quantize->to);
    } else if (const auto* add = step.op->as<ops::DequantizedAdd>()) {
      steps.push_back({{Function::Kind::Add}, step.first_input + 1});
      problem.residual_params = to_u8_params(add->from);
    } else if (const auto usual = step_of(node, step)) {
      const ir::Value* operand = node.input(usual->operand);
      const bool is_bias =
          &step == epilogue_of(node.op()).data() && usual->function.kind == Function::Kind::Add &&
          main_input(node, In::kBias) == nullptr && is_per_channel(*operand, *node.output(), channel_axis);
      if (!is_bias || !take_by_filter(problem, usual->operand, problem.biases, operand))
        steps.push_back(*usual);
    } else {
      return false;
    }
  }
  EpilogueSpec spec;
  auto int8_steps = Int8Steps::of(node, rest);
  if (!int8_steps || !spec.take(node, steps, {}, EqualSizes::CheckedInBind)) return false;
  problem.activations = spec.activations;
  problem.programs = spec.programs;
  problem.residual = spec.residual;
  problem.int8_steps = *std::move(int8_steps);
  return true;
}

}  // namespace

void PlainFilters::read(const Tensor& plain, size_t filter, int16_t* to) const {
  const auto read_from = [&](const auto* from) {
    from += filter * filter_step;
    const size_t count = channels;
    const size_t step = channel_step;
    const int16_t zero = zeros[filter];
    for (size_t tap = 0; tap < taps; ++tap, to += count) {
      for (size_t channel = 0; channel < count; ++channel)
        to[channel] = static_cast<int16_t>(from[channel * step + tap] - zero);
    }
  };
  plain.type() == ElementType::Int8 ? read_from(plain.data<int8_t>()) : read_from(plain.data<uint8_t>());
}

void PlainFilters::write(const int16_t* from, size_t filter, Tensor& plain) const {
  uint8_t* to = static_cast<uint8_t*>(plain.mutable_raw_data()) + filter * filter_step;
  for (size_t tap = 0; tap < taps; ++tap) {
    for (size_t channel = 0; channel < channels; ++channel)
      to[channel * channel_step + tap] = static_cast<uint8_t>(*from++ + zeros[filter]);
  }
}

std::optional<Problem> Problem::of(const Node& node, Layout region) {
  if (!ops::is_integer_gemm(main_op(node.op()))) return std::nullopt;
  Problem problem;
  problem.weights = node.input(1)->constant();
  problem.input_type = node.input(0)->type().element();
  problem.prepacked_inputs = {1};
  const bool has_bytes = ops::is_8bit(problem.input_type) || problem.input_type == ElementType::Float32;
  if (!problem.weights || !ops::is_8bit(problem.weights->type().element()) || !has_bytes ||
      problem.weights->type().byte_size() == 0 || node.input(0)->type().is_empty() ||
      !take_sizes(problem, node, region))
    return std::nullopt;
  const bool fits = (!node.input(0)->type().is_static() || fits_int16_offsets(problem)) &&
                    product_of(problem.filters.size(), 255, 255) <= INT32_MAX;  // As the sums must.
  return fits && take_parameters(problem, node) && take_epilogue(problem, node)
             ? std::optional(std::move(problem))
             : std::nullopt;
}

std::optional<ConvShape> Problem::shape_for(const Operands& operands) const {
  ConvShape shape;
  if (window) {
    const std::optional<Sliding> sliding = window->over(resized(window->typical().input, operands.input(0)));
    if (!sliding) return std::nullopt;
    shape = conv_shape(*sliding, groups, is_signal);
  } else {
    shape = gemm_shape(operands.input(0), input.channels, output.channels);
  }
  // Free sizes may turn out to broadcast.
  const bool is_broadcast =
      product_of_extents(operands.output().dims()) != shape.output.count * shape.output.image_floats() ||
      (residual && operands.input(*residual).dims() != operands.output().dims());
  return fits_int16_offsets(shape) && !is_broadcast ? std::optional(shape) : std::nullopt;
}

std::string Problem::key_for(std::string_view form) const {
  const std::string_view zeros(reinterpret_cast<const char*>(filters.zeros.data()),
                               filters.zeros.size() * sizeof(int16_t));
  return text("integer:{}:{}:{}:{}:{}:{}", form, registers().lanes, groups, filters.filter_step,
              filters.channel_step, to_string(digest_of(zeros)));
}

bool Problem::has_centred_weights() const {
  const int middle = weights->type().element() == ElementType::Int8 ? 0 : 128;
  return std::ranges::all_of(std::span(filters.zeros).first(output.channels),
                             [&](int zero) { return zero == middle; });
}

U8QuantParams Problem::input_params(const KernelCall& call) const {
  return read_quant_params(input_scale ? call.input<float>(*input_scale) : nullptr,
                           input_zero_point ? call.input<uint8_t>(*input_zero_point) : nullptr, input_type);
}

Requantization Problem::requantization(const KernelCall& call, const U8QuantParams& image) const {
  return {scales.empty() ? nullptr : scales.data(),
          biases.data(),
          image.scale,
          activations,
          residual ? call.inputs[*residual] : nullptr,
          residual_params,
          call.outputs[0],
          output_params,
          output.channels};
}

Work Problem::common_work(const ConvShape& shape) const {
  constexpr double kFmaCyclesPerPass = 8;
  const Processor core = processor();
  double fma_cycles = kFmaCyclesPerPass * product_of(1 + int8_steps.size());
  for (const auto& function : {activations.early, activations.late})
    fma_cycles +=
        function && function->kind != Function::Kind::Clip ? fma_cycles_of(*function) + kFmaCyclesPerPass : 0;
  const double bytes = product_of(shape.input.count, shape.input.image_floats()) +
                       product_of(output_params ? 1 : 4, shape.output.count, shape.output.image_floats());
  return {.fma_cycles = fma_cycles * product_of(shape.output.count, shape.output.pixels(),
                                                divide_up(output.channels, core.lanes)),
          .llc_bytes = std::max(bytes - product_of(core.l2_bytes), 0.0)};
}

LayoutOffer Problem::offer(const Node& node, Layout region, double cost) const {
  LayoutOffer offer = offer_through(node, region, cost);
  if (residual) offer.inputs[*residual] = region;
  for (const size_t operand : int8_steps.operands()) offer.inputs[operand] = region;
  return offer;
}

}  // namespace graphopt::cpu::int8
