#include "passes/manager.h"

#include <gmock/gmock.h>

#include <map>

#include "common/expectations.h"
#include "common/graphs.h"
#include "reference/backend.h"

namespace graphopt::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Each fold uncovers one for a pass that comes earlier in the stage.
constexpr std::string_view kLayer = R"(
  input %x: float32[N,2,4]
  %i = Identity(%x)
  %c = Conv(%i, float32[2,2,3]{...})
  %a = Add(%c, float32[2,1]{1,2})
  %m = Mul(%a, float32[2,1]{3,-4})
  %n = BatchNormalization(%m, float32[2]{...}, float32[2]{...}, float32[2]{...}, float32[2]{1,2})
  %s = Sigmoid(%n)
  %y = Mul(%n, %s)
  output %y)";

constexpr std::string_view kResidualBlock = R"(
  input %x: float32[N,2,H,4]
  %w = Identity(float32[2,2,3,3]{...})
  %scaled = Mul(%x, float32[2,1,1]{2,-1})
  %a = Conv(%scaled, %w) {pads=[1,1,1,1]}
  %n = BatchNormalization(%a, float32[2]{...}, float32[2]{...}, float32[2]{...}, float32[2]{1,2})
  %r = Relu(%n)
  %k = Clip(%r, float32[]{-1}, float32[]{1})
  %b = Conv(%k, %w) {pads=[1,1,1,1]}
  %shape = Shape(%b)
  %bias = Expand(float32[2,1,1]{1,-1}, %shape)
  %biased = Add(%bias, %b)
  %sum = Add(%x, %biased)
  %gate = Sigmoid(%sum)
  %y = Mul(%gate, %sum)
  %dead = Neg(%n)
  output %y  output %k)";

constexpr std::string_view kClassifier = R"(
  input %x: float32[N,2,3]
  %batch = Shape(%x) {end=1}
  %target = Concat(%batch, int64[1]{-1}) {axis=0}
  %u = Unsqueeze(%x, int64[1]{1})
  %flat = Reshape(%u, %target)
  %d = Dropout(%flat)
  %w = Transpose(float32[6,6]{...})
  %m = MatMul(%d, %w)
  %h = Add(%m, float32[6]{...})
  %r = Relu(%h)
  %again = Relu(%h)
  %g = Gemm(%r, %w, float32[]{1}) {beta=0.5}
  %s = Add(%again, %g)
  %t = Tanh(%s)
  %y = Mul(%t, float32[]{1})
  %copy = Identity(%y)
  output %y  output %copy  output %w)";

struct Optimized {
  std::vector<std::string> ops;
  std::map<std::string, PassReport> reports;
};

Optimized optimize(std::string_view source, SessionOptions options = {}) {
  options.verify_passes = true;
  ir::Graph graph = parse_graph(source);
  const auto backend = reference::make_backend();
  passes::PassManager manager(graph, options, *backend);
  manager.optimize();

  Optimized result;
  for (const ir::Node& node : graph.nodes()) result.ops.emplace_back(node.op().name());
  for (const PassReport& report : std::move(manager).take_reports()) result.reports[report.name] = report;
  return result;
}

TEST(PassManager, RunsEachStageToItsFixedPoint) {
  EXPECT_THAT(optimize(kLayer).ops, ElementsAre("Conv+QuickGelu"));
  EXPECT_THAT(optimize(kResidualBlock).ops, ElementsAre("Conv+Clip", "Conv+Add+QuickGelu"));
  EXPECT_THAT(optimize(kClassifier).ops, ElementsAre("Reshape", "MatMul+Add+Relu", "Gemm+Add+Tanh"));
}

TEST(PassManager, CountsTheRewritesOfEachPass) {
  const auto reports = optimize(kLayer).reports;
  std::map<std::string, size_t> counts;
  for (const auto& [name, report] : reports) {
    if (report.rewrites > 0) counts[name] = report.rewrites;
  }
  const std::map<std::string, size_t> expected{{"EliminateIdentity", 1}, {"QuickGeluFusion", 1},
                                               {"ConvAddFusion", 1},     {"ConvMulFusion", 1},
                                               {"ConvBNFusion", 1},      {"ConvActivationFusion", 1}};
  EXPECT_EQ(counts, expected);
  EXPECT_EQ(reports.size(), available_passes().size());
  EXPECT_EQ(reports.at("ConvBNFusion").stage, "fuse");
}

TEST(PassManager, SkipsAPassThatIsOff) {
  const Optimized result = optimize(kLayer, {.passes = PassSet::defaults().disable("ConvBNFusion")});
  EXPECT_THAT(result.ops, ElementsAre("Conv", "BatchNormalization", "QuickGelu"));
  EXPECT_FALSE(result.reports.at("ConvBNFusion").enabled);
  EXPECT_EQ(result.reports.at("ConvBNFusion").rewrites, 0);
}

