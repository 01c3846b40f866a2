#include "ops/generator/random.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "ops/data_movement/identity.h"
#include "ops/registry.h"

namespace graphopt::ops {
namespace {

/// The standard fixes the engine's bits but not its distributions' results, so none is used.
class Dice {
 public:
  Dice(const RandomOp& op, Inputs inputs) {
    const uint32_t seed =
        op.seed ? static_cast<uint32_t>(read_scalar<int64_t>(make_scalar(ElementType::Float64, *op.seed)))
                : std::random_device()();
    std::vector<uint32_t> words{seed};
    for (size_t i = op.first_counter(); i < inputs.size(); ++i) {
      const uint64_t counter = inputs[i] ? read_scalar<int64_t>(inputs[i]) : 0;
      words.insert(words.end(), {static_cast<uint32_t>(counter), static_cast<uint32_t>(counter >> 32U)});
    }
    std::seed_seq sequence(words.begin(), words.end());
    words.size() == 1 ? engine_.seed(seed) : engine_.seed(sequence);
  }

  /// In [0, 1), with 53 bits.
  double uniform() {
    const auto high = static_cast<double>(engine_() >> 5U);
    return (high * 0x1p26 + static_cast<double>(engine_() >> 6U)) * 0x1p-53;
  }

  double normal() {
    if (spare_) return *std::exchange(spare_, std::nullopt);
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    const double angle = 2 * std::numbers::pi * uniform();
    spare_ = radius * std::sin(angle);
    return radius * std::cos(angle);
  }

 private:
  std::mt19937 engine_;
  std::optional<double> spare_;
};

Signature with_counters(std::vector<ir::Operand> inputs, size_t max_outputs = 1) {
  inputs.push_back(kIndices.optional());
  return {.inputs = std::move(inputs),
          .variadic = true,
          .max_outputs = max_outputs,
          .traits = {.is_impure = true}};
}

/// Fills the shape of its input, whose elements it does not read.
template <class Self>
struct RandomLike : Definition<Self, RandomOp> {
  ElementType dtype = ElementType::Undefined;

  static Signature describe() { return with_counters({kData}); }
  ElementType result_type(size_t /*output*/, ElementType data) const override {
    return dtype != ElementType::Undefined ? dtype : data;
  }
  void infer(Inference& inference) const override { inference.set_dims(inference.dims(0)); }

  void compute(Inputs inputs, Outputs outputs) const override {
    Dice dice(*this, inputs);
    std::vector<double> values(outputs[0].size());
    for (double& value : values) value = this->self().draw(dice);
    write_elements(outputs[0], values);
  }
};

struct RandomUniformLike : RandomLike<RandomUniformLike> {
  static constexpr std::string_view kName = "RandomUniformLike";
  float low = 0;
  float high = 1;

  Fields fields() { return {{"low", low}, {"high", high}, {"seed", seed}, {"dtype", dtype}}; }
  double draw(Dice& dice) const { return low + (double{high} - low) * dice.uniform(); }
};

struct RandomNormalLike : RandomLike<RandomNormalLike> {
  static constexpr std::string_view kName = "RandomNormalLike";
  float mean = 0;
  float scale = 1;

  Fields fields() { return {{"mean", mean}, {"scale", scale}, {"seed", seed}, {"dtype", dtype}}; }
  double draw(Dice& dice) const { return mean + scale * dice.normal(); }
};

/// Draws classes by the logarithms of their weights, which the input has for each batch entry.
struct Multinomial : Definition<Multinomial, RandomOp> {
  static constexpr std::string_view kName = "Multinomial";
  int64_t sample_size = 1;
  ElementType dtype = ElementType::Int32;

  Fields fields() { return {{"sample_size", sample_size}, {"seed", seed}, {"dtype", dtype}}; }
  static Signature describe() { return with_counters({kReals}); }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override { return dtype; }

  void infer(Inference& inference) const override {
    inference.require_rank(0, 2);
    if (inference.dims(0)[1] == 0) inference.reject("it has no class to draw");
    inference.set_dims({inference.dims(0)[0], sample_size});
  }

  void compute(Inputs inputs, Outputs outputs) const override {
    Dice dice(*this, inputs);
    const size_t classes = inputs[0].shape()[1];
    std::vector<double> values = read_elements<double>(inputs[0]);
    Ints drawn;
    for (size_t first = 0; first < values.size(); first += classes) {
      const std::span row = std::span(values).subspan(first, classes);
      const double peak = std::ranges::max(row);
      double total = 0;
      for (double& value : row) value = total += std::exp(value - peak);
      for (int64_t i = 0; i < sample_size; ++i)
        drawn.push_back(std::upper_bound(row.begin(), row.end() - 1, dice.uniform() * total) - row.begin());
    }
    write_elements(outputs[0], drawn);
  }
};

/// Dropout that may be in training mode.
struct RandomDropout : Definition<RandomDropout, RandomOp> {
  static constexpr std::string_view kName = "RandomDropout";
  static constexpr bool kIsStandard = false;

  Fields fields() { return {{"seed", seed}}; }
  static Signature describe() { return with_counters({kReals, kParameter.optional(), kCondition}, 2); }
  ElementType result_type(size_t output, ElementType data) const override {
    return Dropout().result_type(output, data);
  }
  void infer(Inference& inference) const override { Dropout().infer(inference); }

  void compute(Inputs inputs, Outputs outputs) const override {
    const double ratio = read_scalar<int64_t>(inputs[2]) == 0 ? 0
                         : inputs[1]                          ? read_scalar<double>(inputs[1])
                                                              : 0.5;
    if (!(ratio >= 0 && ratio < 1)) fail(ErrorCode::InvalidInput, "the ratio {} is not in [0, 1)", ratio);
    Dice dice(*this, inputs);
    std::vector<double> values = read_elements<double>(inputs[0]);
    Ints kept;
    for (double& value : values)
      value *= static_cast<double>(kept.emplace_back(dice.uniform() >= ratio)) / (1 - ratio);
    write_elements(outputs[0], values);
    if (outputs.size() > 1) write_elements(outputs[1], kept);
  }
};

}  // namespace

void add_random_ops(Registry& registry) {
  registry.add<RandomUniformLike, RandomNormalLike, Multinomial, RandomDropout>();
}

}  // namespace graphopt::ops
