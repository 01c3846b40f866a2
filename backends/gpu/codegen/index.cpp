#include "gpu/codegen/index.h"

#include <bit>
#include <cstdlib>

#include "base/format.h"

namespace graphopt::gpu::codegen {
namespace {

std::string number(const Extent& extent) {
  if (extent.is_free()) return extent.placeholder();
  const int64_t value = extent.value();
  return text("{}{}u", value < 0 ? "-" : "", static_cast<uint32_t>(std::abs(value)));
}

/// What over() takes in place of a free divisor. A compiler does the same for a literal, as a GPU has no
/// instruction that divides.
std::string reciprocal_of(const Extent& divisor) {
  const auto value = static_cast<uint64_t>(divisor.value());
  const auto shift = static_cast<int64_t>(std::bit_width(value - 1));
  const auto multiplier = static_cast<int64_t>((((uint64_t{1} << shift) - value) << 32) / value + 1);
  return text("{}, {}", number(divisor.companion(multiplier, 'm')), number(divisor.companion(shift, 's')));
}

}  // namespace

Index Index::scaled(char operation, const Extent& operand) const {
  const bool needs_parentheses = is_sum_ || !addend_.is(0);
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

Index operator*(const Index& a, const Extent& factor) {
  if (a.is_constant() || factor.is(0)) return a.addend_ * factor;
  return factor.is(1) ? a : a.scaled('*', factor);
}

Index operator/(const Index& a, const Extent& divisor) {
  if (a.is_constant()) return a.addend_ / divisor;
  if (divisor.is_free()) return Index(text("over({}, {})", a, reciprocal_of(divisor)));
  return divisor.is(1) ? a : a.scaled('/', divisor);
}

Index operator%(const Index& a, const Extent& divisor) {
  if (a.is_constant() || divisor.is(1)) return a.addend_ % divisor;
  if (divisor.is_free()) return Index(text("modulo({}, {}, {})", a, number(divisor), reciprocal_of(divisor)));
  return a.scaled('%', divisor);
}

std::string to_string(const Index& index) {
  if (index.is_constant()) return number(index.addend_);
  if (index.addend_.is(0)) return index.terms_;
  const bool subtracts = !index.addend_.is_free() && index.addend_.value() < 0;
  return text("{} {} {}", index.terms_, subtracts ? '-' : '+',
              number(subtracts ? -index.addend_ : index.addend_));
}

std::string below(const Index& index, const Extent& limit) {
  return limit.is(0) ? "false" : text("{} < {}", index, number(limit));
}

std::string all_of(std::vector<std::string> conditions) {
  std::erase(conditions, "");
  return join(conditions, " && ");
}

}  // namespace graphopt::gpu::codegen
