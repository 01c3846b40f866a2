#include "passes/common/constants.h"

#include <algorithm>

#include "ops/common/axes.h"
#include "tensor/elements.h"

namespace graphopt::passes {

std::optional<double> scalar_beside(const ir::Value* constant, const ir::Value* other) {
  if (!constant->constant() || product(constant->dims()) != 1 ||
      constant->type().rank() > other->type().rank())
    return std::nullopt;
  return read_scalar<double>(constant->constant()->tensor());
}

bool is_all(const ir::Value* value, double number) {
  if (!value->constant() || !is_computable(value->type().element())) return false;
  const Tensor tensor = value->constant()->tensor();
  if (tensor.size() == 0) return false;
  // Most constants are told apart by their first element.
  Tensor first = Tensor::uninitialized(tensor.type(), {});
  copy_elements(tensor, 0, first, 0);
  return read_scalar<double>(first) == number &&
         std::ranges::all_of(read_elements<double>(tensor),
                             [&](double element) { return element == number; });
}

std::optional<ir::Ints> known_ints(const ir::Value* value) {
  if (value == nullptr || !value->fact().is_known()) return std::nullopt;
  return read_elements<int64_t>(value->fact().known_tensor());
}

bool fits_into(const ir::Value* operand, const ir::Value* value) {
  return operand->type().has_rank() && (value->type().has_rank() || operand->type().rank() == 0) &&
         ops::broadcasts_into(operand->dims(), value->dims());
}

}  // namespace graphopt::passes
