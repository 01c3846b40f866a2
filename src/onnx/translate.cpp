#include "onnx/translate.h"

#include "ops/custom.h"
#include "ops/registry.h"

namespace graphopt::importer {
namespace {

Translators standard_translators() {
  Translators all = versioned_translators();
  all.merge(composite_translators());
  all.merge(structure_translators());
  for (const std::string_view name : ops::Registry::instance().standard_names())
    all.emplace(name, [](Translation& node) { return node.emit_self(); });
  return all;
}

Translator find_translator(const std::string& domain, const std::string& op) {
  static const Translators& standard = *new Translators(standard_translators());
  static const Translators& microsoft = *new Translators(microsoft_translators());
  // ONNX Runtime writes this one of its own into the default domain.
  const bool is_microsofts =
      domain == kMicrosoftDomain || (domain.empty() && op == "SimplifiedLayerNormalization");
  if (!is_microsofts && !domain.empty()) return nullptr;
  const Translators& table = is_microsofts ? microsoft : standard;
  const auto found = table.find(op);
  return found != table.end() ? found->second : nullptr;
}

}  // namespace

bool can_translate(const std::string& domain, const std::string& op) {
  return find_translator(domain, op) != nullptr || ops::is_custom_op(ops::custom_op_name(domain, op));
}

Values translate(const std::string& domain, SourceNode node, ir::Graph& graph) {
  Translation translation(std::move(node), graph);
  if (!domain.empty()) {
    const std::string name = ops::custom_op_name(domain, translation.op);
    if (ops::is_custom_op(name)) return translation.emit_as(name);
  }
  translation.take("consumed_inputs");  // A hint on memory in the oldest opsets.
  Values results = find_translator(domain, translation.op)(translation);
  translation.require_all_taken();
  return results;
}

}  // namespace graphopt::importer
