#include <gtest/gtest.h>

#include "common/graphs.h"
#include "tensor/elements.h"

// A run hands over some results without a copy, and keeps some values as views. No caller may notice.

namespace graphopt::test {
namespace {

/// Returns the results, having checked that writing to one changes neither another nor an input.
std::vector<Tensor> separate_results(std::string_view source, const NamedTensors& inputs) {
  std::vector<Tensor> results =
      compile(parse_graph(source), {.threads = 3, .passes = PassSet::none()})->run(inputs);
  std::vector<const Tensor*> others;
  for (const auto& [name, input] : inputs) others.push_back(&input);
  for (const Tensor& result : results) {
    EXPECT_FALSE(result.is_read_only());
    const auto start = reinterpret_cast<uintptr_t>(result.raw_data());
    for (const Tensor* other : others) {
      const auto other_start = reinterpret_cast<uintptr_t>(other->raw_data());
      EXPECT_TRUE(start >= other_start + other->byte_size() || other_start >= start + result.byte_size());
    }
    others.push_back(&result);
  }
  return results;
}

TEST(HandedResults, PartsOfASequenceShareNothing) {
  const Tensor x = make_list({1, 2, 3, 4, 5, 6}).reshaped({3, 2});
  const std::vector<Tensor> results = separate_results(R"(
      input %x: int64[3,2]
      %s = SplitToSequence(%x) {keepdims=0}
      %row = SequenceAt(%s, int64[]{1})
      %t = ConcatFromSequence(%s) {axis=1, new_axis=1}
      output %row output %t output again = %t)",
                                                       {{"x", x}});
  EXPECT_TRUE(identical(results[0], make_list({3, 4})));
  EXPECT_TRUE(identical(results[1], make_list({1, 3, 5, 2, 4, 6}).reshaped({2, 3})));
}

TEST(HandedResults, RowsOfAnyLengthAreCutAndJoined) {
  Random random(1);
  for (const char* length : {"1", "2", "3", "4", "8", "16"}) {
    const Tensor x = random_tensor(ElementType::Int8, {300, 21}, random);
    const std::string source = std::string("input %x: int8[300,21] %s = SplitToSequence(%x, int64[]{") +
                               length + "}) {axis=1} %y = ConcatFromSequence(%s) {axis=1} output %y";
    EXPECT_TRUE(identical(separate_results(source, {{"x", x}})[0], x)) << length;
  }
}

TEST(HandedResults, ALargeViewOfAnInputIsCopied) {
  Random random(1);
  const Tensor x = random_tensor(ElementType::Int64, {40001}, random);
  EXPECT_TRUE(
      identical(separate_results("input %x: int64[40001] %y = Identity(%x) output %y", {{"x", x}})[0], x));
}

TEST(HandedResults, ABranchMayPassItsInputOn) {
  for (const double condition : {0, 1}) {
    const std::vector<Tensor> results =
        separate_results(R"(
        input %c: bool[] input %x: int64[2]
        %a, %b = If(%c, %x) graph { input %v: int64[2] %n = Neg(%v) output %n output twice = %n }
                            graph { input %v: int64[2] %s = SequenceConstruct(%v) %e = SequenceAt(%s, int64[]{0})
                                    %n = Abs(%v) output %n output %e }
        output %a output %b)",
                         {{"c", make_scalar(ElementType::Bool, condition)}, {"x", make_list({1, 2})}});
    for (const Tensor& result : results)
      EXPECT_TRUE(identical(result, condition == 0 ? make_list({1, 2}) : make_list({-1, -2})));
  }
}

}  // namespace
}  // namespace graphopt::test
