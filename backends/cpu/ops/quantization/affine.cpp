#include "cpu/microkernels/common/affine.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/ops/common/conversion.h"
#include "cpu/select/layouts.h"
#include "ops/common/axes.h"
#include "ops/quantization/quantization.h"
#include "tensor/elements.h"

// QuantizeLinear and DequantizeLinear of any type and granularity, with the bits of the reference kernels.

namespace graphopt::cpu {
namespace {

constexpr size_t kScaleInput = 1;
constexpr size_t kZeroPointInput = 2;

ElementType input_element(const Node& node, size_t input) { return node.input(input)->type().element(); }

/// The type to which QuantizeLinear rounds its quotient.
ElementType quotient_type(const Node& node) {
  const ElementType precision = node.op().as<ops::QuantizeLinear>()->precision;
  const ElementType stated =
      precision != ElementType::Undefined ? precision : input_element(node, kScaleInput);
  return is_floating(stated) ? stated : ElementType::Float64;
}

bool is_absent_or_zero(const ir::Value* value) {
  if (value == nullptr) return true;
  if (!value->constant()) return false;
  const Tensor tensor = value->constant()->tensor();
  const std::span bytes(static_cast<const uint8_t*>(tensor.raw_data()), tensor.byte_size());
  return tensor.type() != ElementType::Float8E8M0 && std::ranges::count(bytes, 0) == std::ssize(bytes);
}

/// Whether arithmetic in float32 gives what the reference gets in float64. It does if only one operation
/// rounds: to float32, or as the quotient of two 16-bit floats.
bool float32_suffices(const Node& node) {
  using enum ElementType;
  const bool quantizes = node.op().is<ops::QuantizeLinear>();
  const ElementType result = node.output()->type().element();
  const ElementType real = quantizes ? input_element(node, 0) : result;
  const ElementType steps = quantizes ? result : input_element(node, 0);
  const ElementType scale = input_element(node, kScaleInput);
  const auto fits = [](ElementType type) { return type == Float32 || bit_width(type) <= 16; };
  const bool offsets_exactly = is_narrow_float(steps) ? is_absent_or_zero(node.input(kZeroPointInput))
                                                      : !is_floating(steps) && fits(steps);
  if (!fits(real) || !fits(scale) || !offsets_exactly) return false;
  if (quantizes) return quotient_type(node) == Float32 || (quotient_type(node) == real && scale == real);
  return real == Float32 || (is_floating(real) && scale == real && bit_width(steps) <= 8);
}

size_t parameter_size(const Operands& operands, size_t input) {
  return operands.has(input) ? product(operands.input(input).dims()).value() : 1;
}

ParameterMap map_parameters(const ops::Granularity& granularity, const ir::Dims& dims, size_t parameters) {
  const size_t axis = parameters == 1 ? 0 : ops::resolve_axis(granularity.axis, dims.size());
  const size_t slice = product(dims.begin() + axis, dims.end()).value();
  if (parameters == 1) return {.slice = slice, .group = slice};
  const size_t length = dims[axis].value();
  const size_t inner = slice / length;
  if (granularity.block_size <= 0)
    return inner == 1 ? ParameterMap{slice, slice, length} : ParameterMap{.slice = slice, .group = inner};
  const size_t block = std::min<size_t>(granularity.block_size, length);
  return {.slice = slice, .group = block * inner, .width = inner, .slice_step = divide_up(length, block)};
}

/// The first phase converts the parameters to Real, in scratch memory. The second takes the tensor through
/// Real, in chunks unless one loop does it all.
template <class Real>
class AffineKernel final : public target::Kernel {
 public:
  AffineKernel(const Node& node, Workers workers)
      : quantize_(node.op().as<ops::QuantizeLinear>()),
        op_(node.shared_op()),
        read_(input_element(node, 0), kReal),
        read_scale_(input_element(node, kScaleInput), kReal),
        read_zero_(node.input(kZeroPointInput) != nullptr ? input_element(node, kZeroPointInput) : kReal,
                   kReal),
        round_quotient_(kReal, quantize_ != nullptr ? quotient_type(node) : kReal),
        read_quotient_(quantize_ != nullptr ? quotient_type(node) : kReal, kReal),
        write_(kReal, node.output()->type().element(),
               {.saturate = quantize_ == nullptr || quantize_->saturate}),
        threads_(workers.threads()) {
    info_.name = "vector:affine";
    const ElementType type = node.output()->type().element();
    if (round_quotient_.is_copy()) whole_ = whole_affine_loop<Real>(input_element(node, 0), type);
    if (is_narrow_float(type)) return;
    const bool is_signed = is_signed_integer(type) || type == ElementType::Int4 || type == ElementType::Int2;
    const Real range = std::ldexp(Real{1}, static_cast<int>(bit_width(type)));
    offset_ = affine_step_loop<Real>(AffineStep::RoundOffset);
    low_ = is_signed ? -range / 2 : 0;
    high_ = low_ + range - 1;
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const size_t scales = parameter_size(operands, kScaleInput);
    const size_t zeros = parameter_size(operands, kZeroPointInput);
    const size_t parameters = std::max(scales, zeros);
    const size_t stride = parameters + kParameterSlackBytes / sizeof(Real);
    const bool has_zeros = operands.has(kZeroPointInput);
    BoundKernel bound(split_into_chunks(
        parameters, read_scale_.microseconds(parameters) + read_zero_.microseconds(parameters), threads_,
        [=, this](const KernelCall& call, size_t first, size_t count) {
          Real* to = reinterpret_cast<Real*>(call.scratch) + first;
          expand(read_scale_, call.inputs[kScaleInput], scales, first, count, to);
          expand(read_zero_, has_zeros ? call.inputs[kZeroPointInput] : nullptr, zeros, first, count,
                 to + stride);
        }));
    bound.scratch_bytes = 2 * stride * sizeof(Real);

    const ir::Dims& dims = operands.output().dims();
    const ParameterMap map = map_parameters(
        quantize_ != nullptr ? quantize_->granularity : op_->as<ops::DequantizeLinear>()->granularity, dims,
        parameters);
    const size_t size = product(dims).value();
    bound.phases.push_back(split(divide_up(size, kChunkElements),
                                 read_.microseconds(size) + write_.microseconds(size), threads_,
                                 [=, this](const KernelCall& call, size_t begin, size_t end) {
                                   const auto* table = reinterpret_cast<const Real*>(call.scratch);
                                   convert(call, {map, table, table + stride, low_, high_},
                                           begin * kChunkElements, std::min(end * kChunkElements, size));
                                 }));
    return bound;
  }

