#include "gpu/codegen/family.h"

#include "gpu/codegen/scalars.h"
#include "ops/common/parameters.h"

namespace graphopt::gpu::codegen {
namespace {

std::string lacking(ElementType type) { return text("it has no kernel for {}", type); }

}  // namespace

std::vector<Candidate> sole_candidate(std::string_view name, const ir::Node& node,
                                      LaunchSequence (*make)(const ir::Node& node)) {
  return {{text("generated:{}", name), [&node, make] { return make(node); }}};
}

std::string no_refusal(const ir::Node& /*node*/) { return {}; }

std::string type_refusal(const ir::Node& node, bool (*accepts)(ElementType type)) {
  for (const auto values : {node.inputs(), node.outputs()}) {
    for (const ir::Value* value : values) {
      if (value != nullptr && !accepts(value->type().element())) return lacking(value->type().element());
    }
  }
  return {};
}

std::string real_refusal(const ir::Node& node) {
  const ElementType type = node.input(0)->type().element();
  return is_real(type) ? "" : lacking(type);
}

std::string parameter_refusal(const ir::Node& node) {
  return ops::known_parameters(node) ? "" : "its parameters are not known before the run";
}

}  // namespace graphopt::gpu::codegen
