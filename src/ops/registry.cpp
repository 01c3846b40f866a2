#include "ops/registry.h"

#include "ops/custom.h"

namespace graphopt::ops {

// Each is defined at the end of the source file that has those ops, which may come first in a unity build.
// NOLINTBEGIN(readability-redundant-declaration)
using AddOps = void(Registry& registry);
AddOps add_activation_ops, add_along_axis_ops, add_arithmetic_ops, add_attention_ops, add_batch_loop_ops,
    add_bit_ops, add_block_weight_ops, add_cast_ops, add_control_flow_ops, add_conv_ops,
    add_conv_transpose_ops, add_detection_ops, add_einsum_ops, add_generator_ops, add_identity_ops,
    add_image_decoder_ops, add_indexing_ops, add_logic_ops, add_math_ops, add_matmul_ops, add_movement_ops,
    add_ngram_ops, add_normalization_ops, add_pooling_ops, add_quantization_ops, add_quantized_ops,
    add_random_ops, add_read_frame_ops, add_recurrent_ops, add_reduction_ops, add_resize_ops,
    add_sampling_ops, add_selection_ops, add_sequence_ops, add_shape_ops, add_signal_ops, add_slicing_ops,
    add_string_ops, add_tied_gather_ops, add_forest_ops, add_lookup_ops, add_map_ops, add_pairwise_ops,
    add_tokenizer_ops;
// NOLINTEND(readability-redundant-declaration)

Registry::Registry() {
  for (const auto add_family :
       {add_activation_ops,   add_along_axis_ops, add_arithmetic_ops,     add_attention_ops,
        add_batch_loop_ops,   add_bit_ops,        add_block_weight_ops,   add_cast_ops,
        add_control_flow_ops, add_conv_ops,       add_conv_transpose_ops, add_detection_ops,
        add_einsum_ops,       add_generator_ops,  add_identity_ops,       add_image_decoder_ops,
        add_indexing_ops,     add_logic_ops,      add_math_ops,           add_matmul_ops,
        add_movement_ops,     add_ngram_ops,      add_normalization_ops,  add_pooling_ops,
        add_quantization_ops, add_quantized_ops,  add_random_ops,         add_read_frame_ops,
        add_recurrent_ops,    add_reduction_ops,  add_resize_ops,         add_sampling_ops,
        add_selection_ops,    add_sequence_ops,   add_shape_ops,          add_signal_ops,
        add_slicing_ops,      add_string_ops,     add_tied_gather_ops,    add_forest_ops,
        add_lookup_ops,       add_map_ops,        add_pairwise_ops,       add_tokenizer_ops}) {
    add_family(*this);
  }
}

void Registry::add(std::string_view name, Factory factory, bool is_standard, bool has_formula) {
  factories_.emplace(name, factory);
  if (is_standard) standard_.insert(name);
  if (has_formula) formulas_.insert(name);
}

const Registry& Registry::instance() {
  // Never destroyed, so that a session can be made while the program exits.
  static const Registry& registry = *new Registry;
  return registry;
}

ir::OpPtr Registry::make(std::string_view name, const ir::Attributes& attributes) const {
  const auto found = factories_.find(name);
  return found != factories_.end() ? found->second(attributes) : make_custom_op(name, attributes);
}

}  // namespace graphopt::ops
