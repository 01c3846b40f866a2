#include <algorithm>
#include <cmath>
#include <random>

#include "ops/data_movement/identity.h"
#include "ops/generator/distributions.h"
#include "ops/generator/ziggurat.h"
#include "ops/registry.h"

namespace graphopt::ops {
namespace {

/// The words of all of a result's elements.
class AllDraws {
 public:
  AllDraws(const RandomOp& op, Inputs inputs, size_t elements, size_t words_each)
      : stream_(op.seed), words_each_(words_each) {
    for (size_t i = op.first_counter(); i < inputs.size(); ++i)
      stream_ = stream_.in_iteration(inputs[i] ? read_scalar<int64_t>(inputs[i]) : 0);
    for (uint64_t index = 0; words_.size() < elements * words_each; ++index) {
      for (const uint32_t word : stream_.block(index)) words_.push_back(word);
    }
  }

  Draws draws() const { return {stream_, 0, words_each_, words_.data()}; }

 private:
  RandomStream stream_;
  size_t words_each_;
  std::vector<uint32_t> words_;
};

/// The mask that NumPy's legacy generator gives, which ONNX's tests expect of a seeded Dropout.
void drop_as_numpy(float seed, double ratio, std::span<double> values, uint8_t* mask) {
  std::mt19937 engine(static_cast<uint32_t>(read_scalar<int64_t>(make_scalar(ElementType::Float64, seed))));
  for (double& value : values) {
    const auto high = static_cast<double>(engine() >> 5U);
    *mask = static_cast<uint8_t>((high * 0x1p26 + static_cast<double>(engine() >> 6U)) * 0x1p-53 >= ratio);
    value *= *mask++ / (1 - ratio);
  }
}

Signature with_counters(std::vector<ir::Operand> inputs, size_t max_outputs = 1) {
  inputs.push_back(kIndices.optional());
  return {.inputs = std::move(inputs),
          .variadic = true,
          .max_outputs = max_outputs,
          .traits = {.is_impure = true}};
}

struct RandomUniformLike : Definition<RandomUniformLike, Distribution> {
  static constexpr std::string_view kName = "RandomUniformLike";
  float low = 0;
  float high = 1;

  Fields fields() { return {{"low", low}, {"high", high}, {"seed", seed}, {"dtype", dtype}}; }

  void draw(const Draws& draws, std::span<double> values) const override {
    const double width = double{high} - low;
    if (draws.words_each > 1) {
      for (size_t i = 0; i < values.size(); ++i) values[i] = low + width * draws.fraction(i);
      return;
    }
    // With 24 bits, no fraction rounds up to 1 in float32.
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = low + width * 0x1p-24 * static_cast<int32_t>(draws.words[i] >> 8U);
  }
};

struct RandomNormalLike : Definition<RandomNormalLike, Distribution> {
  static constexpr std::string_view kName = "RandomNormalLike";
  float mean = 0;
  float scale = 1;

  Fields fields() { return {{"mean", mean}, {"scale", scale}, {"seed", seed}, {"dtype", dtype}}; }

  void draw(const Draws& draws, std::span<double> values) const override {
    draw_normal(draws, values);
    for (double& value : values) value = mean + scale * value;
  }
};

}  // namespace

Signature Distribution::describe() { return with_counters({kData}); }

ElementType Distribution::result_type(size_t /*output*/, ElementType data) const {
  return dtype != ElementType::Undefined ? dtype : data;
}

void Distribution::infer(Inference& inference) const { inference.set_dims(inference.dims(0)); }

void Distribution::compute(Inputs inputs, Outputs outputs) const {
  std::vector<double> values(outputs[0].size());
  draw(AllDraws(*this, inputs, values.size(), words_for(outputs[0].type())).draws(), values);
  write_elements(outputs[0], values);
}

Signature Multinomial::describe() { return with_counters({kReals}); }

void Multinomial::infer(Inference& inference) const {
  inference.require_rank(0, 2);
  if (inference.dims(0)[1] == 0) inference.reject("it has no class to draw");
  inference.set_dims({inference.dims(0)[0], sample_size});
}

void Multinomial::sum_weights(std::span<double> row) {
  const double peak = std::ranges::max(row);
  for (double& value : row) value = std::exp(static_cast<float>(value - peak));
  double total = 0;
  for (double& value : row) value = total += value;
}

// The first sum above the mark. The search has no branches, as none could be predicted.
int64_t Multinomial::pick(std::span<const double> sums, double fraction) {
  const double mark = fraction * sums.back();
  size_t first = 0;
  for (size_t count = sums.size(); count > 1; count -= count / 2)
    first += count / 2 * static_cast<size_t>(sums[first + count / 2 - 1] <= mark);
  return static_cast<int64_t>(first);
}

void Multinomial::compute(Inputs inputs, Outputs outputs) const {
  const AllDraws all(*this, inputs, outputs[0].size(), kWordsEach);
  const size_t classes = inputs[0].shape()[1];
  std::vector<double> values = read_elements<double>(inputs[0]);
  Ints drawn;
  for (size_t first = 0; first < values.size(); first += classes) {
    const std::span row = std::span(values).subspan(first, classes);
    sum_weights(row);
    for (int64_t i = 0; i < sample_size; ++i) drawn.push_back(pick(row, all.draws().fraction(drawn.size())));
  }
  write_elements(outputs[0], drawn);
}

Signature RandomDropout::describe() { return with_counters({kReals, kParameter.optional(), kCondition}, 2); }

ElementType RandomDropout::result_type(size_t output, ElementType data) const {
  return Dropout().result_type(output, data);
}

void RandomDropout::infer(Inference& inference) const { Dropout().infer(inference); }

double RandomDropout::checked_ratio(double ratio) {
  if (!(ratio >= 0 && ratio < 1)) fail(ErrorCode::InvalidInput, "the ratio {} is not in [0, 1)", ratio);
  return ratio;
}

void RandomDropout::drop(const Draws& draws, double ratio, std::span<double> values, uint8_t* mask) {
  const auto least_kept = static_cast<uint32_t>(ratio * 0x1p32);
  const double factor = 1 / (1 - ratio);
  const uint32_t* words = draws.words;
  for (size_t i = 0; i < values.size(); ++i) mask[i] = static_cast<uint8_t>(words[i] >= least_kept);
  for (size_t i = 0; i < values.size(); ++i) values[i] *= factor * mask[i];
}

void RandomDropout::compute(Inputs inputs, Outputs outputs) const {
  const double ratio = read_scalar<int64_t>(inputs[2]) == 0
                           ? 0
                           : checked_ratio(inputs[1] ? read_scalar<double>(inputs[1]) : kDefaultRatio);
  std::vector<double> values = read_elements<double>(inputs[0]);
  std::vector<uint8_t> mask(values.size());
  if (seed && inputs.size() <= first_counter()) {
    drop_as_numpy(*seed, ratio, values, mask.data());
  } else {
    drop(AllDraws(*this, inputs, values.size(), 1).draws(), ratio, values, mask.data());
  }
  write_elements(outputs[0], values);
  if (outputs.size() > 1) write_elements(outputs[1], Ints(mask.begin(), mask.end()));
}

void add_random_ops(Registry& registry) {
  registry.add<RandomUniformLike, RandomNormalLike, Multinomial, RandomDropout>();
}

}  // namespace graphopt::ops
