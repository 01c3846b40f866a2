#include "cpu/ops/recurrent/layer.h"

#include <algorithm>
#include <cmath>

#include "cpu/ops/common/task_division.h"
#include "ops/common/axes.h"
#include "threading/synchronization_cost.h"

namespace graphopt::cpu::recurrent {
namespace {

using ops::Recurrent;

constexpr double kLongestRecurrentTask = 2000;  // In microseconds.
constexpr size_t kRowsAtCacheSpeed = 3;         // Fewer take as long as these.
constexpr size_t kRowsAtFullSpeed = 24;
constexpr size_t kChunkFloats = size_t{1} << 15;

}  // namespace

WeightPanels panels_of(const Recurrent& op, const ir::Type& weights) {
  return WeightPanels({.sets = static_cast<size_t>(op.directions()),
                       .matrices = static_cast<size_t>(op.gates()),
                       .columns = static_cast<size_t>(weights.dims()[1].value() / op.gates()),
                       .channels = static_cast<size_t>(weights.dims()[2].value())});
}

Layer::Layer(const Recurrent& op, const Operands& operands, std::span<const Cell> cells,
             std::array<const std::byte*, 2> prepacked, int threads)
    : op_(op),
      cells_(cells),
      threads_(threads),
      lanes_(processor().lanes),
      steps_(operands.output().dims()[0].value()),
      directions_(op_.directions()),
      batch_(operands.output().dims()[2].value()),
      units_(operands.output().dims()[3].value()),
      gates_(op_.gates()),
      has_wide_lengths_(operands.has(Recurrent::Lengths) &&
                        operands.input(Recurrent::Lengths).element() == ElementType::Int64),
      input_{panels_of(op_, operands.input(Recurrent::Weights)), prepacked[0]},
      hidden_{panels_of(op_, operands.input(Recurrent::Recurrence)), prepacked[1]},
      row_floats_((gates_ + (op_.linear_before_reset ? 1 : 0)) * slot_step()),
      chunk_steps_(std::clamp<size_t>(std::max(kMostRows, kChunkFloats / row_floats_) / batch_, 1, steps_)),
      input_rows_(std::min(chunk_steps_ * batch_, kMostRows), input_.panels.depth()),
      hidden_rows_(std::min(batch_, kMostRows), units_) {
  for (size_t input = 0; input < has_.size(); ++input) has_[input] = operands.has(input);
  projection_grid_ = grid_for(input_, chunk_steps_ * batch_, kRowsAtFullSpeed);
  // A thread with a band reads all the weights in each step.
  const bool is_cached = hidden_.panels.bytes() / directions_ <= processor().l2_bytes;
  step_grid_ = grid_for(hidden_, batch_, is_cached ? kRowsAtCacheSpeed : kRowsAtFullSpeed);
  place_in_scratch();
  make_phases();
}

double Layer::microseconds_of(const Matrix& matrix, size_t rows) const {
  constexpr size_t kFmaCyclesPerGate = 16;
  const size_t per_vector =
      std::max(rows, kRowsAtCacheSpeed) * matrix.panels.depth() + rows * kFmaCyclesPerGate;
  return microseconds({.fma_cycles = product_of(directions_, gates_, slot_step() / lanes_, per_vector)}, 1,
                      1);
}

Layer::Grid Layer::grid_for(const Matrix& matrix, size_t rows, size_t fewest_rows) const {
  const double time = microseconds_of(matrix, rows);
  const size_t sharing = divide_up<size_t>(threads_, directions_);
  const size_t fewest = divide_up(rows, kMostRows);
  const size_t bands = std::clamp(rows / fewest_rows, fewest, round_up(fewest, sharing));
  const auto short_tasks = static_cast<size_t>(std::ceil(time / kLongestRecurrentTask));
  const size_t worth = threads_worth(time, threads_);
  const size_t wanted = short_tasks > worth ? round_up(short_tasks, worth) : worth;
  return {bands, std::min(divide_up(wanted, directions_ * bands), matrix.panels.count())};
}

Layer::Part Layer::part_of(const Grid& grid, size_t rows, size_t task) const {
  return {task / grid.parts / grid.bands,
          {rows, grid.bands, task / grid.parts % grid.bands},
          {hidden_.panels.count(), grid.parts, task % grid.parts}};
}

void Layer::place_in_scratch() {
  const auto take = [&](size_t bytes) {
    return std::exchange(scratch_bytes_, scratch_bytes_ + round_up(bytes, kAlignment));
  };
  for (Matrix* matrix : {&input_, &hidden_}) {
    if (matrix->prepacked == nullptr) matrix->scratch_offset = take(matrix->panels.bytes());
  }
  lengths_offset_ = take(batch_ * sizeof(size_t));
  biases_offset_ = take(directions_ * row_floats_ * sizeof(float));
  sums_offset_ = take(directions_ * chunk_steps_ * batch_ * row_floats_ * sizeof(float));
  carried_offset_ = take(state_floats() * sizeof(float));
  for (size_t& offset : hidden_offsets_) offset = take(state_floats() * sizeof(float));
}

void Layer::make_phases() {
  projection_ = Phase{.tasks = directions_ * projection_grid_.bands * projection_grid_.parts,
                      .microseconds = microseconds_of(input_, chunk_steps_ * batch_),
                      .run = [this](const KernelCall& call, const Task& task) { project(call, task); }};

  const size_t tasks = directions_ * step_grid_.bands * step_grid_.parts;
  const double step_time = microseconds_of(hidden_, batch_);
  const size_t stages = has_two_gemms() ? 2 : 1;
  const size_t phases = step_grid_.parts > 1 ? stages : 1;
  if (step_grid_.parts == 1) {
    const auto fitting = static_cast<size_t>(kLongestRecurrentTask * product_of(tasks) / step_time);
    steps_per_phase_ = std::clamp<size_t>(fitting, 1, chunk_steps_);
  }
  for (size_t phase = 0; phase < phases; ++phase) {
    recurrence_.phases.push_back(
        {.tasks = tasks,
         .microseconds = step_time * product_of(steps_per_phase_) / product_of(phases),
         .thread_scratch_bytes = 2 * divide_up(batch_, step_grid_.bands) * units_ * sizeof(float),
         .run = [this, own = Share(stages, phases, phase)](const KernelCall& call, const Task& task) {
           recur(call, task, own);
         }});
  }
  projection_.scratch_bytes = recurrence_.scratch_bytes = scratch_bytes_;
}

// The number of phases would grow with the sequence, so one opaque task starts them.
BoundKernel Layer::phases(std::unique_ptr<Layer> layer) {
  BoundKernel bound;
  bound.scratch_bytes = target::total_scratch_bytes(layer->recurrence_, layer->threads_);
  for (const auto& [matrix, input] :
       {std::pair(&layer->input_, Recurrent::Weights), std::pair(&layer->hidden_, Recurrent::Recurrence)}) {
    if (matrix->prepacked == nullptr)
      bound.phases.push_back(matrix->panels.packing(input, matrix->scratch_offset, layer->threads_));
  }
  bound.phases.push_back(
      target::opaque_phase([layer = std::move(layer)](const KernelCall& call) { layer->run(call); }));
  return bound;
}

void Layer::run(const KernelCall& call) {
  read_lengths(call);
  load_parameters(call);
  for (size_t first = 0; first < longest_; first += chunk_steps_) {
    chunk_ = {first, std::min(first + chunk_steps_, longest_)};
    target::run_phases(projection_, call, threads_);
    for (size_t step = first; step < chunk_.end; step += steps_per_phase_) {
      current_ = {step, std::min(step + steps_per_phase_, chunk_.end)};
      target::run_phases(recurrence_, call, threads_);
    }
  }
  store_results(call);
}

void Layer::read_lengths(const KernelCall& call) {
  const std::span all(lengths(call), batch_);
  std::ranges::fill(all, steps_);
  for (size_t i = 0; has_[Recurrent::Lengths] && i < batch_; ++i) {
    const int64_t stated = has_wide_lengths_ ? call.input<int64_t>(Recurrent::Lengths)[i]
                                             : call.input<int32_t>(Recurrent::Lengths)[i];
    all[i] = ops::checked_length(stated, static_cast<int64_t>(steps_));
  }
  longest_ = std::ranges::max(all);
}

void Layer::load_parameters(const KernelCall& call) const {
  for (const auto& [input, state] : {std::pair(Recurrent::FirstHidden, hidden_before(call, 0)),
                                     std::pair(Recurrent::FirstCell, floats_at(call, carried_offset_))}) {
    has_[input] ? std::copy_n(call.input<float>(input), state_floats(), state)
                : std::fill_n(state, state_floats(), 0.0F);
  }

  // A gate's two biases share a slot, unless the reset gate comes between them.
  float* biases = floats_at(call, biases_offset_);
  std::fill_n(biases, directions_ * row_floats_, 0.0F);
  for (size_t row = 0; has_[Recurrent::Bias] && row < directions_ * 2 * gates_; ++row) {
    const bool is_apart = op_.linear_before_reset && row % (2 * gates_) == Cell::kCandidate;
    const Target slot{biases + row / (2 * gates_) * row_floats_ +
                      (is_apart ? Cell::kInputCandidate : row % gates_) * slot_step()};
    const float* given = call.input<float>(Recurrent::Bias) + row * units_;
    apply({Function::Kind::Add}, {slot.data, 0, 1}, {given, 0, 1}, slot.data, 1, units_);
  }
}

void Layer::store_results(const KernelCall& call) const {
  std::fill_n(call.output<float>() + longest_ * state_floats(), (steps_ - longest_) * state_floats(), 0.0F);
  const std::array<const float*, 2> states{hidden_before(call, longest_), floats_at(call, carried_offset_)};
  for (size_t i = 1; i < call.outputs.size(); ++i)
    std::copy_n(states[i - 1], state_floats(), call.output<float>(i));
}

/// Adds the products with some gates' weights to as many neighbouring slots.
void Layer::accumulate(const KernelCall& call, const Matrix& matrix, const gemm::MatrixA& a, const Part& part,
                       Share gates, float* sums) const {
  for (size_t panel = part.panels.begin; panel < part.panels.end; ++panel) {
    const gemm::PanelB b = matrix.panels.at(matrix.packed(call), part.direction, panel, gates.begin);
    float* own = sums + matrix.panels.columns_of({panel, panel}).begin;
    if (a.rows.size() == 1) {
      multiply_row({a.data, matrix.panels.depth(), b, gates.size(), own, slot_step()});
    } else {
      gemm::multiply({.a = a,
                      .b = b,
                      .result = {{own, own}, row_floats_, lanes_, {lanes_, lanes_}},
                      .series = {.count = gates.size(), .result_step = slot_step()}});
    }
  }
}

void Layer::project(const KernelCall& call, const Task& task) const {
  const Part part = part_of(projection_grid_, chunk_.size() * batch_, task.index);
  if (part.rows.size() == 0) return;
  const Share units = input_.panels.columns_of(part.panels);
  const Target sums = sums_of(call, part.direction).at(part.rows.begin);
  const float* biases = floats_at(call, biases_offset_) + part.direction * row_floats_;
  const bool is_whole = projection_grid_.parts == 1;
  const size_t width = is_whole ? row_floats_ : round_up(units.size(), lanes_);
  for (size_t row = 0; row < part.rows.size(); ++row) {
    for (size_t first = units.begin; first < row_floats_; first += is_whole ? width : slot_step())
      std::copy_n(biases + first, width, sums.at(row, first).data);
  }

  const size_t first_row = time_of(part.direction, chunk_) * batch_ + part.rows.begin;
  const gemm::MatrixA a =
      input_rows_.at(call.input<float>(Recurrent::X) + first_row * input_.panels.depth(), part.rows.size());
  const size_t in_order = op_.linear_before_reset ? Cell::kCandidate : gates_;
  accumulate(call, input_, a, part, {0, in_order}, sums.data);
  if (in_order < gates_)
    accumulate(call, input_, a, part, {in_order, gates_}, sums.data + Cell::kInputCandidate * slot_step());
}

void Layer::recur(const KernelCall& call, const Task& task, Share stages) const {
  const Part part = part_of(step_grid_, batch_, task.index);
  for (size_t step = current_.begin; step < current_.end; ++step) {
    for (size_t stage = stages.begin; stage < stages.end; ++stage)
      advance(call, part, step, stage, task.scratch_as<float>());
  }
}

// In either direction, a sequence rests while the time is past its length.
void Layer::advance(const KernelCall& call, const Part& part, size_t step, size_t stage,
                    float* temporaries) const {
  const size_t time = time_of(part.direction, {step, step + 1});
  const auto is_running = [&, all = lengths(call)](size_t row) { return time < all[row]; };
  const auto state = [&](float* all) { return Target{all + part.direction * batch_ * units_, units_}; };
  const Target previous = state(hidden_before(call, step));
  const Target next = state(hidden_before(call, step + 1));
  const Target carried = state(floats_at(call, carried_offset_));
  const Target sums = sums_of(call, part.direction).at((time - time_of(part.direction, chunk_)) * batch_);
  const bool is_reset = has_two_gemms() && stage == 0;

  Share rows = part.rows;
  while (rows.size() > 0 && !is_running(rows.begin)) ++rows.begin;
  while (rows.size() > 0 && !is_running(rows.end - 1)) --rows.end;
  if (rows.size() > 0) {
    const Share gates(stage == 0 ? 0 : Cell::kCandidate, is_reset ? Cell::kCandidate : gates_);
    const gemm::MatrixA a =
        hidden_rows_.at((stage == 0 ? previous : carried).at(rows.begin).data, rows.size());
    accumulate(call, hidden_, a, part, gates, sums.at(rows.begin, gates.begin * slot_step()).data);
  }

  const Share units = hidden_.panels.columns_of(part.panels);
  const float* peepholes =
      has_[Recurrent::Peepholes]
          ? call.input<float>(Recurrent::Peepholes) + part.direction * (gates_ - 1) * units_ + units.begin
          : nullptr;
  for (size_t first = rows.begin, end = 0; first < rows.end; first = end + 1) {
    for (end = first; end < rows.end && is_running(end);) ++end;
    if (end == first) continue;
    const Block block{.extent = {end - first, units.size()},
                      .sums = sums.at(first, units.begin),
                      .slot_step = slot_step(),
                      .previous = previous.at(first, units.begin),
                      .next = next.at(first, units.begin),
                      .carried = carried.at(first, units.begin),
                      .peepholes = {peepholes, 0},
                      .peephole_step = units_,
                      .temporaries = temporaries};
    is_reset ? cells_[part.direction].reset(block) : cells_[part.direction].update(block);
  }
  if (is_reset) return;

  const Target results = state(call.output<float>() + time * state_floats());
  for (size_t row = part.rows.begin; row < part.rows.end; ++row) {
    if (is_running(row)) {
      std::copy_n(next.at(row, units.begin).data, units.size(), results.at(row, units.begin).data);
    } else {
      std::copy_n(previous.at(row, units.begin).data, units.size(), next.at(row, units.begin).data);
      std::fill_n(results.at(row, units.begin).data, units.size(), 0.0F);
    }
  }
}

}  // namespace graphopt::cpu::recurrent
