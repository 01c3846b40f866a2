#include "cpu/ops/quantization/quantize.h"

#include <algorithm>
#include <mutex>

#include "cpu/ops/quantization/int8_steps.h"
#include "cpu/select/layouts.h"
#include "tensor/sizes.h"

// QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear, with per-tensor quantization parameters.

namespace graphopt::cpu {
namespace int8 {
namespace {

constexpr size_t kQuantizeGrain = 4 * kElementsPerThread;

class QuantizeKernel final : public target::OpaqueKernel {
 public:
  QuantizeKernel(const Node& node, Workers workers)
      : op_(node.shared_op()),
        type_((op_->is<ops::DequantizeLinear>() ? node.input(0) : node.output())->type().element()),
        size_(element_count(node.output()->type().shape())),
        has_zero_point_(node.input(2) != nullptr),
        workers_(workers) {
    info_.name = "vector:quantizing";
  }

  void run(const KernelCall& call) const override {
    if (op_->is<ops::DynamicQuantizeLinear>()) {
      const ops::QuantParams params =
          quantize_dynamically(call.input<float>(0), call.output<uint8_t>(), size_, workers_);
      if (call.outputs.size() > 1) *call.output<float>(1) = params.scale;
      if (call.outputs.size() > 2) *call.output<uint8_t>(2) = params.zero_point;
      return;
    }
    const U8QuantParams params =
        read_quant_params(call.input<float>(1), has_zero_point_ ? call.input<uint8_t>(2) : nullptr, type_);
    workers_.split(size_, kQuantizeGrain, [&](size_t begin, size_t end) {
      op_->is<ops::QuantizeLinear>()
          ? quantize(call.input<float>(0) + begin, call.output<uint8_t>() + begin, end - begin, params)
          : dequantize(call.input<uint8_t>(0) + begin, call.output<float>() + begin, end - begin, params);
    });
  }

 private:
  ir::OpPtr op_;
  ElementType type_;
  size_t size_;
  bool has_zero_point_;
  Workers workers_;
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

ops::QuantParams quantize_dynamically(const float* from, uint8_t* to, size_t count, Workers workers) {
  Range whole;
  std::mutex mutex;
  workers.split(count, kQuantizeGrain, [&](size_t begin, size_t end) {
    const Range part = range_of(from + begin, end - begin);
    const std::scoped_lock lock(mutex);
    whole = {std::min(whole.least, part.least), std::max(whole.greatest, part.greatest)};
  });
  const ops::QuantParams params = ops::QuantParams::spanning(whole.least, whole.greatest);
  workers.split(count, kQuantizeGrain, [&](size_t begin, size_t end) {
    quantize(from + begin, to + begin, end - begin, to_u8_params(params));
  });
  return params;
}

}  // namespace int8

const KernelDef kQuantize{.offer = int8::offer_quantize, .make = construct<int8::QuantizeKernel>};

}  // namespace graphopt::cpu
