#include <atomic>
#include <set>
#include <thread>

#include "common/expectations.h"
#include "ir/attribute.h"
#include "onnx/text_models.h"
#include "tensor/elements.h"

namespace graphopt {
namespace {

using namespace std::chrono_literals;
using ir::tensor_literal;
using test::onnx_model;
using testing::ElementsAre;

Tensor floats(const std::vector<float>& values) { return Tensor::copy_of(values, {std::ssize(values)}); }
Tensor count(double number) { return make_scalar(ElementType::Int64, number); }
Tensor truth(bool value) { return make_scalar(ElementType::Bool, value ? 1 : 0); }

/// With the passes on and off.
class Staged : public testing::TestWithParam<bool> {
 protected:
  static Session load(const std::string& graph, SessionOptions options = {}) {
    if (!GetParam()) options.passes = PassSet::none();
    options.verify_passes = options.cache_dir.empty();
    return test::load(onnx_model(graph), options);
  }
};

INSTANTIATE_TEST_SUITE_P(Passes, Staged, testing::Bool());

// The inner body reads from both graphs around it, and a node that comes later in the file.
constexpr const char* kGrowing = R"((int64 n, float[N] x) => (float[] y, float[] sums) <float[1] ten = {10}> {
    y, sums = Loop(n, , x) <body = b (i, going, v) => (going, longer, sum) {
      zero = Constant<value_int=0>()
      first = Equal(i, zero)
      more = If(first) <then_branch = t () => (ten) {}, else_branch = e () => (r) { s = ReduceMax(v)  r = Add(s, step) }>
      longer = Concat<axis=0>(v, more)
      sum = ReduceSum<keepdims=0>(longer)
    }>
    step = ReduceMin(x) })";

TEST_P(Staged, ALoopCapturesAndChangesShapes) {
  const TemporaryFolder cache;
  for (const char* outcome : {"miss", "hit"}) {
    const Session session = load(kGrowing, {.max_cached_plans = 2, .cache_dir = cache.path()});
    EXPECT_THAT(session.inspect().cache, testing::StartsWith(outcome));
    const std::vector<Tensor> outputs = session.run({{"n", count(3)}, {"x", floats({2, 3})}});
    EXPECT_EQ(tensor_literal(outputs[0]), "float32[5]{2,3,10,12,14}");
    EXPECT_EQ(tensor_literal(outputs[1]), "float32[3]{15,27,41}");
  }
}

TEST_P(Staged, OutputsAliasNothing) {
  const Tensor x = floats({2, 3});
  const std::vector<Tensor> outputs = load(kGrowing).run({{"n", count(0)}, {"x", x}});
  EXPECT_EQ(tensor_literal(outputs[0]), "float32[2]{2,3}");
  EXPECT_NE(outputs[0].raw_data(), x.raw_data());
  EXPECT_EQ(outputs[1].size(), 0);
}

TEST_P(Staged, WritesIntoTheCallersTensors) {
  const Session session = load(kGrowing);
  std::vector<float> y(3);
  std::vector<Tensor> outputs{Tensor::view(y, {3}), {}};
  session.run({{"n", count(1)}, {"x", floats({2, 3})}}, outputs);
  EXPECT_THAT(y, ElementsAre(2, 3, 10));
  EXPECT_THAT(
      [&] { session.run({{"n", count(2)}, {"x", floats({2, 3})}}, outputs); },
      fails_with(ErrorCode::InvalidInput, "is float32[4], but the tensor given for it is float32[3]"));
}

TEST_P(Staged, ManyThreadsShareOneSession) {
  const Session session = load(kGrowing, {.max_cached_plans = 2});
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int n = 1; n <= 4; ++n) {
    threads.emplace_back([&, n] {
      for (int i = 0; i < 5; ++i)
        EXPECT_EQ(elements_of<float>(session.run({{"n", count(n)}, {"x", floats({1})}})[0]).back(), 9 + n);
    });
  }
}

TEST_P(Staged, AProfileLooksIntoBodies) {
  const Profile profile = load(kGrowing).profile({{"n", count(3)}, {"x", floats({2, 3})}}, 2);
  for (const char* op : {"Loop", "If", "Concat", "ReduceMax"})
    EXPECT_EQ(std::ranges::count(profile.steps, op, &StepReport::op), 1) << op;
}

TEST_P(Staged, ABranchNeedOnlyFitWhenItIsTaken) {
  const Session session = load(R"((bool c, float[3] x) => (float[] y) {
      y = If(c) <then_branch = t () => (s) { z = Constant<value_ints=[0]>()  s = Squeeze(x, z) }, else_branch = e () => (n) { n = Neg(x) }> })");
  EXPECT_EQ(tensor_literal(session.run({{"c", truth(false)}, {"x", floats({1, 2, 3})}})[0]),
            "float32[3]{-1,-2,-3}");
  EXPECT_THAT([&] { session.run({{"c", truth(true)}, {"x", floats({1, 2, 3})}}); },
              fails_with(ErrorCode::InvalidInput, R"(node "s" (Squeeze))"));
}

TEST_P(Staged, AnEndlessLoopCanBeStopped) {
  const Session session =
      load("(float[1] x) => (float[1] y) { y = Loop(, , x) <body = b (i, going, v) => (going, v) {}> }");
  const NamedTensors inputs{{"x", floats({1})}};
  EXPECT_THAT([&] { session.run(inputs, {.deadline = std::chrono::steady_clock::now() + 20ms}); },
              fails_with(ErrorCode::Cancelled, "deadline"));
  std::atomic<bool> cancel = false;
  const std::jthread other([&] {
    std::this_thread::sleep_for(20ms);
    cancel = true;
  });
  EXPECT_THAT([&] { session.run(inputs, {.cancel = &cancel}); },
              fails_with(ErrorCode::Cancelled, "cancelled"));
}

