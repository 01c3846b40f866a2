#include "gpu/codegen/extent.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <numeric>

#include "base/format.h"
#include "base/hash.h"

namespace graphopt::gpu {
namespace {

/// No index goes further, and the product of two such numbers does not overflow.
constexpr int64_t kLargestTypical = int64_t{1} << 31;

/// No vector, tile or work-group is larger.
constexpr int64_t kLargestUsefulDivisor = 256;

/// A placeholder is an identity, a colon and a value, between two of these.
constexpr char kPlaceholderMark = '@';

int64_t end_of_class(int64_t size) {
  int64_t end = 4;
  while (end < size) end *= 4;
  return end;
}

int64_t within_reach(int64_t typical) { return std::clamp(typical, -kLargestTypical, kLargestTypical); }

}  // namespace

Extent Extent::free(int64_t value, int64_t divisor) {
  static std::atomic<uint64_t> last_identity = 0;
  Extent extent(value);
  extent.typical_ = within_reach(end_of_class(value));
  extent.divisor_ = std::gcd(divisor, value);
  extent.identity_ = ++last_identity;
  return extent;
}

Extent Extent::of_axis(int64_t size, const ir::Dim& generic) {
  if (generic.is_static() || size < 2) return size;
  int64_t divisor = 1;
  while (divisor < kLargestUsefulDivisor && generic.exact_divide(2 * divisor)) divisor *= 2;
  Extent extent = free(size, divisor);
  // All extents then change their classes together, when an input's size does.
  if (!generic.mentions_unknown() && generic.typical() >= size)
    extent.typical_ = within_reach(generic.typical());
  return extent;
}

int64_t Extent::ceiling() const { return typical_ >= value_ ? typical_ : end_of_class(value_); }

Extent Extent::derived(const Extent& a, char operation, const Extent& b, int64_t value, int64_t typical,
                       int64_t divisor) {
  if (!a.is_free() && !b.is_free()) return value;
  const std::array<uint64_t, 5> formula{a.identity_, static_cast<uint64_t>(a.is_free() ? 0 : a.value_),
                                        b.identity_, static_cast<uint64_t>(b.is_free() ? 0 : b.value_),
                                        static_cast<uint64_t>(operation)};
  Extent extent(value);
  extent.typical_ = within_reach(typical);
  extent.divisor_ = divisor;
  extent.identity_ = digest_of({reinterpret_cast<const char*>(formula.data()), sizeof formula}).low | 1;
  return extent;
}

Extent operator+(const Extent& a, const Extent& b) {
  return Extent::derived(a, '+', b, a.value_ + b.value_, a.typical_ + b.typical_,
                         std::gcd(a.divisor_, b.divisor_));
}

Extent operator*(const Extent& a, const Extent& b) {
  if (a.is(0) || b.is(1)) return a;
  if (b.is(0) || a.is(1)) return b;
  return Extent::derived(a, '*', b, a.value_ * b.value_, within_reach(a.typical_) * within_reach(b.typical_),
                         a.divisor_ * b.divisor_);
}

Extent operator/(const Extent& a, const Extent& b) {
  if (a.is(0) || b.is(1)) return a;
  const bool is_exact = !b.is_free() && a.is_multiple_of(b.value_);
  return Extent::derived(a, '/', b, a.value_ / b.value_, a.typical_ / b.ceiling(),
                         is_exact ? a.divisor_ / b.value_ : 1);
}

Extent operator%(const Extent& a, const Extent& b) {
  if (a.is(0) || b.is(1)) return 0;
  return Extent::derived(a, '%', b, a.value_ % b.value_, b.typical_, 1);
}

Extent min(const Extent& a, const Extent& b) {
  return Extent::derived(a, '<', b, std::min(a.value_, b.value_), std::min(a.ceiling(), b.ceiling()),
                         std::gcd(a.divisor_, b.divisor_));
}

std::string Extent::placeholder() const {
  return text("{0}{1:x}:{2}{0}", kPlaceholderMark, identity_, static_cast<uint32_t>(value_));
}

std::string to_string(const Extent& extent) {
  return extent.is_free() ? "(i32)" + extent.placeholder() : std::to_string(extent.value());
}

Shape values_of(const Extents& extents) {
  Shape values(extents.size());
  std::ranges::transform(extents, values.begin(), &Extent::value);
  return values;
}

Extent count_of(const Extents& shape) {
  return std::accumulate(shape.rbegin(), shape.rend(), Extent(1), std::multiplies{});
}

Extents row_major_strides(const Extents& shape) {
  Extents strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), Extent(1), std::multiplies{});
  return strides;
}

Extents dense_strides_like(const Extents& shape, const Shape& strides) {
  std::vector<size_t> fastest_first(shape.size());
  std::iota(fastest_first.begin(), fastest_first.end(), size_t{0});
  std::ranges::stable_sort(fastest_first, {}, [&](size_t axis) { return strides[axis]; });
  Extents result = fixed_extents(strides);
  Extent span = 1;
  for (const size_t axis : fastest_first) {
    if (span == strides[axis]) result[axis] = span;
    span *= shape[axis];
  }
  return result;
}

std::vector<uint32_t> bind_arguments(std::string& body) {
  std::vector<uint32_t> values;
  std::map<std::string, size_t> numbers;
  std::string bound;
  size_t done = 0;
  for (size_t start = 0; (start = body.find(kPlaceholderMark, done)) != std::string::npos;) {
    const size_t end = body.find(kPlaceholderMark, start + 1);
    const std::string name = body.substr(start + 1, end - start - 1);
    const auto [entry, is_new] = numbers.try_emplace(name, values.size());
    if (is_new) values.push_back(static_cast<uint32_t>(std::stoul(name.substr(name.find(':') + 1))));
    bound.append(body, done, start - done).append(text("n{}", entry->second));
    done = end + 1;
  }
  body.replace(0, done, bound);
  return values;
}

}  // namespace graphopt::gpu
