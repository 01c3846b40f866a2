#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "ops/elementwise/elementwise.h"

// Each of these is a primitive of formulas. Its apply() is that primitive on plain numbers, which other
// reference kernels use too.

namespace graphopt::ops {

/// States the result's elements where both inputs' are known and `combine` can follow them.
void combine_contents(Inference& inference,
                      absl::FunctionRef<std::optional<Dim>(const Dim&, const Dim&)> combine);

/// An op that is also followed symbolically, as shape arithmetic.
template <class Self, class Operation>
struct RingOperation : Binary<Self> {
  static Term formula(Term a, Term b) { return Operation{}(a, b); }

  template <class T>
  static T apply(T a, T b) {
    return wrapping(a, b, Operation{});
  }

  void infer(Inference& inference) const override {
    infer_broadcast(inference);
    combine_contents(inference, [](const Dim& a, const Dim& b) { return Operation{}(a, b); });
  }
};

struct Add : RingOperation<Add, std::plus<>> {
  static constexpr std::string_view kName = "Add";
  static constexpr Traits kTraits{
      .commutative = true, .precision_neutral = true, .exactness = ExactnessRule::Sum};
};

struct Sub : RingOperation<Sub, std::minus<>> {
  static constexpr std::string_view kName = "Sub";
  static constexpr Traits kTraits{.precision_neutral = true, .exactness = ExactnessRule::Sum};
};

struct Mul : RingOperation<Mul, std::multiplies<>> {
  static constexpr std::string_view kName = "Mul";
  static constexpr Traits kTraits{
      .commutative = true, .precision_neutral = true, .exactness = ExactnessRule::Product};
};

/// Integers are rounded towards zero.
struct Div : Binary<Div> {
  static constexpr std::string_view kName = "Div";
  static Signature describe() {
    return {.inputs = {kNumbers, kNumbers.decisive()},
            .traits = {.elementwise = true, .exactness = ExactnessRule::Product}};
  }

  static Term formula(Term a, Term b) { return a / b; }

  template <class T>
  static T apply(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      if (b == 0) refuse_zero_divisor();
      if (std::is_signed_v<T> && b == static_cast<T>(-1)) return Mul::apply(a, b);
    }
    return a / b;
  }

  void infer(Inference& inference) const override;
};

// Both keep a NaN on either side.

struct Min : Binary<Min> {
  static constexpr std::string_view kName = "Min";
  static constexpr Traits kTraits{.commutative = true, .precision_neutral = true};
  static Term formula(Term a, Term b) { return min(a, b); }
  static auto apply(auto a, auto b) { return std::isnan(b) ? b : std::min(a, b); }
};

struct Max : Binary<Max> {
  static constexpr std::string_view kName = "Max";
  static constexpr Traits kTraits{.commutative = true, .precision_neutral = true};
  static Term formula(Term a, Term b) { return max(a, b); }
  static auto apply(auto a, auto b) { return std::isnan(b) ? b : std::max(a, b); }
};

}  // namespace graphopt::ops
