#include "ops/elementwise/activations.h"

#include "ops/elementwise/arithmetic.h"
#include "ops/registry.h"
#include "tensor/stored_types.h"

namespace graphopt::ops {
namespace {

struct Softplus : Unary<Softplus> {
  static constexpr std::string_view kName = "Softplus";
  static double apply(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
};

struct Mish : Unary<Mish> {
  static constexpr std::string_view kName = "Mish";
  static double apply(double x) { return x * std::tanh(Softplus::apply(x)); }
};

struct Softsign : Unary<Softsign> {
  static constexpr std::string_view kName = "Softsign";
  static double apply(double x) { return x / (1 + std::abs(x)); }
};

struct Selu : Unary<Selu> {
  static constexpr std::string_view kName = "Selu";
  float alpha = 1.67326319F;
  float gamma = 1.05070102F;
  Fields fields() { return {{"alpha", alpha}, {"gamma", gamma}}; }
  double apply(double x) const { return gamma * (x < 0 ? alpha * std::expm1(x) : x); }
};

struct Celu : Unary<Celu> {
  static constexpr std::string_view kName = "Celu";
  float alpha = 1;
  Fields fields() { return {{"alpha", alpha}}; }
  double apply(double x) const { return std::max(x, 0.0) + std::min(alpha * std::expm1(x / alpha), 0.0); }
};

struct ThresholdedRelu : Unary<ThresholdedRelu> {
  static constexpr std::string_view kName = "ThresholdedRelu";
  static constexpr ir::Operand kInput = kReals.decisive();
  float alpha = 1;
  Fields fields() { return {{"alpha", alpha}}; }
  double apply(double x) const { return x <= alpha ? 0 : x; }
};

struct Shrink : Unary<Shrink> {
  static constexpr std::string_view kName = "Shrink";
  static constexpr ir::Operand kInput = kNumbers.decisive();
  float bias = 0;
  float lambd = 0.5F;
  Fields fields() { return {{"bias", bias}, {"lambd", lambd}}; }
  template <class T>
  T apply(T x) const {
    const auto real = static_cast<double>(x);
    if (std::isnan(real)) return x;
    return convert<T>(real < -lambd ? real + bias : real > lambd ? real - bias : 0);
  }
};

}  // namespace

Signature Clip::describe() {
  return {.inputs = {kNumbers, kNumbers.optional(), kNumbers.optional()},
          .traits = {.elementwise = true, .activation = true}};
}

void Clip::infer(Inference& inference) const {
  for (const size_t bound : {1, 2}) {
    if (inference.has(bound))
      inference.unify(product(inference.dims(bound)), 1, "the sizes of a bound and a scalar");
  }
  inference.set_dims(inference.dims(0));
}

void Clip::compute(Inputs inputs, Outputs outputs) const {
  with_wide_type(inputs[0].type(), [&]<class Wide>(Wide) {
    std::vector<Wide> values = read_elements<Wide>(inputs[0]);
    if (inputs[1]) {
      const Wide low = read_elements<Wide>(inputs[1])[0];
      for (Wide& value : values) value = Max::apply(value, low);
    }
    if (inputs[2]) {
      const Wide high = read_elements<Wide>(inputs[2])[0];
      for (Wide& value : values) value = Min::apply(value, high);
    }
    write_elements(outputs[0], values);
  });
}

void add_activation_ops(Registry& registry) {
  registry.add<Relu, LeakyRelu, Elu, Sigmoid, Tanh, HardSigmoid, HardSwish, QuickGelu, Gelu, Clip, Softplus,
               Mish, Softsign, Selu, Celu, ThresholdedRelu, Shrink, PRelu>();
}

}  // namespace graphopt::ops
