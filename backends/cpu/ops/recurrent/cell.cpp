#include "cpu/ops/recurrent/cell.h"

#include <algorithm>

#include "ops/registry.h"

namespace graphopt::cpu::recurrent {
namespace {

// ONNX's order of the gates, and of the activations.
enum GruGate : uint8_t { UpdateGate, ResetGate };
enum LstmGate : uint8_t { InputGate, OutputGate, ForgetGate, CellGate };
enum Use : uint8_t { OfGates, OfCandidate, OfCell };

float* second_temporary(const Block& block) {
  return block.temporaries + block.extent.rows * block.extent.columns;
}

}  // namespace

std::optional<Activation> Activation::of(const ir::Node& node, const ops::Recurrent::Activation& stated,
                                         std::optional<float> clip) {
  using Kind = Function::Kind;
  const auto alpha = static_cast<float>(stated.alpha.value_or(0));
  const auto beta = static_cast<float>(stated.beta.value_or(0));
  Activation activation;
  const auto append = [&](const Function& function) { activation.steps_.push_back({function}); };
  if (clip) append({Kind::Clip, -*clip, *clip});
  // These two have no op of their own.
  if (stated.name == "Affine") {
    append({Kind::Scale, alpha});
    append({Kind::Add});
    activation.operand_ = beta;
  } else if (stated.name == "ScaledTanh") {
    append({Kind::Scale, beta});
    append({Kind::Tanh});
    append({Kind::Scale, alpha});
  } else {
    ir::Attributes attributes;
    if (stated.alpha) attributes.emplace_back("alpha", alpha);
    if (stated.beta) attributes.emplace_back("beta", beta);
    auto step = step_of(node, {ops::named(stated.name, attributes), 0, 1, 0});
    if (!step) return std::nullopt;
    activation.steps_.push_back(*std::move(step));
  }
  return activation;
}

Source Activation::operator()(Source x, float* result, Extent extent) const {
  for (const PointwiseStep& step : steps_) {
    apply(step.function, {x.data, x.row_step, 1}, {&operand_, 0, 0}, result, extent.rows, extent.columns);
    x = {result, extent.columns};
  }
  return x;
}

std::optional<Cell> Cell::of(const ir::Node& node, size_t direction) {
  const auto& op = dynamic_cast<const ops::Recurrent&>(node.op());
  const std::vector<ops::Recurrent::Activation> stated = op.resolved_activations();
  const size_t count = stated.size() / op.directions();
  Cell cell(op);
  for (size_t use = 0; use < count; ++use) {
    auto activation =
        Activation::of(node, stated[direction * count + use], use == OfCell ? std::nullopt : op.clip);
    if (!activation) return std::nullopt;
    cell.activations_.push_back(*std::move(activation));
  }
  return cell;
}

void Cell::reset(const Block& block) const {
  gate(activations_[OfGates](block.slot(ResetGate), block.temporaries, block.extent), block.previous,
       block.carried, block.extent);
}

void Cell::update(const Block& block) const {
  if (kind_ == ops::Recurrent::Cell::Lstm) return update_lstm(block);
  if (kind_ == ops::Recurrent::Cell::Gru) return update_gru(block);
  const Source hidden = activations_[0](block.sums, block.temporaries, block.extent);
  for (size_t row = 0; row < block.extent.rows; ++row)
    std::copy_n(hidden.at(row).data, block.extent.columns, block.next.at(row).data);
}

void Cell::update_gru(const Block& block) const {
  const Activation& of_gates = activations_[OfGates];
  const Extent extent = block.extent;
  const Target candidate = block.slot(kCandidate);
  if (linear_before_reset_) {
    gate_and_add(of_gates(block.slot(ResetGate), block.temporaries, extent), candidate,
                 block.slot(kInputCandidate), candidate, extent);
  }
  mix(of_gates(block.slot(UpdateGate), block.temporaries, extent), block.previous,
      activations_[OfCandidate](candidate, second_temporary(block), extent), block.next, extent);
}

void Cell::update_lstm(const Block& block) const {
  const Extent extent = block.extent;
  const Target cell = block.carried;
  const auto open = [&](LstmGate which, float* result) {
    if (block.peepholes.data != nullptr) {
      gate_and_add(block.peepholes.at(0, which * block.peephole_step), cell, block.slot(which),
                   block.slot(which), extent);
    }
    return activations_[OfGates](block.slot(which), result, extent);
  };
  float* const first = block.temporaries;
  float* const second = second_temporary(block);
  const Source admitted = open(InputGate, first);
  if (!input_forget_) gate(open(ForgetGate, second), cell, cell, extent);
  const Source candidate = activations_[OfCandidate](block.slot(CellGate), second, extent);
  input_forget_ ? mix(admitted, candidate, cell, cell, extent)
                : gate_and_add(admitted, candidate, cell, cell, extent);
  gate(open(OutputGate, first), activations_[OfCell](cell, second, extent), block.next, extent);
}

}  // namespace graphopt::cpu::recurrent
