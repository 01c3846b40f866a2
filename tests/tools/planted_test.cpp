#include <gmock/gmock.h>

#include "common/graphs.h"
#include "cpu/backend.h"
#include "fuzz/check.h"
#include "ops/elementwise/activations.h"
#include "passes/rewrite.h"
#include "passes/simplify/simplify.h"
#include "reference/backend.h"
#include "tensor/elements.h"
#include "tools/common/comparison.h"
#include "tools/verify/verify.h"

// Faults that are planted here must be found, and traced to their cause.

namespace graphopt::test {
namespace {

using testing::ElementsAre;

/// NotWhereFusion also drops a Relu before a Clip, and forgets that the lower bound may be negative.
tools::Toolchain with_wrong_rule() {
  const auto drop_relu = [](passes::Match& match) {
    const ir::Node* relu = match.absorb<ops::Relu>(match.root().input(0));
    if (relu == nullptr) return passes::no_match();
    return passes::Proposal(
        match.add(ops::Clip(), {relu->input(0), match.root().input(1), match.root().input(2)}));
  };
  return {.optimize = [=](ir::Graph graph, const SessionOptions& options, const target::Backend& backend) {
    passes::PassRun run{graph, options, backend};
    if (options.passes.contains("EliminateIdentity")) passes::eliminate_identity(run);
    if (options.passes.contains("NotWhereFusion"))
      apply_rules(run, {passes::rule<ops::Clip>("planted", drop_relu)});
    return compiler::prepare_model(std::move(graph), options, backend);
  }};
}

/// Its Sigmoid computes Tanh.
class WrongBackend final : public target::Backend {
 public:
  bool supports_fused(const ir::Node& /*node*/) const override { return false; }
  std::optional<target::LayoutOffer> offer(const ir::Node& /*node*/, ir::Layout /*region*/) const override {
    return {};
  }
  double reorder_cost(const ir::Type& /*type*/, ir::Layout /*layout*/) const override { return 0; }
  target::KernelPtr lower(const ir::Node& node) const override {
    if (!node.op().is<ops::Sigmoid>()) return reference::lower(node);
    ir::Graph other;
    return cpu::make_backend({.threads = 1})
        ->lower(other.add_node({ir::share(ops::Tanh()), {other.add_input("x", node.input(0)->type())}}));
  }
};

/// As if the exactness analysis had found nothing, for DivMulFusion and for the kernels.
tools::Toolchain without_exactness() {
  return {.optimize = [](ir::Graph graph, const SessionOptions& options, const target::Backend& backend) {
    passes::PassRun run{graph, options, backend};
    if (options.passes.contains("DivMulFusion")) passes::fuse_div_mul(run);
    compiler::PreparedModel model = compiler::prepare_model(std::move(graph), options, backend);
    for (ir::Node* node = model.usual.graph.first(); node != nullptr; node = model.usual.graph.after(*node))
      node->exactness = ir::Exactness::None;
    return model;
  }};
}

ir::Graph network() {
  ir::Graph graph = parse_graph(R"(
    input %x: float32[N,8]
    %a = MatMul(%x, float32[8,8]{...})  %b = Relu(%a)  %c = Identity(%b)  %d = Clip(%c, float32[]{-1})
    %e = Softmax(%d)  %f = Sigmoid(%e)  %y = MatMul(%f, float32[8,3]{...})
    output %y)");
  for (ir::Node* node = graph.first(); node != nullptr; node = graph.after(*node))
    node->origins = {{"node_" + node->output()->name, std::string(node->op().name())}};
  return graph;
}

TEST(Verify, FindsNothingInARightModel) {
  const ir::Graph graph = network();
  const Verification result = tools::verify(graph, random_inputs(graph), {});
  EXPECT_EQ(result.culprit, Culprit::None);
  ASSERT_EQ(result.outputs.size(), 1);
  EXPECT_LT(result.outputs[0].error, 1e-5);
}

TEST(Verify, FindsAPlantedRuleAndThePassThatExposesIt) {
  const ir::Graph graph = network();
  const Verification result = tools::verify(graph, random_inputs(graph), {}, with_wrong_rule());
  EXPECT_EQ(result.culprit, Culprit::Pass);
  EXPECT_THAT(result.passes, ElementsAre("EliminateIdentity", "NotWhereFusion"));
  EXPECT_EQ(result.first.name, "d");
  EXPECT_EQ(result.node, "node_d");
}

TEST(Verify, FindsAPlantedKernel) {
  const ir::Graph graph = network();
  const auto backend_for = [](const SessionOptions& options) -> std::unique_ptr<target::Backend> {
    return options.backend == "cpu" ? std::make_unique<WrongBackend>() : nullptr;
  };
  const Verification result = tools::verify(graph, random_inputs(graph), {}, {.make_backend = backend_for});
  EXPECT_EQ(result.culprit, Culprit::Kernel);
  EXPECT_THAT(result.passes, ElementsAre());
  EXPECT_EQ(result.first.name, "f");
  EXPECT_EQ(result.op, "Sigmoid");
  EXPECT_EQ(result.kernel, "vector:elementwise");
}

TEST(Verify, BlamesNoPassForRandomNumbers) {
  const ir::Graph graph = parse_graph("input %x: float32[64]  %y = RandomUniformLike(%x)  output %y");
  EXPECT_EQ(tools::verify(graph, random_inputs(graph), {}).culprit, Culprit::Randomness);
}

TEST(Verify, FindsInexactCountsWithItsProbesAlone) {
  const ir::Graph graph = parse_graph(R"(
      input %x: float32[1,16,16,16]
      %ones = Expand(float32[]{1}, int64[4]{16,16,3,3})  %count = Conv(%x, %ones) {pads=[1,1,1,1]}
      %y = Equal(%count, float32[]{0})  output %y)");
  const NamedTensors noise = random_inputs(graph);
  const SessionOptions session{.forced_algorithm = "winograd_4x4"};
  EXPECT_EQ(tools::verify(graph, noise, {session}, without_exactness()).culprit, Culprit::None);
  EXPECT_EQ(tools::verify(graph, noise, {.session = session, .probed_inputs = {"x"}}).culprit, Culprit::None);

  const Verification result =
      tools::verify(graph, noise, {.session = session, .probed_inputs = {"x"}}, without_exactness());
  EXPECT_EQ(result.culprit, Culprit::Kernel);
  EXPECT_EQ(result.probe, "mask");
}

TEST(Verify, SeesASpoiledRowBesideAHugeOne) {
  std::vector<double> values(160, 1);
  values[0] = 1e9;
  const Tensor expected = make_tensor(ElementType::Float32, {10, 16}, values);
  values[100] = 2;
  const TensorCheck check =
      tools::compare(make_tensor(ElementType::Float32, {10, 16}, values), expected, 1e-3);
  EXPECT_LT(check.error, 1e-6);
  EXPECT_EQ(check.difference, "has a local error of 0.25");
}

TEST(Generator, FindsWhatTheExactnessAnalysisPrevents) {
  const tools::Toolchain toolchain = without_exactness();
  constexpr uint64_t kMostSeeds = 4000;
  bool has_found_rewrite = false;
  bool has_found_transform = false;
  for (uint64_t seed = 0; seed < kMostSeeds && !(has_found_rewrite && has_found_transform); ++seed) {
    const fuzz::Case tried = fuzz::generate(seed, "cpu");
    if (fuzz::find_fault(tried, toolchain).empty()) continue;
    EXPECT_EQ(fuzz::find_fault(tried), "");
    const auto ops = compiler::count_ops(tried.graph);
    has_found_rewrite |= ops.contains("Reciprocal");
    has_found_transform |= ops.contains("Conv");
  }
  EXPECT_TRUE(has_found_rewrite);
  EXPECT_TRUE(has_found_transform);
}

TEST(Generator, FindsAPlantedRuleAndShrinksItsCase) {
  const tools::Toolchain toolchain = with_wrong_rule();
  constexpr uint64_t kMostSeeds = 500;
  for (uint64_t seed = 0; seed < kMostSeeds; ++seed) {
    fuzz::Case tried = fuzz::generate(seed, "reference");
    if (fuzz::find_fault(tried, toolchain).empty()) continue;
    EXPECT_EQ(fuzz::find_fault(tried), "");
    const fuzz::Case small = fuzz::shrunk(std::move(tried), toolchain);
    EXPECT_THAT(small.options.passes.names(), ElementsAre("NotWhereFusion"));
    const ir::Graph printed = parse_graph(fuzz::report_on(small, toolchain));
    EXPECT_EQ(compiler::count_ops(printed), (std::map<std::string, size_t>{{"Clip", 1}, {"Relu", 1}}));
    return;
  }
  FAIL() << "the rule was not found";
}

}  // namespace
}  // namespace graphopt::test
