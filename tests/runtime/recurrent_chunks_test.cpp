#include <cmath>
#include <string>

#include "base/format.h"
#include "common/expectations.h"
#include "common/graphs.h"

namespace graphopt::runtime {
namespace {

struct RecurrentCase {
  std::string_view op;
  int64_t gates;
  std::string_view direction;
  bool has_states;
  std::string_view extra;
};

constexpr RecurrentCase kRecurrentCases[] = {
    {"LSTM", 4, "forward", false, ""},     {"LSTM", 4, "bidirectional", true, ""},
    {"GRU", 3, "reverse", true, ""},       {"GRU", 3, "bidirectional", false, ", linear_before_reset=1"},
    {"RNN", 1, "bidirectional", true, ""},
};

/// The weights are seeded, and few enough that rounding errors die out over time.
ir::Graph recurrent_graph(const RecurrentCase& layer, std::string_view steps, int64_t batch, int64_t size) {
  const int64_t ways = layer.direction == "bidirectional" ? 2 : 1;
  const bool has_cell = layer.op == "LSTM";
  const std::string state = text("float32{}{{...}}", Shape{ways, batch, size});
  return test::parse_graph(text(
      R"(input %x: float32[{},{},3]
         %y, %last{} = {}(%x, float32{}{{...}}, float32{}{{...}}, float32{}{{...}}{}) {{direction="{}"{}}}
         output %y  output %last {})",
      steps, batch, has_cell ? ", %cell" : "", layer.op, Shape{ways, layer.gates * size, 3},
      Shape{ways, layer.gates * size, size}, Shape{ways, 2 * layer.gates * size},
      layer.has_states ? ", none, " + state + (has_cell ? ", " + state : "") : "", layer.direction,
      layer.extra, has_cell ? "output %cell" : ""));
}

TEST(RecurrentChunks, OneKernelServesEveryLength) {
  for (const RecurrentCase& layer : kRecurrentCases) {
    for (const int64_t batch : {1, 3}) {
      const ir::Graph graph = recurrent_graph(layer, "S", batch, 2);
      const auto program = test::compile(graph, {.threads = 2});
      for (const int64_t steps : {2, 7, 64, 259, 5}) {
        EXPECT_EQ(test::disagreement(*program, graph, test::random_inputs(graph, {{"S", steps}})), "")
            << layer.op << ' ' << layer.direction << ' ' << steps;
      }
      EXPECT_EQ(program->model().cached_plans(), 1);
      const Shape shape{9, batch, 3};
      const Preview preview = program->model().preview(std::vector{&shape});
      EXPECT_THAT(preview.at(0).plan.compiled->plan().steps.at(0).kernel->info().name,
                  testing::Eq("vector:recurrent"));
    }
  }
}

// At this batch, a chunk has some dozens of steps.
TEST(RecurrentChunks, ALongFixedSequenceHasAShorterLastChunk) {
  const ir::Graph graph = recurrent_graph({"RNN", 1, "reverse", true, ""}, "101", 64, 1);
  EXPECT_EQ(test::disagreement(*test::compile(graph, {.threads = 2}), graph, test::random_inputs(graph)), "");
}

TEST(RecurrentChunks, KeepNaN) {
  const ir::Graph graph = recurrent_graph(kRecurrentCases[0], "S", 1, 2);
  Tensor x(ElementType::Float32, {5, 1, 3});
  x.data<float>()[7] = NAN;
  const Tensor y = test::compile(graph, {.threads = 2})->run({{"x", x}})[0];
  EXPECT_FALSE(std::isnan(y.data<float>()[3]));
  EXPECT_TRUE(std::isnan(y.data<float>()[4]));
  EXPECT_TRUE(std::isnan(y.data<float>()[9]));
}

}  // namespace
}  // namespace graphopt::runtime