TEST(PassManager, ReportsOnlyWhatIsStillDeclined) {
  // The Add is a broadcast residual until the folds reach it.
  constexpr std::string_view kLateBias = R"(
    input %x: float32[1,2,4]
    %c = Conv(%x, float32[2,2,3]{...})
    %a = Add(%c, float32[]{1})  %m = Mul(%a, float32[]{2})  %b = Add(%m, float32[]{3})
    %n = Mul(%b, float32[]{4})  %y = Add(%n, float32[]{5})
    output %y)";
  EXPECT_THAT(optimize(kLateBias).reports.at("ConvAddActivationFusion").declined, IsEmpty());
  EXPECT_THAT(optimize(kLateBias, {.passes = PassSet::defaults().disable("ConvAddFusion")})
                  .reports.at("ConvAddActivationFusion")
                  .declined,
              ElementsAre(testing::FieldsAre("a", "the residual is broadcast")));
}

TEST(PassManager, DumpsTheImportAndEachChange) {
  std::vector<std::string> names;
  std::vector<std::string> graphs;
  optimize(kLayer, {.dump = [&](const std::string& pass, const std::string& graph) {
             names.push_back(pass);
             graphs.push_back(graph);
           }});
  ASSERT_THAT(names, ElementsAre("Import", "EliminateIdentity", "QuickGeluFusion", "ConvAddFusion",
                                 "ConvMulFusion", "ConvBNFusion", "ConvActivationFusion"));
  EXPECT_THAT(graphs[0], HasSubstr("Identity"));
  EXPECT_THAT(graphs[1], testing::Not(HasSubstr("Identity")));
  EXPECT_THAT(graphs.back(), HasSubstr("-> QuickGelu(_)"));
}

TEST(PassManager, ContinuesItsReportsWhenItSpecializes) {
  const auto program = compile(parse_graph(R"(
    input %x: float32[N]
    %two = Neg(int64[1]{-2})  %size = Shape(%x)  %y = Pow(%size, %two)
    output %y)"),
                               {.backend = "reference"});
  const size_t folding = passes::pass_index("ConstantFolding");
  EXPECT_EQ(program->inspect().passes[folding].rewrites, 1);
  const Inspection specialized = program->inspect({{"x", {5}}});
  EXPECT_EQ(specialized.passes[folding].rewrites, 3);
  EXPECT_THAT(specialized.graph, HasSubstr("int64[1]{25}"));
}

TEST(PassManager, GivesTheRightAnswerWithAnySubsetOfPasses) {
  for (const std::string_view source : {kLayer, kResidualBlock, kClassifier}) {
    const ir::Graph graph = parse_graph(source);
    const NamedTensors inputs = random_inputs(graph, {{"N", 2}});
    const std::vector<Tensor> expected = reference_results(graph, inputs);
    for (uint32_t trial = 0; trial < 60; ++trial) {
      Random random(trial);
      SessionOptions options = plain_options();
      for (const PassInfo& pass : available_passes()) {
        if (random() % 4 <= trial % 3)
          options.passes.enable(pass.name);  // A quarter, half or three quarters.
      }
      EXPECT_EQ(difference(compile(graph, options)->run(inputs), expected, kLayerTolerance), "")
          << testing::PrintToString(options.passes.names()) << source;
    }
  }
}

TEST(PassSet, StartsFromAllOrNone) {
  EXPECT_EQ(PassSet::defaults().names().size(), available_passes().size() - 1);
  EXPECT_THAT(PassSet::none().names(), IsEmpty());
  EXPECT_THAT(PassSet::none().enable("ConvBNFusion").enable("ConstantFolding").names(),
              ElementsAre("ConstantFolding", "ConvBNFusion"));
}

TEST(PassSet, GivesEveryNameAndAliasOneSwitch) {
  for (const PassInfo& pass : available_passes()) {
    EXPECT_THAT(PassSet::none().enable(pass.name).names(), ElementsAre(pass.name));
    for (const std::string& alias : pass.aliases)
      EXPECT_THAT(PassSet::none().enable(alias).names(), ElementsAre(pass.name));
  }
}

TEST(PassSet, IgnoresLetterCase) {
  EXPECT_THAT(PassSet::none().enable("convbnfusion").enable("CONVADDRELU").names(),
              ElementsAre("ConvBNFusion", "ConvAddActivationFusion"));
  EXPECT_FALSE(PassSet::defaults()
                   .disable("identicalChildrenConsolidation")
                   .contains("CommonSubexpressionElimination"));
}

TEST(PassSet, SuggestsTheNearestName) {
  EXPECT_THAT(
      [] { PassSet().disable("ExpandEliminaton"); },
      fails_with(ErrorCode::InvalidArgument, R"("ExpandEliminaton"; did you mean ExpandElimination?)"));
  EXPECT_THAT([] { PassSet().enable("convaddrelu6"); },
              fails_with(ErrorCode::InvalidArgument, "did you mean ConvAddRelu?"));
  EXPECT_THAT([] { PassSet().enable(""); }, fails_with(ErrorCode::InvalidArgument, "unknown pass"));
}

}  // namespace
}  // namespace graphopt::test
