#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "ops/data_movement/index_map.h"
#include "ops/definition.h"
#include "ops/elementwise/formula.h"
#include "tensor/elements.h"

// Bases that leave an elementwise op nothing to state but its name and its formula.

namespace graphopt::ops {

/// The shape rule of every elementwise op: all inputs broadcast together.
void infer_broadcast(Inference& inference);

/// Integers wrap around, as they do in every ONNX runtime; signed overflow in C++ would be undefined.
template <class T, class Operation>
T wrapping(T a, T b, Operation operation) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(operation(static_cast<uint64_t>(a), static_cast<uint64_t>(b)));
  } else {
    return operation(a, b);
  }
}

/// A strict order, in which NaN comes last.
template <class T>
bool sorts_before(const T& a, const T& b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(b)) return !std::isnan(a);
  }
  return a < b;
}

constexpr Traits elementwise_with(Traits traits) {
  traits.elementwise = true;
  return traits;
}

/// An elementwise op that a formula defines, on every backend.
class FormulaOp : public ir::Op {
 public:
  virtual Term trace(Terms inputs) const = 0;

  /// For inputs of these types, Undefined where one is absent.
  Formula formula_for(std::span<const ElementType> types) const;

  void infer(Inference& inference) const override { infer_broadcast(inference); }
  void compute(Inputs inputs, Outputs outputs) const override;
};

/// Null for any other op.
inline const FormulaOp* as_formula_op(const ir::Op& op) { return dynamic_cast<const FormulaOp*>(&op); }

/// `Self` gives formula(x), and may redefine kInput and kTraits.
template <class Self>
class Unary : public Definition<Self, FormulaOp> {
 public:
  static constexpr ir::Operand kInput = kReals;
  static constexpr Traits kTraits{};

  static Signature describe() {
    return {.inputs = {Self::kInput}, .traits = elementwise_with(Self::kTraits)};
  }

  Term trace(Terms inputs) const final { return this->self().formula(inputs[0]); }
};

/// `Self` gives formula(a, b).
template <class Self>
class Binary : public Definition<Self, FormulaOp> {
 public:
  static constexpr ir::Operand kInput = kNumbers;
  static constexpr Traits kTraits{};

  static Signature describe() {
    return {.inputs = {Self::kInput, Self::kInput}, .traits = elementwise_with(Self::kTraits)};
  }

  Term trace(Terms inputs) const final { return this->self().formula(inputs[0], inputs[1]); }
};

}  // namespace graphopt::ops
