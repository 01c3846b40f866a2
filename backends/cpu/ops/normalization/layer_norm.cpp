#include <algorithm>

#include "cpu/microkernels/f32/reduce.h"
#include "cpu/ops/normalization/row_prologue.h"
#include "ops/common/axes.h"
#include "ops/normalization/normalization.h"

namespace graphopt::cpu {
namespace {

/// LayerNormalization or the RMS norm.
struct Norm : RowOp {
  static std::optional<Norm> of(const Node& node) {
    auto row_op = RowOp::of<ops::LayerNormalization, ops::RmsNormalization>(node);
    if (!row_op) return std::nullopt;
    const ir::Type& result = node.output()->type();
    Norm norm{*std::move(row_op)};
    const auto read = [&](const auto& op) {
      norm.axis = ops::resolve_axis(op.axis, result.rank());
      norm.normalization.epsilon = op.epsilon;
    };
    const auto* layer = norm.op->as<ops::LayerNormalization>();
    norm.normalization.centres = layer != nullptr;
    norm.normalization.divides = node.exactness == ir::Exactness::Full;
    layer != nullptr ? read(*layer) : read(*norm.op->as<ops::RmsNormalization>());
    // The RMS norm's scale may widen its result.
    const ir::Type input = norm.prologue ? ir::decompose(node, ir::Parts::MainOps).first()->output()->type()
                                         : norm.inputs[0]->type();
    const bool fits = !input.contradicts(result) && !norm.repeats_in_part(norm.parameter(1), result) &&
                      !norm.repeats_in_part(norm.parameter(2), result);
    return fits ? std::optional(std::move(norm)) : std::nullopt;
  }

  const ir::Value* parameter(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }

  /// Whether the scale or the bias varies along some axes of a row, and repeats along others.
  bool repeats_in_part(const ir::Value* own, const ir::Type& result) const {
    if (own == nullptr) return false;
    bool varies = false;
    bool repeats = false;
    for (size_t back = 1; back <= result.rank() - axis; ++back) {
      if (*(result.dims().end() - back) == 1) continue;
      (back > own->type().rank() || *(own->dims().end() - back) == 1 ? repeats : varies) = true;
    }
    return varies && repeats;
  }

  size_t axis = 0;
  Normalization normalization;
};

class LayerNormKernel final : public target::Kernel {
 public:
  LayerNormKernel(const Node& node, Workers workers)
      : norm_(*Norm::of(node)), has_bias_(norm_.parameter(2) != nullptr), threads_(workers.threads()) {
    info_ = norm_.info("vector:layer_norm", node);
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    constexpr double kFmaCyclesPerVector = 10;
    const PerAxis shape = logical_extents(operands.output());
    const auto strides_of = [&](size_t parameter) {
      return broadcasting_strides(logical_extents(operands.input(norm_.first_input + parameter)),
                                  shape.size());
    };
    const PerAxis scale = strides_of(1);
    const PerAxis bias = has_bias_ ? strides_of(2) : PerAxis(shape.size());
    const auto nest = [&](size_t first, size_t end) {
      const auto part = [&](std::span<const int64_t> all) { return all.subspan(first, end - first); };
      return LoopNest(part(shape), {part(scale), part(bias)});
    };
    Parameters parameters{nest(0, norm_.axis), nest(norm_.axis, shape.size())};
    if (parameters.along.rows() > 1 || !(norm_.prologue || operands.input(0).same_dims(operands.output())))
      return std::nullopt;
    const size_t length = parameters.along.columns();
    return norm_.phase(operands, length, kFmaCyclesPerVector, threads_,
                       [this, parameters = std::move(parameters)](const KernelCall& call, const float* x,
                                                                  size_t row, size_t rows) {
                         normalize(call, parameters, x, row, row + rows);
                       });
  }

 private:
  /// How the scale and the bias move.
  struct Parameters {
    LoopNest across;  ///< From one row to the next.
    LoopNest along;
  };

  void normalize(const KernelCall& call, const Parameters& parameters, const float* x, size_t row,
                 size_t end) const {
    static constexpr float kZero = 0;
    const LoopNest& across = parameters.across;
    const size_t length = parameters.along.columns();
    const float* scale = call.input<float>(norm_.first_input + 1);
    const float* bias = has_bias_ ? call.input<float>(norm_.first_input + 2) : &kZero;
    const auto read = [&](size_t operand, const float* data) {
      return Rows{data + across.offset(operand, row), across.column_step(operand),
                  parameters.along.column_step(operand)};
    };
    while (row < end) {
      const size_t count = std::min(end - row, across.columns() - row % across.columns());
      normalize_rows(x, {count, length, 1}, norm_.normalization, read(0, scale), read(1, bias),
                     call.output<float>() + row * length);
      x += count * length;
      row += count;
    }
  }

  Norm norm_;
  bool has_bias_;
  int threads_;
};

std::optional<LayoutOffer> offer_layer_norm(const Node& node, Layout region,
                                            const KernelContext& /*context*/) {
  return region == Layout::Plain && Norm::of(node) ? std::optional(offer_through(node, region))
                                                   : std::nullopt;
}

}  // namespace

const KernelDef kLayerNorm{
    .offer = offer_layer_norm, .make = construct<LayerNormKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
