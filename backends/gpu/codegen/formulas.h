#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "ir/op.h"

namespace graphopt::gpu::codegen {

/// What an elementwise op computes, as an expression in which $0 to $9 stand for its inputs.
struct Formula {
  std::string value;

  /// The condition on which the reference kernel fails; empty if it never does.
  std::string fault;
};

/// What the fault of a formula means.
inline constexpr std::string_view kFormulaFault = "an integer is divided by zero";

/// For inputs of these arithmetic types, Undefined where one is absent. Nothing if there is no exact one.
std::optional<Formula> formula_of(const ir::Op& op, std::span<const ElementType> inputs);

/// That of a binary op without attributes whose inputs have one type, as in ("Max", Int32).
std::string plain_formula(std::string_view op, ElementType type);

/// The arguments are names or literals, so they need no parentheses.
std::string substitute(std::string_view formula, std::span<const std::string> arguments);

}  // namespace graphopt::gpu::codegen
