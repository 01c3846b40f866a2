#include "platform/memory.h"
#include <array>
#include <memory>

#include "common/expectations.h"
#include "common/graphs.h"
#include "runtime/program.h"
#include "tensor/elements.h"

namespace graphopt::runtime {
namespace {

TEST(Workspaces, ThoseOfABurstGoUnlessBurstsRecur) {
  const target::DeviceApi host;
  const WorkspacePool pool(host);
  const auto burst = [&] {
    const auto first = pool.borrow();
    const auto second = pool.borrow();
  };
  const auto runs_until_a_drop = [&] {
    size_t runs = 0;
    for (; runs < 2 * Retention::kPeriod && !pool.drop_idle(); ++runs) pool.borrow();
    return runs;
  };
  burst();
  EXPECT_EQ(runs_until_a_drop(), 15);
  EXPECT_EQ(runs_until_a_drop(), 2 * Retention::kPeriod);
  burst();
  EXPECT_EQ(runs_until_a_drop(), Retention::kPeriod - 1);
}

TEST(HugeInput, LeavesNoPlanBehindUnlessItWasPrepared) {
  if (kIsMemoryWatched) GTEST_SKIP() << "the arena stays in the heap";
  const ir::Graph graph = test::parse_graph(R"(
      input %x: float32[1,1,H,W]
      %tall = Concat(%x, %x, %x, %x) {axis=2}
      %y = Conv(%tall, float32[1,1,1,1]{2}) {strides=[64,64]}
      output %y)");
  const Tensor huge(ElementType::Float32, {1, 1, 2200, 2000});
  const NamedTensors small = test::random_inputs(graph, {{"H", 5}, {"W", 6}});
  for (const bool prepares : {false, true}) {
    const auto program = test::compile(graph, {.threads = 1, .passes = PassSet::none()});
    if (prepares) program->prepare({{"x", huge.shape()}});
    program->run({{"x", huge}});
    const std::array shapes{&huge.shape()};
    const SubgraphExecutor& whole = *program->model().executor_for(shapes).whole();
    std::weak_ptr plan = whole.class_plan_for({shapes});
    if (plan.expired()) plan = whole.exact_plan_for({shapes});
    ASSERT_FALSE(plan.expired());
    EXPECT_EQ(test::disagreement(*program, graph, small), "");
    EXPECT_EQ(plan.expired(), !prepares);
  }
}

TEST(Guards, TheGraphKeptForThemSharesTheWeightsThatWereJoined) {
  const ir::Graph graph = test::parse_graph(R"(
      input %x: float32[N,8]  input %z: float32[N,8]
      %a = MatMul(%x, float32[8,5]{...})
      %b = MatMul(%x, float32[8,7]{...})
      %c = Neg(%z)
      output %a  output %b  output %c)");
  const auto program = test::compile(graph, {.threads = 1});
  NamedTensors inputs = test::random_inputs(graph, {{"N", 3}});
  EXPECT_EQ(test::disagreement(*program, graph, inputs), "");
  for (const ir::Value* weight : program->model().optimized().prepared().imported->constants()) {
    const Tensor made = weight->constant()->tensor();
    EXPECT_NE(weight->constant()->tensor().raw_data(), made.raw_data());
  }
  const std::vector<Tensor> expected = program->run(inputs);
  inputs[1].second = Tensor(ElementType::Float32, {4, 8});
  const std::vector<Tensor> unguarded = program->run(inputs);
  EXPECT_EQ(test::difference({unguarded[0], unguarded[1]}, {expected[0], expected[1]}, test::kLayerTolerance),
            "");
}

TEST(Guards, TheGraphKeptForThemSharesTheWeightsThatWereReshapedAndTransposed) {
  const std::string source = R"(
      input %x: float32[N,40]  input %z: float32[N,8]
      %rows = Reshape(float32[50,4,10]{...}, int64[2]{50,40})  %columns = Transpose(%rows)
      %a = MatMul(%x, %columns)  %c = Neg(%z)
      output %a  output %c)";
  const ir::Graph graph = test::parse_graph(source);
  const auto program = test::compile(graph, {.threads = 1});
  NamedTensors inputs = test::random_inputs(graph, {{"N", 3}});
  const Tensor expected = program->run(inputs)[0];
  const auto made_anew = [](const ir::Value* weight) {
    const Tensor made = weight->constant()->tensor();
    return weight->constant()->tensor().raw_data() != made.raw_data();
  };
  EXPECT_EQ(std::ranges::count_if(program->model().optimized().prepared().imported->constants(), made_anew),
            1);
  inputs[1].second = Tensor(ElementType::Float32, {4, 8});
  EXPECT_EQ(test::difference({program->run(inputs)[0]}, {expected}, test::kLayerTolerance), "");
}

TEST(CallersTensors, InputsMayOverlapEachOtherButNoOutput) {
  const auto program = test::compile(test::parse_graph(R"(
      input %long: float32[8]  input %short: float32[2]
      %a = Neg(%short)  %b = Abs(%short)
      output %a  output %b)"),
                                     {.threads = 1});
  std::vector<float> memory(12);
  const auto run = [&](size_t a, size_t b) {
    std::vector<Tensor> outputs{Tensor::view(&memory[a], {2}), Tensor::view(&memory[b], {2})};
    program->run({{"long", Tensor::view(memory.data(), {8})}, {"short", Tensor::view(&memory[1], {2})}},
                 outputs);
  };
  EXPECT_NO_THROW(run(10, 8));
  EXPECT_THAT([&] { run(10, 7); }, fails_with(ErrorCode::InvalidInput, R"("b" overlaps the input "long")"));
  EXPECT_THAT([&] { run(9, 8); }, fails_with(ErrorCode::InvalidInput, R"("b" overlaps the output "a")"));
}

}  // namespace
}  // namespace graphopt::runtime
