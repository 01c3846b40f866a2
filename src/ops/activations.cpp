#include "ops/activations.h"

#include "ops/registry.h"

namespace graphopt::ops {
namespace {

struct Softplus : Unary<Softplus> {
  static constexpr std::string_view kName = "Softplus";
  static double apply(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
};

struct PRelu : Binary<PRelu> {
  static constexpr std::string_view kName = "PRelu";
  template <class T>
  static T apply(T x, T slope) {
    return x > 0 ? x : wrapping(x, slope, std::multiplies{});
  }
};

}  // namespace

Signature Clip::describe() {
  return {.inputs = {kNumbers, kNumbers.optional(), kNumbers.optional()}, .traits = {.elementwise = true}};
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
      for (Wide& value : values) value = std::max(value, low);
    }
    if (inputs[2]) {
      const Wide high = read_elements<Wide>(inputs[2])[0];
      for (Wide& value : values) value = std::min(value, high);
    }
    write_elements(outputs[0], values);
  });
}

void add_activation_ops(Registry& registry) {
  registry.add<Relu, LeakyRelu, Elu, Sigmoid, Tanh, HardSigmoid, HardSwish, QuickGelu, Gelu, Clip, Softplus,
               PRelu>();
}

}  // namespace graphopt::ops
