#include "tools/comparison.h"

#include <algorithm>
#include <cmath>

#include "ir/type.h"
#include "passes/quantize/quantize.h"
#include "support/elements.h"
#include "support/fail.h"

namespace graphopt::tools {

double relative_error(const Tensor& actual, const Tensor& expected) {
  const auto got = read_elements<double>(as_real(actual));
  const auto wanted = read_elements<double>(as_real(expected));
  double distance = 0;
  double norm = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (got.at(i) != wanted[i] && !(std::isnan(got[i]) && std::isnan(wanted[i])))
      distance += std::pow(got[i] - wanted[i], 2);
    if (std::isfinite(wanted[i])) norm += wanted[i] * wanted[i];
  }
  if (std::isnan(distance)) return INFINITY;
  return distance == 0 ? 0 : std::sqrt(distance / std::max(norm, 1e-6 * static_cast<double>(wanted.size())));
}

TensorCheck compare(const Tensor& actual, const Tensor& expected, double tolerance) {
  const ir::Type type = ir::Type::of(expected);
  if (ir::Type::of(actual) != type) return {{}, INFINITY, text("is {}, not {}", ir::Type::of(actual), type)};
  if (!is_floating(as_real(expected).type()))
    return identical(actual, expected) ? TensorCheck() : TensorCheck{{}, INFINITY, "has other elements"};
  const double error = relative_error(actual, expected);
  return {{}, error, error > tolerance ? text("has a relative error of {:.3g}", error) : ""};
}

double tolerance_for(const ir::Graph& graph, Precision precision, std::optional<double> given) {
  if (given && !(*given >= 0)) fail(ErrorCode::InvalidArgument, "the tolerance cannot be {}", *given);
  if (given) return *given;
  const auto computes_in = [&](ElementType type) {
    return std::ranges::any_of(graph.nodes(),
                               [&](const ir::Node& node) { return node.output()->type().element() == type; });
  };
  // A sum that falls near the middle of two steps may round either way, and the next layer carries that on.
  if (passes::has_quantized_ops(graph)) return 5e-2;
  if (precision == Precision::BFloat16 || computes_in(ElementType::BFloat16)) return 5e-2;
  return precision != Precision::Float32 || computes_in(ElementType::Float16) ? 1e-2 : 1e-3;
}

}  // namespace graphopt::tools
