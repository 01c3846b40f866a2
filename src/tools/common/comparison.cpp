#include "tools/common/comparison.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/fail.h"
#include "ir/type.h"
#include "passes/quantize/quantize.h"
#include "tensor/elements.h"

namespace graphopt::tools {

namespace {

constexpr double kLeastMagnitude = 1e-3;

double error_of(std::span<const double> got, std::span<const double> wanted, double least_magnitude) {
  double distance = 0;
  double norm = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (got[i] != wanted[i] && !(std::isnan(got[i]) && std::isnan(wanted[i])))
      distance += std::pow(got[i] - wanted[i], 2);
    if (std::isfinite(wanted[i])) norm += wanted[i] * wanted[i];
  }
  if (std::isnan(distance)) return INFINITY;
  const double least_norm = least_magnitude * least_magnitude * static_cast<double>(wanted.size());
  return distance == 0 ? 0 : std::sqrt(distance / std::max(norm, least_norm));
}

/// Of the finite numbers other than zero.
double median_magnitude(std::vector<double> numbers) {
  std::erase_if(numbers, [](double number) { return number == 0 || !std::isfinite(number); });
  if (numbers.empty()) return 0;
  const auto middle = numbers.begin() + (std::ssize(numbers) - 1) / 2;
  std::ranges::nth_element(numbers, middle, {}, [](double number) { return std::abs(number); });
  return std::abs(*middle);
}

bool computes_in(const ir::Graph& graph, ElementType type) {
  return std::ranges::any_of(graph.nodes(),
                             [&](const ir::Node& node) { return node.output()->type().element() == type; });
}

}  // namespace

double relative_error(const Tensor& actual, const Tensor& expected) {
  const auto got = read_elements<double>(as_real(actual));
  const auto wanted = read_elements<double>(as_real(expected));
  return got.size() == wanted.size() ? error_of(got, wanted, kLeastMagnitude) : INFINITY;
}

double local_error(const Tensor& actual, const Tensor& expected) {
  constexpr size_t kNeighbours = 16;
  const auto got = read_elements<double>(as_real(actual));
  const auto wanted = read_elements<double>(as_real(expected));
  if (got.size() != wanted.size()) return INFINITY;
  const double typical = std::max(median_magnitude(wanted), kLeastMagnitude);
  const size_t count = std::min(kNeighbours, wanted.size());
  double largest = 0;
  for (size_t next = 0; next < wanted.size(); next += count) {
    const size_t first = std::min(next, wanted.size() - count);
    largest = std::max(largest, error_of({&got[first], count}, {&wanted[first], count}, typical));
  }
  return largest;
}

TensorCheck compare(const Tensor& actual, const Tensor& expected, double tolerance) {
  const ir::Type type = ir::Type::of(expected);
  if (ir::Type::of(actual) != type) return {{}, INFINITY, text("is {}, not {}", ir::Type::of(actual), type)};
  if (!is_floating(as_real(expected).type()))
    return identical(actual, expected) ? TensorCheck() : TensorCheck{{}, INFINITY, "has other elements"};
  const double error = relative_error(actual, expected);
  if (error > tolerance) return {{}, error, text("has a relative error of {:.3g}", error)};
  constexpr double kLocalAllowance = 10;
  const double local = error > 0 ? local_error(actual, expected) : 0;
  return {{}, error, local > kLocalAllowance * tolerance ? text("has a local error of {:.3g}", local) : ""};
}

bool computes_in_fewer_bits(const ir::Graph& graph, Precision precision) {
  return precision != Precision::Float32 || passes::has_quantized_ops(graph) ||
         computes_in(graph, ElementType::Float16) || computes_in(graph, ElementType::BFloat16);
}

double tolerance_for(const ir::Graph& graph, Precision precision, std::optional<double> given) {
  if (given && !(*given >= 0)) fail(ErrorCode::InvalidArgument, "the tolerance cannot be {}", *given);
  if (given) return *given;
  // A sum that falls near the middle of two steps may round either way, and the next layer carries that on.
  if (passes::has_quantized_ops(graph)) return 5e-2;
  if (precision == Precision::BFloat16 || computes_in(graph, ElementType::BFloat16)) return 5e-2;
  return computes_in_fewer_bits(graph, precision) ? 1e-2 : 1e-3;
}

}  // namespace graphopt::tools
