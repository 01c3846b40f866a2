#include <gmock/gmock.h>

#include "file_fuzzers/target.h"
#include "onnx/text_models.h"

// Files that once crashed, hung, or were taken though they are wrong.

namespace graphopt::fuzz {
namespace {

using testing::HasSubstr;

std::string refusal_of_graph(const std::string& graph) { return kTextIr.refusal_of(graph + "\noutput %y"); }

std::string refusal_of_model(const std::string& graph) {
  return kImporter.refusal_of(test::onnx_model(graph).SerializeAsString());
}

// No shape rule runs on an input of unknown rank, so the passes meet constants and attributes unchecked.
TEST(Finds, BehindAnInputOfUnknownRank) {
  for (const char* nodes :
       {"%c = Conv(%x, float32[4,2,1,1]{...}, float32[1]{...})\n"
        "%y = BatchNormalization(%c, float32[4]{...}, float32[4]{...}, float32[64]{...}, float32[4]{...})",
        "%m = Mul(%x, float32[]{2})  %y = Conv(%m, float32[]{1}) {group=7}",
        "%q = QuantizeLinear(%x, float32[]{1})  %y = MaxPool(%q) {pads=[1,1]}",
        "input %i: float32[1,1,4,4]  %p = Pad(%i, int64[8]{0,0,1,1,0,0,1,1})  %y = Conv(%p, %x) {pads=[0]}"})
    EXPECT_NE(refusal_of_graph(std::string("input %x: float32[*]\n") + nodes), "") << nodes;
}

TEST(Finds, AttributesOutOfAllMeasure) {
  const auto expect_refusal = [](const std::string& nodes, const std::string& cause) {
    EXPECT_THAT(refusal_of_graph("input %x: float32[1,1,1]\n" + nodes), HasSubstr(cause)) << nodes;
  };
  expect_refusal("%y = LpPool(%x) {kernel_shape=[1], p=0}", "p must be at least 1");
  // Its kernel visits only the part of the window that meets the input.
  EXPECT_EQ(refusal_of_graph("input %x: float32[1,1,1]  %y = LpPool(%x) {kernel_shape=[2000000001], "
                             "pads=[1000000000,1000000000]}"),
            "");
  expect_refusal("%y = RandomNormalLike(%x) {dtype=99}", "names no element type");
  expect_refusal(
      "%y = RoiAlign(float32[1,1,2,2]{...}, float32[1,4]{...}, int64[1]{0}) {sampling_ratio=1000000}",
      "sampling_ratio");
}

TEST(Finds, AResultPastTheLimitIsRefusedBeforeItsKernelIsMade) {
  EXPECT_THAT(refusal_of_graph("input %x: float32[1]  %y = Expand(%x, int64[2]{2147483647,5})"),
              HasSubstr("max_memory_bytes"));
}

TEST(Finds, AConstantPastTheLimitIsNotFilledIn) {
  EXPECT_THAT(refusal_of_graph("%y = Neg(float32[56,1666666666]{...})"), HasSubstr("max_memory_bytes"));
}

TEST(Finds, ASignedShiftIsNotGuessedAt) {
  EXPECT_THAT(refusal_of_graph(R"(input %x: int64[1]  %y = BitShift(%x, %x) {direction="RIGHT"})"),
              HasSubstr("unsigned"));
}

TEST(Finds, ASealedIndexThatEndsEarlyIsDamage) {
  const std::string index = kCompiledFile.seeds().at(1);
  for (const size_t size : {size_t{0}, index.size() / 2})
    EXPECT_THAT(kCompiledFile.refusal_of(index.substr(0, size)), HasSubstr("damaged"));
}

TEST(Finds, AMisspelledBranchIsNotTakenForTheOther) {
  EXPECT_THAT(refusal_of_model(R"((bool c, float x) => (float y) {
    y = If <else_branch = e () => (float a) { a = Neg(x) }, than_branch = t () => (float b) { b = Abs(x) }> (c) })"),
              HasSubstr("than_branch"));
}

}  // namespace
}  // namespace graphopt::fuzz
