#include "onnx/translate/translate.h"

#include "ops/custom.h"
#include "ops/registry.h"

namespace graphopt::importer {
namespace {

Translators merged(std::initializer_list<Translators (*)()> families) {
  Translators all;
  for (const auto family : families) all.merge(family());
  return all;
}

Translators standard_translators() {
  Translators all = merged({versioned_translators, composite_translators, normalization_translators,
                            attention_translators, language_model_translators, loss_translators,
                            control_flow_translators, text_translators, withdrawn_translators});
  for (const std::string_view name : ops::Registry::instance().standard_names())
    all.emplace(name, [](Translation& node) { return node.emit_self(); });
  return all;
}

Translator find_translator(const std::string& domain, const std::string& op) {
  static const auto& domains = *new std::map<std::string_view, Translators>{
      {"", standard_translators()},
      {kPreviewDomain, preview_translators()},
      {kMlDomain, merged({ml_feature_translators, ml_linear_translators, ml_tree_translators})},
      {kMicrosoftDomain, merged({microsoft_translators, microsoft_variant_translators})}};
  // ONNX Runtime writes this one of its own into the default domain.
  const auto table =
      domains.find(domain.empty() && op == "SimplifiedLayerNormalization" ? kMicrosoftDomain : domain);
  if (table == domains.end()) return nullptr;
  const auto found = table->second.find(op);
  return found != table->second.end() ? found->second : nullptr;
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
