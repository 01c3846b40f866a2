#include "ops/recurrent/recurrent.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/spelling.h"
#include "ops/common/axes.h"
#include "ops/registry.h"
#include "platform/interruption.h"
#include "tensor/elements.h"

namespace graphopt::ops {
namespace {

using Cell = Recurrent::Cell;
using Numbers = std::vector<double>;
using Activation = Recurrent::Activation;

/// With their default parameters.
constexpr Activation kGateActivations[] = {
    {"Relu", [](double x, double, double) { return std::max(x, 0.0); }},
    {"Tanh", [](double x, double, double) { return std::tanh(x); }},
    {"Sigmoid", [](double x, double, double) { return 1 / (1 + std::exp(-x)); }},
    {"Affine", [](double x, double a, double b) { return a * x + b; }, 1, 0},
    {"LeakyRelu", [](double x, double a, double) { return x < 0 ? a * x : x; }, 0.01},
    {"ThresholdedRelu", [](double x, double a, double) { return x > a ? x : 0; }, 1},
    {"ScaledTanh", [](double x, double a, double b) { return a * std::tanh(b * x); }, 1, 1},
    {"HardSigmoid", [](double x, double a, double b) { return std::clamp(a * x + b, 0.0, 1.0); }, 0.2, 0.5},
    {"Elu", [](double x, double a, double) { return x < 0 ? a * std::expm1(x) : x; }, 1},
    {"Softsign", [](double x, double, double) { return x / (1 + std::abs(x)); }},
    {"Softplus",
     [](double x, double, double) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }},
};

ir::Strings usual_activations(const Recurrent& op) {
  ir::Strings names;
  for (int64_t i = 0; i < op.directions(); ++i) {
    if (op.cell() != Cell::Plain) names.emplace_back("Sigmoid");
    names.insert(names.end(), op.cell() == Cell::Lstm ? 2 : 1, "Tanh");
  }
  return names;
}

/// One direction's parameters, and the step that they make.
class Stepper {
 public:
  Stepper(const Recurrent& op, Inputs inputs, int64_t direction)
      : op_(op), size_(inputs[Recurrent::Recurrence].shape()[2]) {
    const auto part = [&](size_t input, int64_t absent_size) {
      if (!inputs[input]) return Numbers(absent_size);
      const Numbers all = read_elements<double>(inputs[input]);
      const int64_t size = std::ssize(all) / op.directions();
      return Numbers(all.begin() + direction * size, all.begin() + (direction + 1) * size);
    };
    weights_ = part(Recurrent::Weights, 0);
    recurrence_ = part(Recurrent::Recurrence, 0);
    biases_ = part(Recurrent::Bias, 2 * op.gates() * size_);
    peepholes_ = part(Recurrent::Peepholes, 3 * size_);
    const std::vector<Activation> all = op.resolved_activations();
    activations_.assign(all.begin() + direction * std::ssize(all) / op.directions(), all.end());
  }

  void step(std::span<const double> x, std::span<double> hidden, std::span<double> cell) const {
    const Numbers fed = affine(weights_, x, 0);
    const Numbers back = affine(recurrence_, hidden, op_.gates() * size_);
    if (op_.cell() == Cell::Gru) return step_gru(fed, back, hidden);
    for (int64_t j = 0; j < size_; ++j) {
      const auto sum = [&](int64_t gate) { return fed[gate * size_ + j] + back[gate * size_ + j]; };
      if (op_.cell() == Cell::Plain) {
        hidden[j] = activate(0, sum(0));
        continue;
      }
      const auto gate = [&](int64_t which) {
        return activate(0, sum(which) + peepholes_[which * size_ + j] * cell[j]);
      };
      const double admit = gate(0);
      cell[j] = (op_.input_forget ? 1 - admit : gate(2)) * cell[j] + admit * activate(1, sum(3));
      hidden[j] = gate(1) * activations_[2](cell[j]);
    }
  }

 private:
  Numbers affine(const Numbers& matrix, std::span<const double> vector, int64_t first_bias) const {
    Numbers sums(op_.gates() * size_);
    for (size_t row = 0; row < sums.size(); ++row)
      sums[row] = std::inner_product(vector.begin(), vector.end(), matrix.data() + row * vector.size(),
                                     biases_[first_bias + row]);
    return sums;
  }

  double activate(size_t which, double x) const {
    return activations_[which](op_.clip ? std::min<double>(std::max<double>(x, -*op_.clip), *op_.clip) : x);
  }

  void step_gru(const Numbers& fed, const Numbers& back, std::span<double> hidden) const {
    const auto gate = [&](int64_t i) { return activate(0, fed[i] + back[i]); };
    Numbers reset(size_);
    for (int64_t j = 0; j < size_; ++j) reset[j] = gate(size_ + j) * hidden[j];
    const Numbers of_reset = affine(recurrence_, reset, 3 * size_);
    for (int64_t j = 0; j < size_; ++j) {
      const int64_t third = 2 * size_ + j;
      const double recalled = op_.linear_before_reset ? gate(size_ + j) * back[third] : of_reset[third];
      hidden[j] = (1 - gate(j)) * activate(1, fed[third] + recalled) + gate(j) * hidden[j];
    }
  }

