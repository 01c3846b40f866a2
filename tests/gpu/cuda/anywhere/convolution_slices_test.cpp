// cuDNN's convolutions beside a Split and a Concat.

#include <algorithm>

#include "anywhere/cuda_test.h"

namespace graphopt::test {
namespace {

using ConvolutionSlices = CudaTest;

/// As in YOLO: the halves of a Split are an image, a residual and parts of a Concat.
std::string split_and_concat(std::string_view activation) {
  return text(R"(
    input %x: float32[2,8,5,7]
    %both = Conv(%x, float32[16,8,1,1]{{...}}, float32[16]{{...}}) -> {0}
    %left, %right = Split(%both, int64[2]{{8,8}}) {{axis=1}}
    %inner = Conv(%right, float32[8,8,3,3]{{...}}, float32[8]{{...}}) {{pads=[1,1,1,1]}} -> {0}
    %sum = Conv(%inner, float32[8,8,3,3]{{...}}, float32[8]{{...}}) {{pads=[1,1,1,1]}} -> {0} -> Add(_, %right)
    %all = Concat(%left, %right, %sum) {{axis=1}}
    %y = Conv(%all, float32[8,24,1,1]{{...}}, float32[8]{{...}}) -> {0}
    output %y)",
              activation);
}

TEST_F(ConvolutionSlices, AreReadAndWrittenInPlaceByCompiledEngines) {
  const Example example(split_and_concat("LeakyRelu(_)"));
  for (const Precision precision : {Precision::TF32, Precision::Float16}) {
    const auto program = compile(example.graph, {.precision = precision});
    EXPECT_EQ(example.difference_of(*program, 5e-3), "");
    const Inspection inspection = program->inspect();
    // The four convolutions, and a change of layout at each end.
    if (is_pretended()) {
      EXPECT_EQ(inspection.device.launches, 6) << inspection.graph;
    }
  }
}

TEST_F(ConvolutionSlices, AreWrittenByTheEpilogueOfSilu) {
  const Example example(split_and_concat("QuickGelu(_) {alpha=1}"));
  const auto program = compile(example.graph, {.precision = Precision::Float16});
  EXPECT_EQ(example.difference_of(*program, 5e-3), "");
  EXPECT_EQ(std::ranges::count(program->inspect().steps, "cudnn:plain:0", &StepReport::kernel), 4);
}

TEST_F(ConvolutionSlices, AreKeptFromPrecompiledEngines) {
  const Example example(split_and_concat("Relu(_)"));
  EXPECT_EQ(example.difference_of(*compile(example.graph)), "");
  const auto program = compile(example.graph, {.precision = Precision::Float16});
  EXPECT_EQ(example.difference_of(*program, 5e-3), "");
  EXPECT_EQ(std::ranges::count(program->inspect().steps, "cudnn:fused:0", &StepReport::kernel), 3);
}

}  // namespace
}  // namespace graphopt::test
