#include "ops/definition.h"

#include <algorithm>

namespace graphopt::ops {

ir::Attributes attributes_differing(const Fields& fields, const Fields& defaults) {
  ir::Attributes differing;
  for (size_t i = 0; i < fields.size(); ++i) {
    auto value = fields[i].get();
    const auto usual = defaults[i].get();
    if (value && (!usual || ir::to_string(*value) != ir::to_string(*usual))) {
      differing.emplace_back(fields[i].name(), *std::move(value));
    }
  }
  return differing;
}

void assign_attributes(const Fields& fields, const ir::Attributes& attributes) {
  for (const auto& [name, value] : attributes) {
    const auto field = std::ranges::find(fields, name, &ir::Field::name);
    if (field == fields.end()) fail(ErrorCode::Unsupported, "the attribute {} is not supported", quote(name));
    field->set(value);
  }
}

}  // namespace graphopt::ops
