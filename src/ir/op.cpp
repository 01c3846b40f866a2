#include "ir/op.h"

#include "base/format.h"
#include "ir/fused.h"

namespace graphopt::ir {

const Tensor& Inputs::operator[](size_t index) const {
  static const Tensor absent;
  return index < tensors_.size() ? tensors_[index] : absent;
}

std::string attribute_text(const Op& op) {
  const std::string list = join(op.attributes(), ", ", [](const auto& attribute) {
    return attribute.first + "=" + to_string(attribute.second);
  });
  return list.empty() ? list : "{" + list + "}";
}

std::string identity_of(const Op& op) {
  std::string identity = text("{}{}", main_op(op).name(), attribute_text(main_op(op)));
  for (const EpilogueStep& step : epilogue_of(op)) {
    identity += text("|{}:{}:{}", identity_of(*step.op), step.first_input, step.running_input);
  }
  return identity;
}

}  // namespace graphopt::ir
