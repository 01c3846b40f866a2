#include "ops/registry.h"

#include "support/fail.h"

namespace graphopt::ops {

Registry::Registry() {
  for (const auto add_family :
       {add_activation_ops, add_arithmetic_ops, add_convolution_ops, add_generator_ops, add_identity_ops,
        add_logic_ops, add_math_ops, add_matrix_ops, add_movement_ops, add_normalization_ops, add_pooling_ops,
        add_reduction_ops, add_resize_ops, add_shape_ops, add_slicing_ops}) {
    add_family(*this);
  }
}

const Registry& Registry::instance() {
  // Never destroyed, so that a session can be made while the program exits.
  static const Registry& registry = *new Registry;
  return registry;
}

ir::OpPtr Registry::make(std::string_view name, const ir::Attributes& attributes) const {
  const auto found = factories_.find(name);
  if (found == factories_.end()) fail(ErrorCode::Unsupported, "the op {} is not supported", quote(name));
  return found->second(attributes);
}

}  // namespace graphopt::ops
