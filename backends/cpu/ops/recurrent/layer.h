#pragma once

#include <array>
#include <span>

#include "cpu/ops/conv/weight_panels.h"
#include "cpu/ops/recurrent/cell.h"

namespace graphopt::cpu::recurrent {

/// How the input's or the hidden state's weights are packed.
WeightPanels panels_of(const ops::Recurrent& op, const ir::Type& weights);

/// RNN, GRU or LSTM, bound to its sizes. Time passes in chunks. One GEMM projects the inputs of a whole
/// chunk; then each step adds the GEMM of the hidden state, and applies the gates.
///
/// Threads take directions and bands of sequences first, which need not wait for each other within a chunk.
/// If those are too few, they divide the units too, and meet after each step.
class Layer {
 public:
  /// `prepacked` has the input's and the hidden state's weights, or null for those that are computed.
  Layer(const ops::Recurrent& op, const Operands& operands, std::span<const Cell> cells,
        std::array<const std::byte*, 2> prepacked, int threads);
  Layer(const Layer&) = delete;  // Its phases point to it.
  Layer& operator=(const Layer&) = delete;

  static BoundKernel phases(std::unique_ptr<Layer> layer);

 private:
  struct Matrix {
    WeightPanels panels;
    const std::byte* prepacked;
    size_t scratch_offset = 0;

    const float* packed(const KernelCall& call) const {
      return reinterpret_cast<const float*>(prepacked != nullptr ? prepacked : call.scratch + scratch_offset);
    }
  };

  /// A task has one direction, one band of rows and some of the panels.
  struct Grid {
    size_t bands = 1;
    size_t parts = 1;
  };
  struct Part {
    size_t direction;
    Share rows;
    Share panels;
  };

  static constexpr size_t kMostRows = 96;

  double microseconds_of(const Matrix& matrix, size_t rows) const;
  Grid grid_for(const Matrix& matrix, size_t rows, size_t fewest_rows) const;
  Part part_of(const Grid& grid, size_t rows, size_t task) const;
  void place_in_scratch();
  void make_phases();

  void run(const KernelCall& call);
  void read_lengths(const KernelCall& call);
  void load_parameters(const KernelCall& call) const;
  void store_results(const KernelCall& call) const;
  void project(const KernelCall& call, const Task& task) const;
  void recur(const KernelCall& call, const Task& task, Share stages) const;
  void advance(const KernelCall& call, const Part& part, size_t step, size_t stage, float* temporaries) const;
  void accumulate(const KernelCall& call, const Matrix& matrix, const gemm::MatrixA& a, const Part& part,
                  Share gates, float* sums) const;

  /// The time that a step, or the earliest of a range of steps, stands for.
  size_t time_of(size_t direction, Share steps) const {
    return direction == 1 || op_.direction == ops::Recurrent::Direction::Reverse ? longest_ - steps.end
                                                                                 : steps.begin;
  }

  bool has_two_gemms() const { return op_.cell() == ops::Recurrent::Cell::Gru && !op_.linear_before_reset; }
  size_t slot_step() const { return input_.panels.padded_columns(); }
  size_t state_floats() const { return directions_ * batch_ * units_; }

  static float* floats_at(const KernelCall& call, size_t offset) {
    return reinterpret_cast<float*>(call.scratch + offset);
  }
  size_t* lengths(const KernelCall& call) const {
    return reinterpret_cast<size_t*>(call.scratch + lengths_offset_);
  }
  float* hidden_before(const KernelCall& call, size_t step) const {
    return floats_at(call, hidden_offsets_[step % 2]);
  }
  Target sums_of(const KernelCall& call, size_t direction) const {
    return {floats_at(call, sums_offset_) + direction * chunk_steps_ * batch_ * row_floats_, row_floats_};
  }

  const ops::Recurrent& op_;
  std::span<const Cell> cells_;
  int threads_;
  size_t lanes_;
  size_t steps_;
  size_t directions_;
  size_t batch_;
  size_t units_;
  size_t gates_;
  std::array<bool, ops::Recurrent::Peepholes + 1> has_{};
  bool has_wide_lengths_;
  Matrix input_;
  Matrix hidden_;
  size_t row_floats_;  // Of the sums.
  size_t chunk_steps_;
  RowMajorA input_rows_;
  RowMajorA hidden_rows_;
  Grid projection_grid_;
  Grid step_grid_;
  size_t steps_per_phase_ = 1;

  size_t scratch_bytes_ = 0;
  size_t lengths_offset_ = 0;
  size_t biases_offset_ = 0;
  size_t sums_offset_ = 0;
  size_t carried_offset_ = 0;
  std::array<size_t, 2> hidden_offsets_{};
  BoundKernel projection_;
  BoundKernel recurrence_;

  // The progress of a run.
  size_t longest_ = 0;
  Share chunk_{0, 0};
  Share current_{0, 0};
};

}  // namespace graphopt::cpu::recurrent
