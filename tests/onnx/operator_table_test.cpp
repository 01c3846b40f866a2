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

constexpr std::string_view kUnexplained = "**the reference kernel**";

/// Why ops that graphopt defines itself have no CPU kernel, in the words of the table.
struct Exemption {
  std::string_view runs_as;
  std::vector<std::string_view> ops;
};

const Exemption& views() {
  static const Exemption exemption{"a view", {"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}};
  return exemption;
}

const std::vector<Exemption>& exemptions() {
  static const std::vector<Exemption> all{
      views(),
      {"its subgraphs", {"If", "Loop", "Scan"}},
      {"other ops", {"Einsum"}},
      {"the executor, which passes handles",
       {"Optional", "OptionalGetElement", "OptionalHasElement", "SequenceAt", "SequenceConstruct",
        "SequenceEmpty", "SequenceErase", "SequenceInsert", "SequenceLength"}},
      {"the executor, which copies the parts", {"ConcatFromSequence", "SplitToSequence"}},
      {"the reference kernel, as it reads no elements", {"Shape", "Size"}},
      {"the reference kernel, as models compute it once, at the load",
       {"BlackmanWindow", "HammingWindow", "HannWindow", "MelWeightMatrix"}},
      {"the reference kernel, as it works on strings",
       {"RegexFullMatch", "StringConcat", "StringNormalizer", "StringSplit"}},
      {"the reference kernel, which calls the image libraries", {"ImageDecoder"}},
  };
  return all;
}

/// For an op that graphopt defines itself.
std::string_view kernel_of(std::string_view op) {
  if (cpu::kernels_by_op().contains(op)) return "a CPU kernel";
  for (const Exemption& exemption : exemptions()) {
    if (std::ranges::count(exemption.ops, op) > 0) return exemption.runs_as;
  }
  return kUnexplained;
}

std::string way_of(const onnx::OpSchema& schema) {
  if (schema.domain().empty() && ops::Registry::instance().standard_names().contains(schema.Name()))
    return std::string(kernel_of(schema.Name()));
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

TEST(OperatorTable, EveryOpHasACpuKernelOrAStatedReason) {
  for (const std::string_view op : ops::Registry::instance().standard_names())
    EXPECT_NE(kernel_of(op), kUnexplained) << op << " needs a row in kernels.def, or one in exemptions()";
}

TEST(OperatorTable, EveryStatedReasonStillHolds) {
  for (const Exemption& exemption : exemptions()) {
    for (const std::string_view op : exemption.ops) {
      EXPECT_TRUE(ops::Registry::instance().standard_names().contains(op)) << op;
      EXPECT_EQ(kernel_of(op), exemption.runs_as) << op;
    }
  }
  for (const std::string_view op : views().ops) EXPECT_TRUE(ops::named(op)->traits().view) << op;
}

TEST(OperatorTable, IsUpToDateAndHasNoGap) {
  const std::string table = operator_table();
  test::expect_generated("docs/operators.md", "\n" + table + "\n");
  EXPECT_EQ(table.find("not supported"), std::string::npos);
}

}  // namespace
}  // namespace graphopt::importer