TEST_P(Staged, AnEndlessCollectionMeetsTheMemoryLimit) {
  const Session session =
      load("(float[1] x) => (float[] y) { y = Loop(, ) <body = b (i, going) => (going, x) {}> }",
           {.limits = {.max_memory_bytes = 100'000}});
  EXPECT_THAT([&] { session.run({{"x", floats({1})}}); },
              fails_with(ErrorCode::OutOfMemory, "max_memory_bytes"));
}

TEST_P(Staged, PlansWhatComesBeforeADataDependentShape) {
  const Session session =
      load("(float[N] x) => (int64[] y) { r = Relu(x)  where = NonZero(r)  y = Neg(where) }");
  const std::vector<StepReport> steps = session.inspect({{"x", {3}}}).steps;
  ASSERT_EQ(steps.size(), 3);
  EXPECT_EQ(steps[0].output, "float32[3]");
  EXPECT_EQ(steps[2].kernel, "deferred");
  EXPECT_EQ(tensor_literal(session.run({{"x", floats({-1, 2, 3})}})[0]), "int64[1,2]{-1,-2}");
  EXPECT_EQ(tensor_literal(session.run({{"x", floats({-1, -2, 0})}})[0]), "int64[1,0]{}");
}

TEST_P(Staged, RandomOpsAreNeitherFoldedNorMerged) {
  const Session session = load(
      "() => (float[] y) { a = RandomUniform<shape=[8]>()  b = RandomUniform<shape=[8]>()  y = Sub(a, b) }");
  const std::vector<float> first = elements_of<float>(session.run({})[0]);
  EXPECT_NE(first, std::vector<float>(8));
  EXPECT_NE(first, elements_of<float>(session.run({})[0]));
}

// An If in a Scan in a Loop, so 3 * 4 draws of 64 numbers.
std::string nested_draws(const std::string& draw) {
  return R"((float[4,1,64] x, bool c) => (float[] y) <int64 three = {3}, float half = {0.5}, float[1,64] shared = {)" +
         join(std::vector(64, 1), ",", [](int one) { return std::to_string(one); }) + R"(}> {
    y = Loop(three, ) <body = b (i, going) => (going, rows) {
      rows = Scan(x) <num_scan_inputs = 1, body = s (row) => (chosen) {
        chosen = If(c) <then_branch = t () => (r) { drawn = )" +
         draw + R"(  r = Cast<to=1>(drawn) }, else_branch = e () => (row) {}> }> }> })";
}

TEST_P(Staged, SeededDrawsAreNewInEachIterationAndTheSameInEachRun) {
  const NamedTensors inputs{{"x", Tensor(ElementType::Float32, {4, 1, 64})}, {"c", truth(true)}};
  for (const char* draw :
       {"RandomUniform<seed=1.0, shape=[1,64]>()", "RandomNormalLike<seed=1.0>(shared)",
        "Multinomial<seed=1.0, sample_size=64>(shared)", "Dropout<seed=1>(shared, half, c)",
        "Bernoulli<seed=1.0>(p)  p = Mul(shared, half)"}) {
    const TemporaryFolder cache;
    const Session session = load(nested_draws(draw), {.cache_dir = cache.path()});
    const std::vector<float> all = elements_of<float>(session.run(inputs)[0]);
    std::set<std::vector<float>> draws;
    for (auto first = all.begin(); first != all.end(); first += 64) draws.emplace(first, first + 64);
    EXPECT_EQ(draws.size(), 12) << draw;

    const auto repeats = [&](const Session& again) {
      EXPECT_EQ(elements_of<float>(again.run(inputs)[0]), all) << draw;
    };
    const std::jthread other([&] { repeats(session); });
    repeats(session);
    repeats(load(nested_draws(draw), {.cache_dir = cache.path()}));
    repeats(test::load(onnx_model(nested_draws(draw)), {.backend = "reference"}));
  }
}

TEST_P(Staged, CarriesSequencesAndOptionals) {
  const Session session = load(R"((seq(float) s, optional(float) o) => (seq(float) y) {
      has = OptionalHasElement(o)
      y = If(has) <then_branch = t () => (r) { v = OptionalGetElement(o)  r = SequenceInsert(s, v) }, else_branch = e () => (r) { r = SequenceErase(s) }> })");
  EXPECT_EQ(session.inputs()[1].kind, ValueKind::OptionalTensor);
  const AnyValue two = std::vector{floats({1}), floats({2, 3})};
  EXPECT_EQ(session.run_values({{"s", two}})[0].sequence().size(), 1);
  const std::vector<Tensor> three = session.run_values({{"s", two}, {"o", floats({4})}})[0].sequence();
  EXPECT_EQ(tensor_literal(three.at(2)), "float32[1]{4}");
  EXPECT_NE(three[0].raw_data(), two.sequence()[0].raw_data());

  EXPECT_THAT([&] { session.run({}); }, fails_with(ErrorCode::InvalidArgument, "run_values()"));
  EXPECT_THAT([&] { session.run_values({}); },
              fails_with(ErrorCode::InvalidInput, "sequence(float32), is missing"));
  EXPECT_THAT([&] { session.run_values({{"s", floats({1})}}); },
              fails_with(ErrorCode::InvalidInput, "is a tensor"));
  EXPECT_THAT([&] { session.run_values({{"s", std::vector{count(1)}}}); },
              fails_with(ErrorCode::InvalidInput, "is int64"));
  EXPECT_THAT([&] { session.run_values({{"s", std::vector<Tensor>()}}); },
              fails_with(ErrorCode::InvalidInput, "out of range"));
}

}  // namespace
}  // namespace graphopt
