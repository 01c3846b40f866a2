#include "cpu/ops/quantization/quantize.h"

#include <algorithm>
#include <array>

#include "cpu/ops/common/tasks.h"
#include "cpu/ops/quantization/int8_steps.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"

// QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear, with per-tensor quantization parameters.

namespace graphopt::cpu {
namespace int8 {
namespace {

/// The scratch memory of a dynamic quantization.
struct DynamicQuantization {
  static constexpr size_t kMostTasks = 240;

  static DynamicQuantization& in(const KernelCall& call) {
    return *reinterpret_cast<DynamicQuantization*>(call.scratch);
  }

  std::array<Range, kMostTasks> ranges;  ///< One for each task.
  U8QuantParams params;
};
static_assert(sizeof(DynamicQuantization) <= kQuantizerScratchBytes);

/// Of quantizing or dequantizing.
double conversion_microseconds(size_t count) { return streaming_microseconds(count * (sizeof(float) + 1)); }

Quantized quantized_in_outputs(const KernelCall& call) {
  return {call.output<uint8_t>(), call.outputs.size() > 1 ? call.output<float>(1) : nullptr,
          call.outputs.size() > 2 ? call.output<uint8_t>(2) : nullptr};
}

class QuantizeKernel final : public target::Kernel {
 public:
  QuantizeKernel(const Node& node, Workers workers)
      : is_dynamic_(node.op().is<ops::DynamicQuantizeLinear>()),
        dequantizes_(node.op().is<ops::DequantizeLinear>()),
        has_zero_point_(node.input(2) != nullptr),
        type_((dequantizes_ ? node.input(0) : node.output())->type().element()),
        threads_(workers.threads()) {
    info_.name = "vector:quantizing";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const size_t count = (dequantizes_ ? operands.input(0) : operands.output()).byte_size();
    if (is_dynamic_) return quantize_dynamically(count, threads_, quantized_in_outputs);
    return split(
        count, conversion_microseconds(count), threads_,
        [this](const KernelCall& call, size_t begin, size_t end) {
          const U8QuantParams params = read_quant_params(
              call.input<float>(1), has_zero_point_ ? call.input<uint8_t>(2) : nullptr, type_);
          dequantizes_
              ? dequantize(call.input<uint8_t>(0) + begin, call.output<float>() + begin, end - begin, params)
              : quantize(call.input<float>(0) + begin, call.output<uint8_t>() + begin, end - begin, params);
        });
  }

 private:
  bool is_dynamic_;
  bool dequantizes_;
  bool has_zero_point_;
  ElementType type_;
  int threads_;
};

std::optional<LayoutOffer> offer_quantize(const Node& node, Layout region, const KernelContext& /*context*/) {
  const ir::Op& op = node.op();
  if (!op.is<ops::QuantizeLinear, ops::DequantizeLinear, ops::DynamicQuantizeLinear>()) return std::nullopt;
  const auto* quantize = op.as<ops::QuantizeLinear>();
  const ir::Type& reals = (op.is<ops::DequantizeLinear>() ? node.output() : node.input(0))->type();
  const ir::Type& bytes = (op.is<ops::DequantizeLinear>() ? node.input(0) : node.output())->type();
  const auto is_number = [](const ir::Value* value) {
    return value == nullptr || product(value->dims()) == 1;
  };
  if (reals.element() != ElementType::Float32 || !ops::is_8bit(bytes.element()) ||
      !fills_layout(bytes, region) || !std::ranges::all_of(node.inputs().subspan(1), is_number) ||
      (node.input(1) != nullptr && node.input(1)->type().element() != ElementType::Float32) ||
      (quantize != nullptr && quantize->precision != ElementType::Undefined))
    return std::nullopt;
  LayoutOffer offer = offer_through(node, region);
  std::fill(offer.outputs.begin() + 1, offer.outputs.end(), Layout::Plain);
  return offer;
}

}  // namespace

BoundKernel quantize_dynamically(size_t count, int threads, Quantized (*destination)(const KernelCall&)) {
  BoundKernel bound;
  bound.scratch_bytes = kQuantizerScratchBytes;

  // A single task's range needs no phase of its own.
  const double reading = streaming_microseconds(count * sizeof(float) / 2);
  const size_t ranges = std::min(target::tasks_for(count, reading, threads), DynamicQuantization::kMostTasks);
  const auto find_range = [=](const KernelCall& call, size_t index) {
    const Share share(count, ranges, index);
    DynamicQuantization::in(call).ranges[index] = range_of(call.input<float>(0) + share.begin, share.size());
  };
  if (ranges > 1) {
    bound.phases.push_back(
        {.tasks = ranges, .microseconds = reading, .run = [=](const KernelCall& call, const Task& task) {
           find_range(call, task.index);
         }});
  }

  Phase& conversion = bound.phases.emplace_back(split(
      count, conversion_microseconds(count), threads, [=](const KernelCall& call, size_t begin, size_t end) {
        quantize(call.input<float>(0) + begin, destination(call).bytes + begin, end - begin,
                 DynamicQuantization::in(call).params);
      }));
  conversion.begin = [=](const KernelCall& call) {
    if (ranges == 1) find_range(call, 0);
    DynamicQuantization& state = DynamicQuantization::in(call);
    Range whole;
    for (const Range& part : std::span(state.ranges).first(ranges))
      whole = {std::min(whole.least, part.least), std::max(whole.greatest, part.greatest)};
    const ops::QuantParams params = ops::QuantParams::spanning(whole.least, whole.greatest);
    state.params = to_u8_params(params);
    const Quantized to = destination(call);
    if (to.scale != nullptr) *to.scale = params.scale;
    if (to.zero_point != nullptr) *to.zero_point = static_cast<uint8_t>(params.zero_point);
    return true;
  };
  return bound;
}

}  // namespace int8

const KernelDef kQuantize{
    .offer = int8::offer_quantize, .make = construct<int8::QuantizeKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
