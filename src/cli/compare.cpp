#include "compare.h"

#include <fmt/format.h>

#include <cmath>
#include <cstdint>

#include "elements.h"
#include "text.h"

namespace graphopt::cli {
namespace {

bool is_close(double actual, double expected, Tolerance tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected) || std::isinf(actual)) return actual == expected;
  return std::abs(actual - expected) <= tolerance.absolute + (tolerance.relative * std::abs(expected));
}

template <class T>
bool equal_at(const Tensor& actual, const Tensor& expected, size_t index) {
  return actual.data<T>()[index] == expected.data<T>()[index];
}

bool exactly_equal_at(const Tensor& actual, const Tensor& expected, size_t index) {
  switch (expected.type()) {
    case ElementType::String:
      return equal_at<std::string>(actual, expected, index);
    case ElementType::Int64:  // A double cannot tell large neighbours apart.
      return equal_at<int64_t>(actual, expected, index);
    case ElementType::UInt64:
      return equal_at<uint64_t>(actual, expected, index);
    default:
      return number_at(actual, index) == number_at(expected, index);
  }
}

Shape coordinates_of(size_t index, const Shape& shape) {
  Shape coordinates(shape.size());
  auto rest = static_cast<int64_t>(index);
  for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) coordinates[axis] = rest % shape[axis];
  return coordinates;
}

}  // namespace

std::optional<std::string> find_difference(const Tensor& actual, const Tensor& expected,
                                           Tolerance tolerance) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return fmt::format("got {}, expected {}", describe(actual), describe(expected));
  }

  const bool floating = is_floating(expected.type());
  const size_t parts = is_complex(expected.type()) ? 2 : 1;
  const size_t count = expected.size() * parts;
  size_t differences = 0;
  size_t first = 0;
  for (size_t i = 0; i < count; ++i) {
    const bool matches = floating ? is_close(number_at(actual, i), number_at(expected, i), tolerance)
                                  : exactly_equal_at(actual, expected, i);
    if (!matches && differences++ == 0) first = i;
  }
  if (differences == 0) return std::nullopt;

  const std::string bounds =
      floating ? fmt::format(" beyond rtol {} and atol {}", tolerance.relative, tolerance.absolute) : "";
  return fmt::format("{} of {} values differ{}; at {} got {}, expected {}", differences, count, bounds,
                     to_string(coordinates_of(first / parts, expected.shape())), text_at(actual, first),
                     text_at(expected, first));
}

std::optional<std::string> find_difference(const AnyValue& actual, const AnyValue& expected,
                                           Tolerance tolerance) {
  const auto kind = [](const AnyValue& value) -> std::string {
    if (value.is_sequence()) return "a sequence of " + counted(value.sequence().size(), "tensor");
    return value.is_tensor() ? "a tensor" : value.is_map() ? "a map" : "nothing";
  };
  if (kind(actual) != kind(expected)) return fmt::format("got {}, expected {}", kind(actual), kind(expected));
  if (actual.is_tensor()) return find_difference(actual.tensor(), expected.tensor(), tolerance);
  if (actual.is_map()) {
    if (const auto difference = find_difference(actual.map().keys, expected.map().keys, tolerance))
      return "keys: " + *difference;
    return find_difference(actual.map().values, expected.map().values, tolerance);
  }
  for (size_t i = 0; actual.is_sequence() && i < actual.sequence().size(); ++i) {
    if (const auto difference = find_difference(actual.sequence()[i], expected.sequence()[i], tolerance))
      return fmt::format("tensor {}: {}", i, *difference);
  }
  return std::nullopt;
}

}  // namespace graphopt::cli
