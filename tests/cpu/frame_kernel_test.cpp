#include "common/frames.h"
#include "cpu/kernel_check.h"
#include "ir/print.h"

namespace graphopt::test {
namespace {

using FrameKernel = KernelTest;

TEST_F(FrameKernel, MatchesTheReferenceForEveryFormatAndFit) {
  on_each_instruction_set([] {
    Random random(3);
    for (int i = 0; i < 80; ++i) {
      const FrameInput frame = random_frame_input(random);
      Conditions conditions;
      conditions.bytes = [&](const ir::Type& /*type*/) { return random_frame(frame.format, random); };
      EXPECT_EQ(check(ir::print(frame_graph(frame)), conditions), 1);
    }
  });
}

}  // namespace
}  // namespace graphopt::test
