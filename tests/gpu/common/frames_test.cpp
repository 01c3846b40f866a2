#include "common/frames.h"

#include <gmock/gmock.h>

#include "backend_test.h"
#include "ir/print.h"

namespace graphopt::test {
namespace {

class FramesInGeneratedKernels : public BackendTest {};

TEST_P(FramesInGeneratedKernels, AreReadInOneLaunchOnTheDevice) {
  Random random(7);
  for (int i = 0; i < 12; ++i) {
    const FrameInput frame = random_frame_input(random);
    const ir::Graph graph = frame_graph(frame);
    const NamedTensors inputs{{"x", random_frame(frame.format, random)}};
    const auto program = compile(graph, options());
    EXPECT_EQ(disagreement(*program, graph, inputs), "") << ir::print(graph);
    EXPECT_EQ(program->inspect().device.launches, 1);
  }
}

GRAPHOPT_TEST_ON_GPUS(FramesInGeneratedKernels);

}  // namespace
}  // namespace graphopt::test
