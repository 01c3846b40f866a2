#include <gtest/gtest.h>

#include <sstream>

#include "base/format.h"
#include "common/generated.h"
#include "common/graphs.h"
#include "ir/print.h"
#include "passes/pipeline.h"
#include "platform/file.h"
#include "reference/backend.h"
#include "target/placement.h"

namespace graphopt::test {
namespace {

/// Takes every offer that a pass makes, so that the table is the same on any machine.
class EagerBackend final : public target::Backend, target::Placement {
 public:
  explicit EagerBackend(bool has_device) : has_device_(has_device) {}

  bool supports_fused(const ir::Node& /*node*/) const override { return true; }
  std::optional<target::LayoutOffer> offer(const ir::Node& node, ir::Layout region) const override {
    target::LayoutOffer offer{std::vector(node.inputs().size(), ir::Layout::Plain),
                              {region},
                              region == ir::Layout::Plain ? 1.0 : 0.0};
    offer.inputs[0] = region;
    return offer;
  }
  double reorder_cost(const ir::Type& /*type*/, ir::Layout /*layout*/) const override { return 0; }
  target::KernelPtr lower(const ir::Node& node) const override { return reference::lower(node); }

  const target::Placement* placement() const override { return has_device_ ? this : nullptr; }
  std::string refusal(const ir::Node& /*node*/) const override { return {}; }
  ir::ValueMap<ir::Storage> storages(const ir::Graph& graph) const override {
    ir::ValueMap<ir::Storage> all;
    for (const ir::Node& node : graph.nodes()) {
      for (const ir::Value* output : node.outputs()) all[output] = ir::Storage::Device;
    }
    return all;
  }
  bool can_slice(const ir::Value& /*value*/, const Shape& /*strides*/, int64_t /*origin*/) const override {
    return true;
  }
  bool needs_dense(const ir::Node& /*node*/, const ir::Value& /*value*/) const override { return false; }

 private:
  bool has_device_;
};

std::string example_of(std::string_view pass) {
  const std::string all = read_file(GRAPHOPT_SOURCE_DIR "/tests/passes/examples.txt");
  const std::string heading = text("## {}\n", pass);
  const size_t start = all.find(heading);
  if (start == std::string::npos) throw std::invalid_argument(text("{} has no example", pass));
  return all.substr(start, all.find("\n## ", start) - start) + "output %y";
}

std::string cell_of(const ir::Graph& graph, bool shows_inputs) {
  std::istringstream listing(ir::print(graph, {.max_elements = 1, .show_types = false}));
  std::vector<std::string> lines;
  for (std::string line; std::getline(listing, line);) {
    if (!line.starts_with("output") && (shows_inputs || !line.starts_with("input")))
      lines.push_back("`" + line + "`");
  }
  return join(lines, "<br>");
}

std::string row_of(const passes::Pass& pass) {
  std::string row = text("| **{}**", pass.name);
  for (const std::string_view alias : pass.details.aliases) row += text(" = {}", alias);
  row += text("<br>{}.{}{} |", pass.description, pass.details.is_on_by_default ? "" : " Off by default.",
              pass.details.is_portable ? " Portable." : "");
  if (pass.run == nullptr) return row + " | |\n";

  ir::Graph graph = parse_graph(example_of(pass.name));
  const bool shows_inputs = pass.name.starts_with("FreeDimension");
  const std::string before = cell_of(graph, shows_inputs);
  const SessionOptions options{
      .precision = pass.stage == passes::Stage::Precision ? Precision::BFloat16 : Precision::Float32,
      .free_dimensions = {{"pinned", 8}}};
  const EagerBackend backend(pass.stage == passes::Stage::Place);
  passes::PassRun run{graph, options, backend};
  pass.run(run);
  EXPECT_GT(run.rewrites, 0) << pass.name;
  return text("{} {} | {} |\n", row, before, cell_of(graph, shows_inputs));
}

TEST(PassTable, IsUpToDate) {
  std::string table;
  std::optional<passes::Stage> stage;
  for (const passes::Pass& pass : passes::catalogue()) {
    if (std::exchange(stage, pass.stage) != pass.stage)
      table += text("\n### The {} stage\n\n| Pass | Before | After |\n|---|---|---|\n", pass.stage);
    table += row_of(pass);
  }
  expect_generated("docs/passes.md", table + "\n");
}

TEST(PassTable, HasEveryNameThatUsersKnow) {
  std::istringstream names(R"(
    AttentionFusion BiasDropoutFusion BiasGeluFusion BiasSoftmaxFusion CastElimination
    CommonSubexpressionElimination ConcatSliceElimination ConstantFolding ConstantSharing ConvAct
    ConvActivationFusion ConvAddAct ConvAddActivationFusion ConvAddFusion ConvAddRelu ConvBNFusion
    ConvMulFusion DivMulFusion DoubleQDQPairsRemover DynamicQuantizeMatMulFusion EliminateDropout
    EliminateIdentity EliminateSlice EmbedLayerNormFusion ExpandElimination FastGeluFusion
    FreeDimensionOverrideTransformer FuseReluClip GatherToSliceFusion GatherToSplitFusion
    GeluApproximation GeluFusion GemmActivationFusion GemmSumFusion GemmTransposeFusion
    IdenticalChildrenConsolidation IsInfReduceSumFusion LayerNormFusion MatMulActivationFusion
    MatMulAddFusion MatMulIntegerToFloatFusion MatMulScaleFusion MatmulTransposeFusion MemcpyTransformer
    NchwcTransformer NhwcFusedConvAct NhwcTransformer NoopElimination NotWhereFusion
    PreShapeNodeElimination PropagateCastOps QuickGeluFusion RemoveDuplicateCastTransformer
    ReshapeFusion RocmBlasAltImpl SimplifiedLayerNormFusion SkipLayerNormFusion TransposeOptimizer
    UnsqueezeElimination)");
  size_t count = 0;
  for (std::string name; names >> name; ++count) EXPECT_TRUE(PassSet::none().enable(name).contains(name));
  EXPECT_EQ(count, 59);
}

}  // namespace
}  // namespace graphopt::test
