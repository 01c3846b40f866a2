#include <gtest/gtest.h>

#include <string>

#include "allocations/operator_new.h"
#include "base/format.h"
#include "common/graphs.h"
#include "passes/manager.h"
#include "tensor/elements.h"

// Allocations stand for work, as they can be counted.

namespace graphopt::test {
namespace {

std::string for_each_number(int count, absl::FunctionRef<std::string(int)> line) {
  std::string lines;
  for (int i = 0; i < count; ++i) lines += line(i);
  return lines;
}

/// A load and a run, of a graph of some size and of four times that.
void expect_linear(absl::FunctionRef<std::string(int)> source) {
  constexpr int kSize = 40;
  const auto work_for = [&](int count) {
    const ir::Graph graph = parse_graph(source(count));
    const NamedTensors inputs = random_inputs(graph);
    return allocations_in([&] { compile(graph, {.threads = 1})->run(inputs); });
  };
  const size_t small = work_for(kSize);
  EXPECT_LT(work_for(4 * kSize), 5 * small);
}

TEST(Growth, OfAFanOfOneOpWithOtherAttributes) {
  expect_linear([](int count) {
    return "input %x: float32[8] " +
           for_each_number(count, [](int i) { return text("%t{0} = Elu(%x) {{alpha={0}.5}} ", i); }) +
           "%y = Concat(%x" + for_each_number(count, [](int i) { return text(", %t{}", i); }) +
           ") {axis=0} output %y";
  });
}

TEST(Growth, OfAChainOfInsertions) {
  expect_linear([](int count) {
    return "input %x: float32[8] %s0 = SequenceEmpty() " +
           for_each_number(count, [](int i) { return text("%s{} = SequenceInsert(%s{}, %x) ", i + 1, i); }) +
           text("%y = ConcatFromSequence(%s{}) output %y", count);
  });
}

TEST(Growth, OfALoopThatInsertsErasesAndReads) {
  expect_linear([](int count) {
    return text("%count = int64[]{{{}}}", count) + R"(
            input %x: float32[8]
            %empty = SequenceEmpty()
            %all, %rows = Loop(%count, none, %empty, %x) {captures=1} graph {
              input %i: int64[]  input %going: bool[]  input %s: sequence(float32)  input %v: float32[8]
              %front = SequenceInsert(%s, %v, int64[]{0})
              %both = SequenceInsert(%front, %v, %i)
              %next = SequenceErase(%both)
              %row = SequenceAt(%next, %i)
              output %going  output %next  output %row }
            %y = SequenceLength(%all)
            output %y  output %rows)";
  });
}

TEST(Growth, OfTheReportsOfBodiesThatDeclineARewrite) {
  const auto work_for = [](size_t bodies) {
    passes::ReportTotal total;
    const size_t work = allocations_in([&] {
      for (size_t body = 0; body < 2 * bodies; ++body)
        total.add({{.declined = {{std::to_string(body / 2), "it has another reader"}}}});
    });
    EXPECT_EQ(std::move(total).take()[0].declined.size(), bodies);
    return work;
  };
  EXPECT_LT(work_for(80), 5 * work_for(20));
}

TEST(Growth, AnIterationOnKnownShapesAllocatesLittleButItsResults) {
  const auto program = compile(parse_graph(R"(
      input %count: int64[]  input %x: float32[8]
      %y = Loop(%count, none, %x) graph {
        input %i: int64[]  input %going: bool[]  input %v: float32[8]
        %t = Tanh(%v)
        output %going  output %t }
      output %y)"),
                               {.threads = 1});
  const auto allocations_for = [&](int count) {
    const NamedTensors inputs{{"count", make_scalar(ElementType::Int64, count)},
                              {"x", Tensor(ElementType::Float32, {8})}};
    return allocations_in([&] { program->run(inputs); });
  };
  allocations_for(1);
  EXPECT_LE(allocations_for(101) - allocations_for(1), 100 * 8);
}

}  // namespace
}  // namespace graphopt::test
