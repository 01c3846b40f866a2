#pragma once

#include <map>
#include <set>
#include <string_view>

#include "ir/op.h"

namespace graphopt::ops {

/// Every op, by name.
class Registry {
 public:
  static const Registry& instance();

  /// Those that ONNX has too.
  const std::set<std::string_view>& standard_names() const { return standard_; }

  /// It also finds the ops that a program has registered.
  ir::OpPtr make(std::string_view name, const ir::Attributes& attributes = {}) const;

  template <class... Ops>
  void add() {
    (add(Ops::kName, &Ops::make, Ops::kIsStandard), ...);
  }

 private:
  using Factory = ir::OpPtr (*)(const ir::Attributes&);

  Registry();
  void add(std::string_view name, Factory factory, bool is_standard);

  std::map<std::string_view, Factory> factories_;
  std::set<std::string_view> standard_;
};

/// For an op that has no header.
inline ir::OpPtr named(std::string_view name, const ir::Attributes& attributes = {}) {
  return Registry::instance().make(name, attributes);
}

// Each family's file lists its own ops.
void add_activation_ops(Registry& registry);
void add_arithmetic_ops(Registry& registry);
void add_attention_ops(Registry& registry);
void add_bit_ops(Registry& registry);
void add_compound_ops(Registry& registry);
void add_container_ops(Registry& registry);
void add_control_flow_ops(Registry& registry);
void add_convolution_ops(Registry& registry);
void add_detection_ops(Registry& registry);
void add_einsum_ops(Registry& registry);
void add_frame_ops(Registry& registry);
void add_generator_ops(Registry& registry);
void add_identity_ops(Registry& registry);
void add_image_ops(Registry& registry);
void add_indexing_ops(Registry& registry);
void add_line_ops(Registry& registry);
void add_logic_ops(Registry& registry);
void add_math_ops(Registry& registry);
void add_matrix_ops(Registry& registry);
void add_movement_ops(Registry& registry);
void add_ngram_ops(Registry& registry);
void add_normalization_ops(Registry& registry);
void add_pooling_ops(Registry& registry);
void add_quantization_ops(Registry& registry);
void add_quantized_ops(Registry& registry);
void add_random_ops(Registry& registry);
void add_recurrent_ops(Registry& registry);
void add_reduction_ops(Registry& registry);
void add_resize_ops(Registry& registry);
void add_sampling_ops(Registry& registry);
void add_selection_ops(Registry& registry);
void add_shape_ops(Registry& registry);
void add_signal_ops(Registry& registry);
void add_slicing_ops(Registry& registry);
void add_spreading_ops(Registry& registry);
void add_string_ops(Registry& registry);

}  // namespace graphopt::ops
