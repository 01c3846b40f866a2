#pragma once

#include <map>
#include <set>
#include <string_view>
#include <type_traits>

#include "ir/op.h"

namespace graphopt::ops {

class FormulaOp;

/// Every op, by name.
class Registry {
 public:
  static const Registry& instance();

  /// The names of the ops that are in the ONNX standard.
  const std::set<std::string_view>& standard_names() const { return standard_; }

  /// The names of the elementwise ops that a formula defines.
  const std::set<std::string_view>& formula_names() const { return formulas_; }

  bool contains(std::string_view name) const { return factories_.contains(name); }

  /// It also finds the ops that a program has registered.
  ir::OpPtr make(std::string_view name, const ir::Attributes& attributes = {}) const;

  template <class... Ops>
  void add() {
    (add(Ops::kName, &Ops::make, Ops::kIsStandard, std::is_convertible_v<const Ops*, const FormulaOp*>), ...);
  }

 private:
  using Factory = ir::OpPtr (*)(const ir::Attributes&);

  Registry();
  void add(std::string_view name, Factory factory, bool is_standard, bool has_formula);

  std::map<std::string_view, Factory> factories_;
  std::set<std::string_view> standard_;
  std::set<std::string_view> formulas_;
};

/// Makes an op by name, for ops that no header declares.
inline ir::OpPtr named(std::string_view name, const ir::Attributes& attributes = {}) {
  return Registry::instance().make(name, attributes);
}

}  // namespace graphopt::ops