  const Recurrent& op_;
  int64_t size_;
  Numbers weights_;
  Numbers recurrence_;
  Numbers biases_;
  Numbers peepholes_;
  std::vector<Activation> activations_;
};

template <class Self, Cell kCell>
struct Layer : Definition<Self, Recurrent> {
  Cell cell() const override { return kCell; }

  Fields fields() {
    Fields all{{"direction", this->direction, Recurrent::kDirections},
               {"hidden_size", this->hidden_size},
               {"activations", this->activations},
               {"activation_alpha", this->alphas},
               {"activation_beta", this->betas},
               {"clip", this->clip}};
    if (kCell == Cell::Gru) all.emplace_back("linear_before_reset", this->linear_before_reset);
    if (kCell == Cell::Lstm) all.emplace_back("input_forget", this->input_forget);
    return all;
  }

  static Signature describe() {
    Signature signature{.inputs = {kReals, kReals, kReals, kReals.optional(), kIndices.optional()},
                        .max_outputs = kCell == Cell::Lstm ? 3 : 2};
    signature.inputs.insert(signature.inputs.end(), kCell == Cell::Lstm ? 3 : 1, kReals.optional());
    return signature;
  }
};

struct Rnn : Layer<Rnn, Cell::Plain> {
  static constexpr std::string_view kName = "RNN";
};

struct Gru : Layer<Gru, Cell::Gru> {
  static constexpr std::string_view kName = "GRU";
};

struct Lstm : Layer<Lstm, Cell::Lstm> {
  static constexpr std::string_view kName = "LSTM";
};

}  // namespace

// Those that take an alpha or a beta take the next one.
std::vector<Activation> Recurrent::resolved_activations() const {
  const ir::Strings usual = usual_activations(*this);
  const ir::Strings& names = activations.empty() ? usual : activations;
  if (names.size() < usual.size()) fail(ErrorCode::InvalidModel, "it needs {} activations", usual.size());
  std::span<const float> next_alphas = alphas;
  std::span<const float> next_betas = betas;
  const auto take = [](std::span<const float>& given, std::optional<double>& parameter) {
    if (parameter && !given.empty()) parameter = std::exchange(given, given.subspan(1))[0];
  };
  std::vector<Activation> all;
  for (const std::string& name : std::span(names).first(usual.size())) {
    const auto* found = std::ranges::find_if(
        kGateActivations, [&](const Activation& known) { return equal_ignoring_case(known.name, name); });
    if (found == std::end(kGateActivations))
      fail(ErrorCode::Unsupported, "the activation {} is not supported", quote(name));
    Activation& activation = all.emplace_back(*found);
    take(next_alphas, activation.alpha);
    take(next_betas, activation.beta);
  }
  return all;
}

void Recurrent::infer(Inference& inference) const {
  resolved_activations();
  inference.require_rank(X, 3);
  inference.require_rank(Recurrence, 3);
  const Dims& x = inference.dims(X);
  const Dim hidden = hidden_size > 0 ? hidden_size : inference.dims(Recurrence)[2];
  const Dims state{directions(), x[1], hidden};
  inference.require_dims(Weights, {directions(), hidden * gates(), x[2]});
  inference.require_dims(Recurrence, {directions(), hidden * gates(), hidden});
  inference.require_dims(Bias, {directions(), hidden * gates() * 2});
  inference.require_dims(Lengths, {x[1]});
  inference.require_dims(FirstHidden, state);
  inference.require_dims(FirstCell, state);
  inference.require_dims(Peepholes, {directions(), hidden * 3});
  inference.set_dims({x[0], directions(), x[1], hidden});
  for (size_t i = 1; i < inference.output_count(); ++i) inference.set_dims(state, i);
}

void Recurrent::compute(Inputs inputs, Outputs outputs) const {
  const auto [steps, batch, width] = split_at(inputs[X].shape(), 1);
  const int64_t size = inputs[Recurrence].shape()[2];
  const auto state = [&, count = directions() * batch * size](size_t input) {
    return inputs[input] ? read_elements<double>(inputs[input]) : Numbers(count);
  };
  const Numbers x = read_elements<double>(inputs[X]);
  const Ints lengths = inputs[Lengths] ? read_elements<int64_t>(inputs[Lengths]) : Ints(batch, steps);
  Numbers hidden = state(FirstHidden);
  Numbers cells = state(FirstCell);
  Numbers all(outputs[0].size());
  for (int64_t way = 0; way < directions(); ++way) {
    const Stepper stepper(*this, inputs, way);
    for (int64_t entry = 0; entry < batch; ++entry) {
      const int64_t first = (way * batch + entry) * size;
      const int64_t length = checked_length(lengths[entry], steps);
      for (int64_t i = 0; i < length; ++i) {
        check_interruption();
        const int64_t time = way == 1 || direction == Direction::Reverse ? length - 1 - i : i;
        stepper.step(std::span(x).subspan((time * batch + entry) * width, width),
                     std::span(hidden).subspan(first, size), std::span(cells).subspan(first, size));
        std::copy_n(hidden.begin() + first, size, all.begin() + time * std::ssize(hidden) + first);
      }
    }
  }
  write_elements(outputs[0], all);
  if (outputs.size() > 1) write_elements(outputs[1], hidden);
  if (outputs.size() > 2) write_elements(outputs[2], cells);
}

void add_recurrent_ops(Registry& registry) { registry.add<Rnn, Gru, Lstm>(); }

}  // namespace graphopt::ops
