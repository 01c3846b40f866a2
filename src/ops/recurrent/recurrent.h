#pragma once

#include <array>
#include <optional>
#include <vector>

#include "ops/definition.h"

namespace graphopt::ops {

/// RNN, GRU and LSTM. Inputs: x [steps, batch, inputs], weights for it and for the hidden state, biases for
/// both, each sequence's length, the first hidden state, and for LSTM the first cell and peepholes. The
/// results are all hidden states [steps, directions, batch, hidden], the last one, and LSTM's last cell.
struct Recurrent : ir::Op {
  enum class Cell : uint8_t { Plain, Gru, Lstm };
  enum class Direction : uint8_t { Forward, Reverse, Both };
  static constexpr std::array<std::string_view, 3> kDirections{"forward", "reverse", "bidirectional"};
  enum Input : uint8_t { X, Weights, Recurrence, Bias, Lengths, FirstHidden, FirstCell, Peepholes };

  /// It has the parameters that its formula takes, and no others.
  struct Activation {
    std::string_view name;
    double (*formula)(double x, double alpha, double beta);
    std::optional<double> alpha;
    std::optional<double> beta;

    double operator()(double x) const { return formula(x, alpha.value_or(0), beta.value_or(0)); }
  };

  Direction direction = Direction::Forward;
  int64_t hidden_size = 0;
  ir::Strings activations;
  ir::Floats alphas;
  ir::Floats betas;
  std::optional<float> clip;
  bool linear_before_reset = false;
  bool input_forget = false;

  virtual Cell cell() const = 0;

  int64_t directions() const { return direction == Direction::Both ? 2 : 1; }
  int64_t gates() const { return cell() == Cell::Plain ? 1 : cell() == Cell::Gru ? 3 : 4; }

  /// For all directions in turn.
  std::vector<Activation> resolved_activations() const;

  void infer(Inference& inference) const final;
  void compute(Inputs inputs, Outputs outputs) const final;
};

}  // namespace graphopt::ops
