#include <algorithm>

#include "cpu/microkernels/f32/reduce.h"
#include "cpu/ops/normalization/row_prologue.h"
#include "ops/common/axes.h"
#include "ops/normalization/normalization.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {
namespace {

/// LayerNormalization or the RMS norm.
struct Norm : RowOp {
  static std::optional<Norm> of(const Node& node) {
    auto row_op = RowOp::of<ops::LayerNormalization, ops::RmsNormalization>(node);
    if (!row_op) return std::nullopt;
    Norm norm{*std::move(row_op), node.output()->type().shape()};
    const auto read = [&](const auto& op) {
      norm.axis = ops::resolve_axis(op.axis, norm.shape.size());
      norm.normalization.epsilon = op.epsilon;
    };
    const auto* layer = norm.op->as<ops::LayerNormalization>();
    norm.normalization.centres = layer != nullptr;
    norm.normalization.divides = node.exactness == ir::Exactness::Full;
    layer != nullptr ? read(*layer) : read(*norm.op->as<ops::RmsNormalization>());
    // The RMS norm's scale may widen its result.
    const auto input = norm.prologue ? ir::decompose(node, ir::Parts::MainOps).first()->output()->dims()
                                     : norm.inputs[0]->dims();
    return input == node.output()->dims() ? std::optional(std::move(norm)) : std::nullopt;
  }

  const ir::Value* parameter(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }

  /// How the scale and the bias move along the axes from `first` to before `end`.
  LoopNest nest(size_t first, size_t end) const {
    const auto part = [&](const Shape& list) { return Shape(list.data() + first, list.data() + end); };
    std::vector<ir::Ints> strides;
    for (const ir::Value* own : {parameter(1), parameter(2)})
      strides.push_back(
          part(ops::broadcast_strides(own != nullptr ? own->type().shape() : Shape(), shape.size())));
    return {part(shape), strides};
  }

  Shape shape;
  size_t axis = 0;
  Normalization normalization;
};

class LayerNormKernel final : public target::OpaqueKernel {
 public:
  LayerNormKernel(const Node& node, Workers workers)
      : norm_(*Norm::of(node)),
        rows_(norm_.nest(0, norm_.axis)),
        along_(norm_.nest(norm_.axis, norm_.shape.size())),
        count_(element_count(norm_.shape) / along_.columns()),
        has_bias_(norm_.parameter(2) != nullptr),
        workers_(workers) {
    info_ = {.name = "vector:layer_norm", .overwritable_inputs = norm_.overwritable_inputs()};
  }

  void run(const KernelCall& call) const override {
    static constexpr float kZero = 0;
    const size_t length = along_.columns();
    const float* scale = call.input<float>(norm_.first_input + 1);
    const float* bias = has_bias_ ? call.input<float>(norm_.first_input + 2) : &kZero;
    norm_.run(call, count_, length, workers_, [&](const float* x, size_t row, size_t rows) {
      for (const size_t end = row + rows; row < end;) {
        const auto read = [&](size_t operand, const float* data) {
          return Rows{data + rows_.offset(operand, row), rows_.column_step(operand),
                      along_.column_step(operand)};
        };
        const size_t count = std::min(end - row, rows_.columns() - row % rows_.columns());
        normalize_rows(x, {count, length, 1}, norm_.normalization, read(0, scale), read(1, bias),
                       call.output<float>() + row * length);
        x += count * length;
        row += count;
      }
    });
  }

 private:
  Norm norm_;
  LoopNest rows_;
  LoopNest along_;
  size_t count_;
  bool has_bias_;
  Workers workers_;
};

std::optional<LayoutOffer> offer_layer_norm(const Node& node, Layout region,
                                            const KernelContext& /*context*/) {
  const auto norm = region == Layout::Plain ? Norm::of(node) : std::nullopt;
  return norm && norm->nest(norm->axis, norm->shape.size()).rows() == 1
             ? std::optional(offer_through(node, region))
             : std::nullopt;
}

}  // namespace

const KernelDef kLayerNorm{.offer = offer_layer_norm, .make = construct<LayerNormKernel>};

}  // namespace graphopt::cpu
