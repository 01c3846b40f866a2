#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/functional/function_ref.h>
#include "base/small_vector.h"

namespace graphopt::ir {

/// An integer that may depend on the input shapes: a polynomial over sizes, which are never negative.
/// It is kept in a normal form, so `==` means "provably equal" and `!=` only "not provably equal".
class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}

  /// Estimates take this for a size of which nothing is known.
  static constexpr int64_t kTypicalSize = 56;

  /// A named size that is `least` or more. Equal names are equal sizes.
  static Dim symbol(std::string_view name, int64_t least = 0, int64_t typical = kTypicalSize);

  /// A size that equals its own copies and nothing else.
  static Dim unknown();

  bool is_static() const { return terms_ == nullptr; }

  /// The value of a static Dim.
  int64_t value() const;

  /// Its value where each size has its typical one. It is for estimates, and proves nothing.
  int64_t typical() const;

  /// Equal for two Dims exactly when they are.
  std::string key() const;

  /// The key of a plain symbol or unknown; empty for anything else.
  std::string_view variable() const;

  /// Its value, given those of the variables, by their keys. Nothing if one of them has none.
  using Lookup = absl::FunctionRef<std::optional<int64_t>(std::string_view)>;
  std::optional<int64_t> evaluate(Lookup value_of) const;

  /// The name of a plain symbol; empty for anything else.
  std::string name() const;

  bool mentions_unknown() const;

  /// Whether it is provably `bound` or more.
  bool at_least(int64_t bound) const;

  /// Whether the two can never be equal.
  bool differs_from(const Dim& other) const;

  /// Rounds towards minus infinity. `divisor` is positive.
  Dim floor_divide(int64_t divisor) const;
  Dim ceil_divide(int64_t divisor) const { return (*this + (divisor - 1)).floor_divide(divisor); }

  /// The lesser of this, which is never negative, and `bound`.
  Dim capped(int64_t bound) const;

  /// Whether it is `whole`, capped at more than 1. The two then broadcast to `whole`, or not at all.
  bool is_capped(const Dim& whole) const;

  /// The quotient, if `divisor` provably leaves no remainder.
  std::optional<Dim> exact_divide(const Dim& divisor) const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }
  friend bool operator==(const Dim& a, const Dim& b);
  friend std::string to_string(const Dim& dim);

 private:
  struct Size;
  struct Term;
  using Terms = std::vector<Term>;

  explicit Dim(Size size);
  static Dim sum_of(Terms terms);
  Terms all_terms() const;
  const Size* as_size() const;
  int64_t saturated_at(int64_t Size::* value) const;

  int64_t constant_;
  std::shared_ptr<const Terms> terms_;  // Sorted, and null if there are none.
};

using Dims = SmallVector<Dim, 4>;

std::string to_string(const Dims& dims);
Dims to_dims(const std::vector<int64_t>& values);

/// The values, if all are static.
std::optional<std::vector<int64_t>> static_values(const Dims& dims);

Dim product(Dims::const_iterator first, Dims::const_iterator last);
inline Dim product(const Dims& dims) { return product(dims.begin(), dims.end()); }

}  // namespace graphopt::ir