 private:
  static constexpr ElementType kReal =
      std::is_same_v<Real, float> ? ElementType::Float32 : ElementType::Float64;

  /// A parameter that is absent is zero, and one number stands for all.
  static void expand(const Conversion& read, const std::byte* parameter, size_t size, size_t first,
                     size_t count, Real* to) {
    if (size > 1) return read(read.source_at(parameter, first), to, count);
    Real number = 0;
    if (parameter != nullptr) read(parameter, &number, 1);
    std::fill_n(to, count, number);
  }

  void convert(const KernelCall& call, const AffineParameters<Real>& parameters, size_t first,
               size_t end) const {
    if (whole_ != nullptr) {
      return whole_(parameters, first, end - first, read_.source_at(call.inputs[0], first),
                    write_.result_at(call.outputs[0], first));
    }
    for (; first < end; first += kChunkElements)
      convert_chunk(call, parameters, first, std::min(kChunkElements, end - first));
  }

  void convert_chunk(const KernelCall& call, const AffineParameters<Real>& parameters, size_t first,
                     size_t count) const {
    alignas(kAlignment) std::array<Real, kChunkElements> outer;
    alignas(kAlignment) std::array<Real, kChunkElements> inner;
    const std::byte* source = read_.source_at(call.inputs[0], first);
    std::byte* result = write_.result_at(call.outputs[0], first);
    if (!read_.is_copy()) read_(source, outer.data(), count);
    const Real* from = read_.is_copy() ? reinterpret_cast<const Real*>(source) : outer.data();
    if (quantize_ == nullptr) {
      Real* to = write_.is_copy() ? reinterpret_cast<Real*>(result) : inner.data();
      scale_(parameters, first, count, from, to);
      if (!write_.is_copy()) write_(to, result, count);
      return;
    }
    scale_(parameters, first, count, from, inner.data());
    if (!round_quotient_.is_copy()) {
      round_quotient_(inner.data(), outer.data(), count);
      read_quotient_(outer.data(), inner.data(), count);
    }
    offset_(parameters, first, count, inner.data(), outer.data());
    write_(outer.data(), result, count);
  }

  const ops::QuantizeLinear* quantize_;  // Null if it dequantizes.
  ir::OpPtr op_;
  Conversion read_;
  Conversion read_scale_;
  Conversion read_zero_;
  Conversion round_quotient_;
  Conversion read_quotient_;
  Conversion write_;
  AffineLoop<Real> whole_ = nullptr;
  AffineLoop<Real> scale_ =
      affine_step_loop<Real>(quantize_ != nullptr ? AffineStep::Divide : AffineStep::Dequantize);
  AffineLoop<Real> offset_ = affine_step_loop<Real>(AffineStep::Offset);
  Real low_ = 0;
  Real high_ = 0;
  int threads_;
};

std::optional<LayoutOffer> offer_affine(const Node& node, Layout region, const KernelContext& /*context*/) {
  const auto has_numbers = [](const ir::Value* value) {
    return value == nullptr || is_convertible(value->type().element());
  };
  const auto is_per_tensor = [](const ir::Value* value) {
    return value == nullptr || product(value->dims()) == 1;
  };
  if (!node.op().is<ops::QuantizeLinear, ops::DequantizeLinear>() || !has_numbers(node.output()) ||
      !std::ranges::all_of(node.inputs(), has_numbers) || !converts_in_layout(node, region) ||
      (region != Layout::Plain && !std::ranges::all_of(node.inputs().subspan(1), is_per_tensor)))
    return std::nullopt;
  return offer_through(node, region);
}

KernelPtr make_affine(const Node& node, const KernelContext& context) {
  return float32_suffices(node) ? construct<AffineKernel<float>>(node, context)
                                : construct<AffineKernel<double>>(node, context);
}

}  // namespace

const KernelDef kAffineQuantize{.offer = offer_affine, .make = make_affine, .takes_free_sizes = true};

}  // namespace graphopt::cpu
