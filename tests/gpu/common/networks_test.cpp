#include "common/networks.h"

#include "backend_test.h"

namespace graphopt::test {
namespace {

class GpuNetworks : public BackendTest {
 protected:
  static void check(std::string_view name) {
    const ir::Graph network = load_network(name, {ir::Dim::symbol("batch"), 3, 64, 96});
    const NamedTensors inputs = random_inputs(network, {{"batch", 2}}, 2);
    const auto program = compile(network, options());
    EXPECT_EQ(difference(judged_parts(program->run(inputs)), judged_parts(reference_results(network, inputs)),
                         kSeededNetworkTolerance),
              "");
    const Inspection inspection = program->inspect({{"images", {2, 3, 64, 96}}});
    for (const StepReport& step : inspection.steps)
      EXPECT_TRUE(step.is_on_device || step.op == "Memcpy") << step.op << ": " << step.reason;
    EXPECT_EQ(inspection.device.uploads, 1);
    EXPECT_EQ(inspection.device.downloads, 1);
    EXPECT_EQ(inspection.device.recordings, 1);
  }
};

TEST_P(GpuNetworks, Yolov8nRunsWhollyOnTheDevice) { check("yolov8n"); }
TEST_P(GpuNetworks, GoogLeNetRunsWhollyOnTheDevice) { check("googlenet"); }
TEST_P(GpuNetworks, ResNet18RunsWhollyOnTheDevice) { check("resnet18"); }
TEST_P(GpuNetworks, ResNet50RunsWhollyOnTheDevice) { check("resnet50"); }
TEST_P(GpuNetworks, MobileNetV2RunsWhollyOnTheDevice) { check("mobilenet_v2"); }
TEST_P(GpuNetworks, EfficientNetB0RunsWhollyOnTheDevice) { check("efficientnet_b0"); }

GRAPHOPT_TEST_ON_GPUS(GpuNetworks);

}  // namespace
}  // namespace graphopt::test
