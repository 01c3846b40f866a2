#pragma once

#include <optional>
#include <vector>

#include "cpu/microkernels/f32/recurrent.h"
#include "cpu/ops/elementwise/pointwise.h"
#include "ops/recurrent/recurrent.h"

// The part of a recurrent layer's step that follows the GEMMs.

namespace graphopt::cpu::recurrent {

/// One of a cell's activations, with the clipping before it.
class Activation {
 public:
  /// Nothing if no microkernel computes it.
  static std::optional<Activation> of(const ir::Node& node, const ops::Recurrent::Activation& stated,
                                      std::optional<float> clip);

  /// Writes dense rows at `result`.
  Source operator()(Source x, float* result, Extent extent) const;

 private:
  std::vector<PointwiseStep> steps_;
  float operand_ = 0;  // Of a binary step.
};

/// Some units of some sequences, in one time step.
struct Block {
  Extent extent;
  Target sums;  ///< A row has a slot for each of the gates, `slot_step` apart.
  size_t slot_step;
  Source previous;  ///< The hidden state,
  Target next;      ///< and its successor.
  Target carried;   ///< LSTM's cell state, or GRU's hidden state after the reset gate.
  Source peepholes;
  size_t peephole_step;
  float* temporaries;  ///< Two for each element.

  Target slot(size_t index) const { return sums.at(0, index * slot_step); }
};

/// The gates of one direction.
class Cell {
 public:
  /// With linear_before_reset, the input's part of GRU's last gate is summed apart, in this slot.
  static constexpr size_t kInputCandidate = 3;
  static constexpr size_t kCandidate = 2;

  static std::optional<Cell> of(const ir::Node& node, size_t direction);

  /// GRU's reset gate, where it comes before a GEMM.
  void reset(const Block& block) const;

  void update(const Block& block) const;

 private:
  explicit Cell(const ops::Recurrent& op)
      : kind_(op.cell()), linear_before_reset_(op.linear_before_reset), input_forget_(op.input_forget) {}

  void update_gru(const Block& block) const;
  void update_lstm(const Block& block) const;

  ops::Recurrent::Cell kind_;
  bool linear_before_reset_;
  bool input_forget_;
  std::vector<Activation> activations_;
};

}  // namespace graphopt::cpu::recurrent
