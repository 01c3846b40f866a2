#pragma once

#include "ops/definition.h"
#include "tensor/elements.h"

// Ops that copy their input unchanged.

namespace graphopt::ops {

/// An op whose result is its first input's elements in their order.
template <class Self>
struct Copying : Definition<Self> {
  void compute(Inputs inputs, Outputs outputs) const override { copy_elements(inputs[0], outputs[0]); }
};

struct Identity : Copying<Identity> {
  static constexpr std::string_view kName = "Identity";
  static Signature describe() {
    return {.inputs = {kData}, .traits = {.elementwise = true, .view = true, .moves_data = true}};
  }
  void infer(Inference& inference) const override { inference.set_dims(inference.dims(0)); }
};

/// Converts between the layouts that its input and its result are typed with.
struct Reorder : Copying<Reorder> {
  static constexpr std::string_view kName = "Reorder";
  static constexpr bool kIsStandard = false;
  static Signature describe() { return {.inputs = {kData}}; }
  void infer(Inference& inference) const override { inference.set_dims(inference.dims(0)); }
};

/// Copies between the host and the device.
struct Memcpy : Copying<Memcpy> {
  static constexpr std::string_view kName = "Memcpy";
  static constexpr bool kIsStandard = false;
  static Signature describe() { return {.inputs = {kData}, .traits = {.crosses_devices = true}}; }
  void infer(Inference& inference) const override { inference.set_dims(inference.dims(0)); }
};

/// Outside training mode, where it keeps every element.
struct Dropout : Definition<Dropout> {
  static constexpr std::string_view kName = "Dropout";
  static Signature describe();
  ElementType result_type(size_t output, ElementType data) const override;
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
