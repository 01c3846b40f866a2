#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gpu/codegen/extent.h"

namespace graphopt::gpu::codegen {

/// The most elements in a tensor. Below it, a coordinate that has gone negative fails every `below()`.
inline constexpr int64_t kMaxIndex = INT32_MAX;

/// An expression in unsigned 32-bit integers, which wrap around. Arithmetic that changes nothing is left out.
class Index {
 public:
  Index(int64_t constant = 0) : addend_(constant) {}
  Index(const Extent& constant) : addend_(constant) {}
  explicit Index(std::string name) : terms_(std::move(name)) {}

  friend Index operator+(const Index& a, const Index& b);
  friend Index operator-(const Index& a, const Extent& b) { return a + -b; }
  friend Index operator*(const Index& a, const Extent& factor);
  friend Index operator/(const Index& a, const Extent& divisor);
  friend Index operator%(const Index& a, const Extent& divisor);
  friend std::string to_string(const Index& index);

  /// Whether all work-items have the same.
  bool is_constant() const { return terms_.empty(); }

 private:
  Index scaled(char operation, const Extent& operand) const;

  std::string terms_;
  bool is_sum_ = false;
  Extent addend_;
};

/// The condition that 0 <= index < limit.
std::string below(const Index& index, const Extent& limit);

/// The condition that all of these hold. An empty one always does.
std::string all_of(std::vector<std::string> conditions);

}  // namespace graphopt::gpu::codegen
