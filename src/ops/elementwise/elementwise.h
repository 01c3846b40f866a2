#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "ops/data_movement/index_map.h"
#include "ops/definition.h"
#include "tensor/elements.h"

// Bases that leave an elementwise op nothing to state but its name and its formula, apply().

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

/// Calls `body` with a zero of the wide type in which an op on `kTypes` computes.
template <ir::TypeClass kTypes, class Body>
void with_wide_type_of(ElementType type, const Body& body) {
  if constexpr (kTypes == ir::TypeClass::Floating) {
    body(double{});
  } else if constexpr (kTypes == ir::TypeClass::Integer) {
    body(uint64_t{});
  } else {
    with_wide_type(type, body);
  }
}

constexpr Traits elementwise_with(Traits traits) {
  traits.elementwise = true;
  return traits;
}

/// `Self` may redefine kInput and kTraits. If kInput allows integers, apply() must be a template.
template <class Self>
class Unary : public Definition<Self> {
 public:
  static constexpr ir::Operand kInput = kReals;
  static constexpr Traits kTraits{};

  static Signature describe() {
    return {.inputs = {Self::kInput}, .traits = elementwise_with(Self::kTraits)};
  }

  void infer(Inference& inference) const override { infer_broadcast(inference); }

  void compute(Inputs inputs, Outputs outputs) const override {
    with_wide_type_of<Self::kInput.types>(inputs[0].type(), [&]<class Wide>(Wide) {
      std::vector<Wide> values = read_elements<Wide>(inputs[0]);
      for (Wide& value : values) value = this->self().apply(value);
      write_elements(outputs[0], values);
    });
  }
};

template <class Self>
class Binary : public Definition<Self> {
 public:
  static constexpr ir::Operand kInput = kNumbers;
  static constexpr Traits kTraits{};

  static Signature describe() {
    return {.inputs = {Self::kInput, Self::kInput}, .traits = elementwise_with(Self::kTraits)};
  }

  void infer(Inference& inference) const override { infer_broadcast(inference); }

  void compute(Inputs inputs, Outputs outputs) const override {
    with_wide_type_of<Self::kInput.types>(inputs[0].type(), [&]<class Wide>(Wide) {
      std::vector<Wide> a = read_elements<Wide>(expanded(inputs[0], outputs[0].shape()));
      const std::vector<Wide> b = read_elements<Wide>(expanded(inputs[1], outputs[0].shape()));
      for (size_t i = 0; i < a.size(); ++i) a[i] = static_cast<Wide>(this->self().apply(a[i], b[i]));
      write_elements(outputs[0], a);
    });
  }
};

}  // namespace graphopt::ops
