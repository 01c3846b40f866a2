#pragma once

#include <graphopt/tensor.h>

#include <cstdint>
#include <string>
#include <vector>

#include "ir/dim.h"

namespace graphopt::gpu {

/// A size, a stride or an offset. A fixed one is a literal in a kernel's text. A free one follows from the
/// model's free sizes, and is an argument, so that one text serves a whole class of them. For that, a
/// kernel's form may rest on ceiling() and on known divisors, but not on value().
class Extent {
 public:
  Extent(int64_t fixed = 0) : value_(fixed), typical_(fixed), divisor_(fixed) {}

  /// In its class, it is always a multiple of `divisor`. The class ends at the next power of four.
  static Extent free(int64_t value, int64_t divisor = 1);

  /// An axis that has this size now, and `generic` in general. A size of 0 or 1 is a class of its own.
  static Extent of_axis(int64_t size, const ir::Dim& generic);

  int64_t value() const { return value_; }
  bool is_free() const { return identity_ != 0; }

  /// Whether it is fixed, at this number.
  bool is(int64_t fixed) const { return !is_free() && value_ == fixed; }

  /// Of a size: the largest in its class.
  int64_t ceiling() const;

  /// The largest number that is known to divide it; 0 for a fixed 0.
  int64_t divisor() const { return divisor_ < 0 ? -divisor_ : divisor_; }
  bool is_multiple_of(int64_t number) const { return divisor_ % number == 0; }

  friend Extent operator+(const Extent& a, const Extent& b);
  friend Extent operator*(const Extent& a, const Extent& b);
  friend Extent operator/(const Extent& a, const Extent& b);
  friend Extent operator%(const Extent& a, const Extent& b);
  friend Extent min(const Extent& a, const Extent& b);
  friend Extent operator*(int64_t a, const Extent& b) { return Extent(a) * b; }
  friend Extent operator-(const Extent& a) { return a * -1; }
  friend Extent operator-(const Extent& a, const Extent& b) { return a + -b; }
  Extent& operator+=(const Extent& other) { return *this = *this + other; }
  Extent& operator*=(const Extent& other) { return *this = *this * other; }

  /// Compares values. Where two are equal by chance, that size gets a simpler kernel of its own.
  friend bool operator==(const Extent& a, const Extent& b) { return a.value_ == b.value_; }

  /// A free extent of this value, whose argument stands wherever this one's does, in some `role`.
  Extent companion(int64_t value, char role) const { return derived(*this, role, 0, value, value, 1); }

  /// Stands for a free extent in a kernel's text, as a u32, until bind_arguments().
  std::string placeholder() const;

 private:
  static Extent derived(const Extent& a, char operation, const Extent& b, int64_t value, int64_t typical,
                        int64_t divisor);

  int64_t value_;
  int64_t typical_;  // Its value where the model's free sizes are the largest of their classes.
  int64_t divisor_;
  uint64_t identity_ = 0;  // Equal for equal formulas, which share an argument. 0 if it is fixed.
};

using Extents = std::vector<Extent>;

/// As a signed number in a kernel's text.
std::string to_string(const Extent& extent);

/// How many parts of this size cover it.
inline Extent parts_of(const Extent& whole, int64_t part) { return (whole + (part - 1)) / part; }

inline Extents fixed_extents(const Shape& values) { return {values.begin(), values.end()}; }
Shape values_of(const Extents& extents);
Extent count_of(const Extents& shape);

Extents row_major_strides(const Extents& shape);

/// Those of a dense tensor of this shape, whose axes lie in the order that `strides` gives them.
Extents dense_strides_like(const Extents& shape, const Shape& strides);

/// Replaces the placeholders by n0, n1 and so on, and returns the values of those.
std::vector<uint32_t> bind_arguments(std::string& body);

}  // namespace graphopt::gpu
