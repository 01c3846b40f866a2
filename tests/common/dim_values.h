#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "ir/dim.h"

// Evaluates a Dim from its printed formula with plain integers, so that none of the algebra is trusted.

namespace graphopt::test {

/// By symbol; each symbol is one letter.
using Sizes = std::map<std::string, int64_t>;

/// Consumes a sum of products and quotients, up to its closing bracket or the end.
inline int64_t take_sum(std::string_view& formula, const Sizes& sizes) {
  int64_t sum = 0;
  int64_t term = 0;
  char operation = '+';
  while (!formula.empty()) {
    const size_t digits = std::min(formula.find_first_not_of("0123456789"), formula.size());
    const std::string token(formula.substr(0, std::max<size_t>(digits, 1)));
    formula.remove_prefix(token.size());
    if (token == ")") break;
    if (token == "+" || token == "-" || token == "*" || token == "/") {
      operation = token[0];
      continue;
    }
    const int64_t operand = token == "(" ? take_sum(formula, sizes)
                            : digits > 0 ? std::stoll(token)
                                         : sizes.at(token);
    if (operation == '*' || operation == '/') {
      term = operation == '*' ? term * operand : term / operand;
    } else {
      sum += std::exchange(term, operation == '+' ? operand : -operand);
    }
  }
  return sum + term;
}

inline int64_t value_of(const ir::Dim& dim, const Sizes& sizes) {
  const std::string printed = to_string(dim);
  std::string_view formula = printed;
  return take_sum(formula, sizes);
}

}  // namespace graphopt::test
