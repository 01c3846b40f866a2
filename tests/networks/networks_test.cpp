#include "common/networks.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/format.h"
#include "common/graphs.h"

namespace graphopt::test {
namespace {

std::vector<Tensor> run(const ir::Graph& network, const SessionOptions& options, const NamedTensors& inputs) {
  return judged_parts(compile(network, options)->run(inputs));
}

class Network : public testing::TestWithParam<const char*> {
 protected:
  static ir::Graph load() { return load_network(GetParam(), {ir::Dim::symbol("batch"), 3, 64, 96}); }
};

TEST_P(Network, AgreesWithTheReferenceUnderEveryKindOfPassSet) {
  const ir::Graph network = load();
  const NamedTensors inputs = random_inputs(network, {{"batch", 2}}, 2);
  const std::vector<Tensor> expected = run(network, plain_options(), inputs);

  const std::vector<Tensor> others = run(network, {}, random_inputs(network, {{"batch", 2}}, 3));
  for (size_t i = 0; i < expected.size(); ++i) {
    ASSERT_GT(relative_error(others[i], expected[i]), 10 * kSeededNetworkTolerance)
        << "it does not react to its input";
  }

  std::vector sets{PassSet::defaults(), PassSet::none(), PassSet::defaults().disable("NhwcTransformer"),
                   PassSet::defaults().disable("NchwcTransformer")};
  Random random(5);
  for (int i = 0; i < 3; ++i) sets.push_back(random_passes(random));
  for (const PassSet& passes : sets) {
    EXPECT_EQ(
        difference(run(network, {.threads = 2, .passes = passes}, inputs), expected, kSeededNetworkTolerance),
        "")
        << join(passes.names(), ",");
  }
}

TEST_P(Network, RunsFusedOnFastKernels) {
  const Inspection inspection = compile(load(), {})->inspect({{"images", {1, 3, 64, 96}}});
  for (const StepReport& step : inspection.steps)
    EXPECT_FALSE(step.is_reference) << step.op << " " << step.output;
  for (const char* loose : {"BatchNormalization", "Relu", "Clip", "QuickGelu", "Shape", "Expand"}) {
    EXPECT_FALSE(inspection.ops_after.contains(loose)) << loose;
  }
  const auto reorders = std::ranges::count(inspection.steps, "Reorder", &StepReport::op);
  EXPECT_LE(reorders, 7) << "reorders belong at the edges, of which YOLO has most: its input and six heads";
}

TEST_P(Network, HasAnArenaWithinATenthOfItsLiveTensors) {
  const Inspection inspection =
      compile(load_network(GetParam(), {1, 3, 224, 224}), {.threads = 1})->inspect();
  EXPECT_GE(inspection.arena_bytes, inspection.live_bytes);
  EXPECT_LE(inspection.arena_bytes, inspection.live_bytes + inspection.live_bytes / 10);
}

INSTANTIATE_TEST_SUITE_P(Vision, Network,
                         testing::Values("yolov8n", "googlenet", "resnet18", "resnet50", "mobilenet_v2",
                                         "efficientnet_b0"),
                         [](const auto& instance) { return std::string(instance.param); });

}  // namespace
}  // namespace graphopt::test
