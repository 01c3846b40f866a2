#include <algorithm>
#include <array>

#include "cpu/microkernels/reduction/normalize.h"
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
    const bool fits =
        !input.contradicts(result) &&
        (node.outputs().size() == 1 || node.output(1)->type().element() == ElementType::Float32);
    return fits ? std::optional(std::move(norm)) : std::nullopt;
  }

  const ir::Value* parameter(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }

  size_t axis = 0;
  Normalization normalization;
};

template <class T>
class LayerNormKernel final : public target::Kernel {
 public:
  LayerNormKernel(const Node& node, Workers workers)
      : norm_(*Norm::of(node)),
        has_bias_(norm_.parameter(2) != nullptr),
        outputs_(node.outputs().size()),
        threads_(workers.threads()) {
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
    if (!norm_.prologue && !operands.input(0).same_dims(operands.output())) return std::nullopt;
    const size_t length = ops::size_of(std::span(shape).subspan(norm_.axis));
    Parameters parameters{nest(0, norm_.axis), nest(norm_.axis, shape.size()), length};
    return norm_.phase<T>(operands, length, kFmaCyclesPerVector, threads_,
                          [this, parameters = std::move(parameters)](const KernelCall& call, const T* x,
                                                                     size_t row, size_t rows) {
                            normalize(call, parameters, x, row, row + rows);
                          });
  }

 private:
  /// How the scale and the bias move.
  struct Parameters {
    LoopNest across;  ///< From one row to the next.
    LoopNest along;
    size_t length;
  };

  void normalize(const KernelCall& call, const Parameters& parameters, const T* x, size_t row,
                 size_t end) const {
    static constexpr T kZero = 0;
    static constexpr T kOne = 1;
    constexpr Coefficients<T> kZeros{&kZero, 0, 0};
    const LoopNest& across = parameters.across;
    const LoopNest& along = parameters.along;
    const size_t length = parameters.length;
    const std::array data{call.input<T>(norm_.first_input + 1),
                          has_bias_ ? call.input<T>(norm_.first_input + 2) : &kZero};
    while (row < end) {
      const size_t count =
          along.rows() > 1 ? 1 : std::min(end - row, across.columns() - row % across.columns());
      T* y = call.output<T>() + row * length;
      Normalization how = norm_.normalization;
      if (outputs_ > 1) how.means = call.output<float>(1) + row;
      if (outputs_ > 2) how.inverse_deviations = call.output<float>(2) + row;
      if (along.rows() == 1) {
        const auto read = [&](size_t operand) {
          return Coefficients<T>{data[operand] + across.offset(operand, row), across.column_step(operand),
                                 along.column_step(operand)};
        };
        normalize_rows(x, {count, length, 1}, how, read(0), read(1), y);
      } else {
        // A parameter varies along some axes of the row, and repeats along others.
        normalize_rows(x, {1, length, 1}, how, {&kOne, 0, 0}, kZeros, y);
        for (size_t i = 0; i < length; i += along.rows() * along.columns()) {
          const auto read = [&](size_t operand) {
            return Coefficients<T>{data[operand] + across.offset(operand, row) + along.offset(operand, i),
                                   along.row_step(operand), along.column_step(operand)};
          };
          rescale_rows<T>(y + i, {along.rows(), along.columns(), 1}, {kZeros, read(0), read(1)}, y + i);
        }
      }
      x += count * length;
      row += count;
    }
  }

  Norm norm_;
  bool has_bias_;
  size_t outputs_;
  int threads_;
};

KernelPtr make_layer_norm(const Node& node, const KernelContext& context) {
  return node.output()->type().element() == ElementType::Float64
             ? construct<LayerNormKernel<double>>(node, context)
             : construct<LayerNormKernel<float>>(node, context);
}

std::optional<LayoutOffer> offer_layer_norm(const Node& node, Layout region,
                                            const KernelContext& /*context*/) {
  return region == Layout::Plain && Norm::of(node) ? std::optional(offer_through(node, region))
                                                   : std::nullopt;
}

}  // namespace

const KernelDef kLayerNorm{.offer = offer_layer_norm, .make = make_layer_norm, .takes_free_sizes = true};

}  // namespace graphopt::cpu
