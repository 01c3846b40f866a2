#pragma once

#include <cmath>

#include "ops/definition.h"

namespace graphopt::ops {

/// Finds each element in a list of keys, and gives its position, or the list's length if it is not there.
/// Both inputs are int64, float64 or strings. The keys rise by key_less().
struct Lookup : Definition<Lookup> {
  static constexpr std::string_view kName = "Lookup";
  static constexpr bool kIsStandard = false;

  /// NaN is a key like any other, and comes last.
  static bool key_less(double a, double b) { return a < b || (!std::isnan(a) && std::isnan(b)); }
  static bool key_less(int64_t a, int64_t b) { return a < b; }
  static bool key_less(const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  }

  /// Calls `body` with a value of the keys' C++ type.
  template <class Body>
  static decltype(auto) with_key_type(ElementType type, const Body& body) {
    if (type == ElementType::String) return body(std::string());
    return type == ElementType::Float64 ? body(0.0) : body(int64_t{0});
  }

  static Signature describe() { return {.inputs = {kData.decisive(), kData}}; }
  ElementType result_type(size_t /*output*/, ElementType /*data*/) const override {
    return ElementType::Int64;
  }
  void infer(Inference& inference) const override;
  void compute(Inputs inputs, Outputs outputs) const override;
};

}  // namespace graphopt::ops
