#include "gpu/codegen/index.h"

#include <cstdlib>

#include "base/format.h"

namespace graphopt::gpu::codegen {
namespace {

std::string number(int64_t value) {
  return text("{}{}u", value < 0 ? "-" : "", static_cast<uint32_t>(std::abs(value)));
}

}  // namespace

Index Index::scaled(char operation, int64_t operand) const {
  const bool needs_parentheses = is_sum_ || addend_ != 0;
  return Index(
      text("{} {} {}", needs_parentheses ? text("({})", *this) : terms_, operation, number(operand)));
}

Index operator+(const Index& a, const Index& b) {
  Index sum = a.is_constant() ? b : a;
  if (!a.is_constant() && !b.is_constant()) {
    sum.terms_ += " + " + b.terms_;
    sum.is_sum_ = true;
  }
  sum.addend_ = a.addend_ + b.addend_;
  return sum;
}

Index operator*(const Index& a, int64_t factor) {
  if (a.is_constant() || factor == 0) return a.addend_ * factor;
  return factor == 1 ? a : a.scaled('*', factor);
}

Index operator/(const Index& a, int64_t divisor) {
  if (a.is_constant()) return a.addend_ / divisor;
  return divisor == 1 ? a : a.scaled('/', divisor);
}

Index operator%(const Index& a, int64_t divisor) {
  return a.is_constant() || divisor == 1 ? a.addend_ % divisor : a.scaled('%', divisor);
}

std::string to_string(const Index& index) {
  if (index.is_constant()) return number(index.addend_);
  if (index.addend_ == 0) return index.terms_;
  return text("{} {} {}", index.terms_, index.addend_ < 0 ? '-' : '+', number(std::abs(index.addend_)));
}

std::string below(const Index& index, int64_t limit) {
  return limit == 0 ? "false" : text("{} < {}", index, number(limit));
}

std::string all_of(std::vector<std::string> conditions) {
  std::erase(conditions, "");
  return join(conditions, " && ");
}

}  // namespace graphopt::gpu::codegen
