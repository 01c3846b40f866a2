#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "base/format.h"
#include "common/graphs.h"

namespace graphopt::test {
namespace {

using testing::ElementsAre;

/// The kernels of the steps that copy or might have. The bits must be those of a run with no pass.
std::vector<std::string> copies_in(const std::string& nodes, std::string_view shape = "[1,4,3]") {
  const ir::Graph graph =
      parse_graph(text("input %x: float32{} %a = Sigmoid(%x) %b = Tanh(%x) {} output %y", shape, nodes));
  const NamedTensors inputs = random_inputs(graph);
  const std::vector<Tensor> expected = compile(graph, {.passes = PassSet::none()})->run(inputs);
  const PassSet aliasing = PassSet::none().enable("ConcatInPlace");
  const auto program = compile(graph, {.passes = PassSet(aliasing).enable("MemoryReuse")});
  EXPECT_EQ(difference(program->run(inputs), expected, 0), "") << nodes;
  EXPECT_EQ(difference(compile(graph, {.passes = aliasing})->run(inputs), expected, 0), "") << nodes;

  std::vector<std::string> kernels;
  for (const StepReport& step : program->inspect().steps) {
    if (step.op == "Concat" || step.op == "Split" || step.op == "Slice") kernels.push_back(step.kernel);
  }
  return kernels;
}

TEST(ConcatInPlace, JoinsAndCutsWithoutCopies) {
  EXPECT_THAT(copies_in("%c = Concat(%a, %b) {axis=1} %y = Relu(%c)"), ElementsAre("view"));
  EXPECT_THAT(copies_in("%s = Slice(%a, int64[1]{1}, int64[1]{3}, int64[1]{1}) %y = Relu(%s)"),
              ElementsAre("view"));
  EXPECT_THAT(copies_in("%p, %q = Split(%a, int64[2]{1,3}) {axis=1} %r = Tanh(%q) %c = Concat(%p, %q, %r) "
                        "{axis=1} %y = Relu(%c)"),
              ElementsAre("view", "view"));
}

TEST(ConcatInPlace, CopiesWhatCannotLieInPlace) {
  const auto concat = [](std::string_view inputs) {
    return text("%c = Concat({}) {{axis=1}} %y = Relu(%c)", inputs);
  };
  EXPECT_THAT(copies_in(concat("%a, %b"), "[2,4,3]"), ElementsAre("copy:concat"));
  EXPECT_THAT(copies_in(concat("%a, %a")), ElementsAre("copy:concat"));
  EXPECT_THAT(copies_in(concat("%a, %x")), ElementsAre("copy:concat"));
  EXPECT_THAT(copies_in(concat("%a, %b") + " output %b"), ElementsAre("copy:concat"));
  EXPECT_THAT(copies_in("%p, %q = Split(%a, int64[2]{2,2}) {axis=1}" + concat("%q, %p")),
              ElementsAre("view", "copy:concat"));
  EXPECT_THAT(copies_in("%s = Slice(%a, int64[1]{0}, int64[1]{4}, int64[1]{1}, int64[1]{2}) %y = Relu(%s)"),
              ElementsAre("copy:mapped"));
}

TEST(ConcatInPlace, ChangesNoBitOfRandomGraphs) {
  Random random(17);
  size_t views = 0;
  for (int trial = 0; trial < 150; ++trial) {
    std::vector<std::pair<std::string, size_t>> values{{"%a", 4}, {"%b", 4}};  // With their channels.
    std::string nodes;
    for (int i = 0; i < 10; ++i) {
      const auto [first, channels] = values[random() % values.size()];
      const auto [second, more] = values[values.size() - 1 - random() % 2];
      const std::string name = text("%v{}", i);
      const size_t kind = random() % 4;
      if (kind == 0) {
        nodes += text(" {} = Concat({}, {}) {{axis=1}}", name, first, second);
        values.emplace_back(name, channels + more);
      } else if (kind == 1 && channels > 1) {
        nodes += text(" {0}, {0}b = Split({1}, int64[2]{{1,{2}}}) {{axis=1}}", name, first, channels - 1);
        values.insert(values.end(), {{name, 1}, {name + "b", channels - 1}});
      } else {
        nodes += channels == more || more == 1 ? text(" {} = Sub({}, {})", name, first, second)
                                               : text(" {} = Tanh({})", name, first);
        values.emplace_back(name, channels);
      }
    }
    nodes += text(" %y = Concat({}, {}, {}) {{axis=1}}", values.back().first,
                  values[random() % values.size()].first, values[values.size() / 2].first);
    views += std::ranges::count(copies_in(nodes), "view");
  }
  EXPECT_GT(views, 150);
}

}  // namespace
}  // namespace graphopt::test
