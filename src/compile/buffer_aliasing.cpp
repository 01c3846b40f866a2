#include "compile/buffer_aliasing.h"

#include <algorithm>

namespace graphopt::compiler {
namespace {

using Offsets = std::vector<std::optional<ir::Dim>>;

class Aliaser {
 public:
  explicit Aliaser(target::Plan& plan) : plan_(plan), must_be_dense_(plan.buffers.size()) {
    for (const target::Step& step : plan.steps) {
      auto dense = step.inputs;
      for (const size_t input : step.kernel->info().strided_inputs) {
        if (input < dense.size()) dense[input] = target::kNoBuffer;
      }
      for (const size_t buffer : dense) {
        if (buffer != target::kNoBuffer) must_be_dense_[buffer] = true;
      }
    }
  }

  /// Leaves all outputs where they are in the input, if their readers take strides. Returns whether they do.
  bool cut_windows(const target::Step& step) {
    const auto may_be_window = [&](size_t output) { return is_in_arena(output) && !must_be_dense_[output]; };
    if (!can_hold_parts(step.inputs[0], target::MemorySpace::Input) ||
        !std::ranges::all_of(step.outputs, may_be_window))
      return false;
    for (const size_t output : step.outputs) {
      alias(output, {step.inputs[0], 0});
      plan_.buffers[output].is_window = true;
    }
    return true;
  }

  /// Returns how many pieces are now in place.
  size_t split(const target::Step& step, const Offsets& offsets) {
    if (!can_hold_parts(step.inputs[0], target::MemorySpace::Input) || is_window(step.inputs[0])) return 0;
    const target::BufferOffset whole = plan_.root_of(step.inputs[0]);
    size_t placed = 0;
    for (size_t i = 0; i < offsets.size(); ++i) {
      if (!offsets[i] || !is_in_arena(step.outputs[i])) continue;
      alias(step.outputs[i], {whole.buffer, whole.offset + *offsets[i]});
      ++placed;
    }
    return placed;
  }

  /// A buffer moves as a whole, so consecutive pieces must cover it exactly: any other part of it would lie
  /// on another piece. That lets the parts of a Split be joined again for nothing.
  size_t join(const target::Step& step, const Offsets& offsets) {
    const size_t result = step.outputs[0];
    if (!can_hold_parts(result, target::MemorySpace::Output)) return 0;
    const auto may_move = [&](size_t i) {
      return offsets[i] && step.inputs[i] != target::kNoBuffer && !is_window(step.inputs[i]);
    };
    size_t placed = 0;
    for (size_t first = 0; first < offsets.size(); ++first) {
      if (!may_move(first)) continue;
      const size_t source = plan_.root_of(step.inputs[first]).buffer;
      if (source == result || !is_in_arena(source)) continue;
      size_t end = first;
      ir::Dim covered;
      while (end < offsets.size() && may_move(end) &&
             plan_.root_of(step.inputs[end]) ==
                 target::BufferOffset{source, *offsets[end] - *offsets[first]}) {
        covered = covered + own_bytes(step.inputs[end++]);
      }
      if (covered != own_bytes(source)) continue;
      alias(source, {result, *offsets[first]});
      placed += end - first;
    }
    return placed;
  }

 private:
  bool is_in_arena(size_t buffer) const { return plan_.buffers[buffer].space == target::MemorySpace::Arena; }

  bool is_window(size_t buffer) const { return plan_.buffers[buffer].is_window; }

  /// Without the gaps that strides leave.
  ir::Dim own_bytes(size_t buffer) const { return plan_.buffers[buffer].value->type().symbolic_bytes(); }

  bool can_hold_parts(size_t buffer, target::MemorySpace callers) const {
    if (buffer == target::kNoBuffer) return false;  // A prepacked weight.
    const target::MemorySpace space = plan_.buffers[buffer].space;
    return space == target::MemorySpace::Arena || space == target::MemorySpace::DeviceIo || space == callers;
  }

  void alias(size_t buffer, const target::BufferOffset& place) {
    plan_.buffers[buffer].parent = place.buffer;
    plan_.buffers[buffer].offset_in_parent = place.offset;
  }

  target::Plan& plan_;
  std::vector<bool> must_be_dense_;  // For each buffer.
};

}  // namespace

size_t alias_buffers(target::Plan& plan) {
  Aliaser aliaser(plan);
  size_t improved = 0;
  for (target::Step& step : plan.steps) {
    const target::KernelInfo& info = step.kernel->info();
    const size_t pieces = std::max(info.input_offsets.size(), info.output_offsets.size());
    const size_t placed = pieces == 0                  ? 0
                          : info.input_offsets.empty() ? aliaser.split(step, info.output_offsets)
                                                       : aliaser.join(step, info.input_offsets);
    const bool is_cut = placed == 0 && info.cuts_windows && aliaser.cut_windows(step);
    if (placed == 0 && !is_cut) continue;
    step.is_view = is_cut || placed == pieces;
    ++improved;
  }
  return improved;
}

}  // namespace graphopt::compiler
