#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace graphopt::gpu::codegen {

/// The most elements in a tensor. Below it, a coordinate that has gone negative fails every `below()`.
inline constexpr int64_t kMaxIndex = INT32_MAX;

/// An expression in unsigned 32-bit integers, which wrap around. Arithmetic that changes nothing is left out.
class Index {
 public:
  Index(int64_t constant = 0) : addend_(constant) {}
  explicit Index(std::string name) : terms_(std::move(name)) {}

  friend Index operator+(const Index& a, const Index& b);
  friend Index operator-(const Index& a, int64_t b) { return a + -b; }
  friend Index operator*(const Index& a, int64_t factor);
  friend Index operator/(const Index& a, int64_t divisor);
  friend Index operator%(const Index& a, int64_t divisor);
  friend std::string to_string(const Index& index);

  bool is_constant() const { return terms_.empty(); }

 private:
  Index scaled(char operation, int64_t operand) const;

  std::string terms_;
  bool is_sum_ = false;
  int64_t addend_ = 0;
};

/// The condition that 0 <= index < limit.
std::string below(const Index& index, int64_t limit);

/// The condition that all of these hold. An empty one always does.
std::string all_of(std::vector<std::string> conditions);

}  // namespace graphopt::gpu::codegen
