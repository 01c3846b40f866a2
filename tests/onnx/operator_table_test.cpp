#include <gtest/gtest.h>
#include <onnx/defs/schema.h>

#include <algorithm>
#include <set>

#include "common/generated.h"
#include "cpu/select/registry.h"
#include "onnx/translate/translate.h"
#include "ops/registry.h"

namespace graphopt::importer {
namespace {

/// For an op that graphopt defines itself.
std::string kernel_of(const std::string& op) {
  const auto is_among = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, op) > 0;
  };
  if (cpu::kernels_by_op().contains(op)) return "a CPU kernel";
  if (is_among({"ConvTranspose", "Einsum", "QLinearConv", "QLinearMatMul"}))
    return "other ops where a pass applies, or else the reference kernel";
  if (is_among({"If", "Loop", "Scan"})) return "its subgraphs";
  if (is_among({"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"})) {
    EXPECT_TRUE(ops::named(op)->traits().view) << op;
    return "a view";
  }
  return "the reference kernel";
}

std::string way_of(const onnx::OpSchema& schema) {
  if (schema.domain().empty() && ops::Registry::instance().standard_names().contains(schema.Name()))
    return kernel_of(schema.Name());
  if (can_translate(schema.domain(), schema.Name())) return "other ops";
  return schema.HasFunction() || schema.HasContextDependentFunction() ? "ONNX's function body"
                                                                      : "**not supported**";
}

std::string operator_table() {
  std::map<std::string, std::map<int, onnx::OpSchema>> versions;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas_with_history()) {
    if (!schema.domain().empty() && schema.domain() != "ai.onnx.preview") continue;
    const std::string name = schema.domain().empty() ? schema.Name() : schema.domain() + "." + schema.Name();
    versions[name][schema.SinceVersion()] = schema;
  }
  std::string table = "| Op | Versions | Runs as |\n|---|---|---|\n";
  for (const auto& [name, all] : versions) {
    std::vector<int> read;
    std::set<std::string> ways;
    for (auto entry = all.begin(); entry != all.end(); ++entry) {
      if (std::next(entry) != all.end() && std::next(entry)->first <= kOldestOpset) continue;
      read.push_back(entry->first);
      ways.insert(way_of(entry->second));
    }
    table += text("| {} | {} | {} |\n", name,
                  join(read, ", ", [](int version) { return std::to_string(version); }), join(ways, "; "));
  }
  for (const auto& [name, translator] : microsoft_translators())
    table += text("| {}.{} | 1 | other ops |\n", kMicrosoftDomain, name);
  return table;
}

TEST(OperatorTable, IsUpToDateAndHasNoGap) {
  const std::string table = operator_table();
  test::expect_generated("docs/operators.md", "\n" + table + "\n");
  EXPECT_EQ(table.find("not supported"), std::string::npos);
}

}  // namespace
}  // namespace graphopt::importer
