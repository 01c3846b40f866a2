#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "ir/op.h"

namespace graphopt::ops {

/// Every op, by name.
class Registry {
 public:
  static const Registry& instance();

  bool contains(std::string_view name) const { return factories_.contains(name); }
  ir::OpPtr make(std::string_view name, const ir::Attributes& attributes = {}) const;

  template <class... Ops>
  void add() {
    (factories_.emplace(Ops::kName, &Ops::make), ...);
  }

 private:
  Registry();

  std::map<std::string_view, ir::OpPtr (*)(const ir::Attributes&)> factories_;
};

// Each family's file lists its own ops.
void add_activation_ops(Registry& registry);
void add_arithmetic_ops(Registry& registry);
void add_convolution_ops(Registry& registry);
void add_generator_ops(Registry& registry);
void add_identity_ops(Registry& registry);
void add_logic_ops(Registry& registry);
void add_math_ops(Registry& registry);
void add_matrix_ops(Registry& registry);
void add_movement_ops(Registry& registry);
void add_normalization_ops(Registry& registry);
void add_pooling_ops(Registry& registry);
void add_reduction_ops(Registry& registry);
void add_resize_ops(Registry& registry);
void add_shape_ops(Registry& registry);
void add_slicing_ops(Registry& registry);

}  // namespace graphopt::ops
