#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "allocations/operator_new.h"
#include "common/frames.h"
#include "common/networks.h"
#include "compile/frame_inputs.h"
#include "tensor/elements.h"

namespace graphopt::test {
namespace {

TEST(StrictSession, FindsThePlanOfEachPreparedShapeWithoutAllocating) {
  const ir::Graph graph = parse_graph(R"(
      input %x: float32[N,8,6,6]
      %a = Conv(%x, float32[16,8,3,3]{...}) {pads=[1,1,1,1]}
      %b = Relu(%a)
      %y = Concat(%b, %x) {axis=1}
      output %y)");
  const auto program = compile(graph, {.threads = 2, .strict = true, .check_finite = true});
  for (const int64_t batch : {1, 2}) program->prepare({{"x", {batch, 8, 6, 6}}});
  for (const int64_t batch : {1, 2, 1}) {
    const NamedTensors inputs = random_inputs(graph, {{"N", batch}});
    std::vector<Tensor> outputs{Tensor(ElementType::Float32, {batch, 24, 6, 6})};
    EXPECT_EQ(allocations_in([&] { program->run(inputs, outputs); }), 0) << batch;
  }
}

class StrictNetwork : public testing::TestWithParam<const char*> {
 protected:
  static ir::Graph load() { return load_network(GetParam(), {1, 3, 64, 96}); }
};

TEST_P(StrictNetwork, AllocatesNothingFromItsFirstRunOn) {
  const std::vector<FrameInput> frames{
      {{PixelFormat::Nv12, 72, 128, 160}, {.resize = ResizeMode::Letterbox}}};
  const auto program = compile(compiler::with_frame_inputs(load(), frames),
                               {.threads = 2, .strict = true, .check_finite = true});
  Random random(1);
  const NamedTensors inputs{{program->interface().inputs()[0].name, random_frame(frames[0].format, random)}};
  std::vector<Tensor> outputs;
  for (const TensorInfo& output : program->interface().outputs())
    outputs.emplace_back(output.type, output.shape);

  for (int run = 0; run < 3; ++run)
    EXPECT_EQ(allocations_in([&] { program->run(inputs, outputs); }), 0) << run;
  EXPECT_GT(allocations_in([&] { program->run(inputs); }), 0) << "new outputs must be seen";
}

TEST_P(StrictNetwork, ForgetsAFrameOfNan) {
  const ir::Graph network = load();
  const auto program = compile(network, {.threads = 2, .strict = true});
  const NamedTensors clean = random_inputs(network);
  const Tensor before = program->run(clean)[0];
  Tensor poison = clean[0].second.clone();
  std::fill_n(poison.data<float>(), poison.size(), NAN);
  program->run({{clean[0].first, poison}});
  EXPECT_TRUE(identical(program->run(clean)[0], before));
}

INSTANTIATE_TEST_SUITE_P(, StrictNetwork,
                         testing::Values("yolov8n", "googlenet", "resnet50", "resnet18", "efficientnet_b0",
                                         "mobilenet_v2"),
                         [](const auto& instance) { return std::string(instance.param); });

}  // namespace
}  // namespace graphopt::test
