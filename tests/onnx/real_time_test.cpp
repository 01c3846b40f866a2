#include <graphopt/graphopt.h>

#include <cmath>

#include "common/expectations.h"
#include "onnx/text_models.h"

namespace graphopt::test {
namespace {

using testing::ElementsAre;

onnx::ModelProto logarithm() { return onnx_model("(float[N] x) => (float[N] y) { a = Log(x) y = Neg(a) }"); }

NamedTensors ones(int64_t count, float last = 1) {
  std::vector<float> values(count, 1);
  values.back() = last;
  return {{"x", Tensor::copy_of(values, {count})}};
}

TEST(RunAsync, FillsTheCallersOutputsInOrder) {
  const Session session =
      load(logarithm(), {.pool = std::make_shared<ThreadPool>(ThreadPoolOptions{.threads = 3})});
  EXPECT_EQ(session.threads(), 3);
  std::vector<float> result(1);
  auto first = session.run_async(ones(1, 2), {Tensor::view(result, {1})});
  auto second = session.run_async(ones(1, 4), {Tensor::view(result, {1})});
  EXPECT_EQ(second.get()[0].raw_data(), result.data());
  EXPECT_EQ(first.wait_for(std::chrono::seconds(0)), std::future_status::ready);
  EXPECT_NEAR(result[0], -std::log(4), 1e-6);
}

TEST(RunAsync, AFailureGoesToItsOwnFuture) {
  const Session session = load(logarithm());
  const std::atomic<bool> cancel = true;
  auto wrong = session.run_async({});
  auto late = session.run_async(ones(2), {}, {.deadline = std::chrono::steady_clock::now()});
  auto cancelled = session.run_async(ones(2), {}, {.cancel = &cancel});
  auto right = session.run_async(ones(2));
  const auto code_of = [](std::future<std::vector<Tensor>>& future) {
    try {
      future.get();
    } catch (const Error& error) {
      return std::optional(error.code());
    }
    return std::optional<ErrorCode>();
  };
  EXPECT_EQ(code_of(wrong), ErrorCode::InvalidInput);
  EXPECT_EQ(code_of(late), ErrorCode::Cancelled);
  EXPECT_EQ(code_of(cancelled), ErrorCode::Cancelled);
  EXPECT_THAT(elements_of<float>(right.get()[0]), ElementsAre(0, 0));
}

TEST(RunAsync, OutlivesItsSession) {
  auto future = load(logarithm()).run_async(ones(3));
  EXPECT_THAT(elements_of<float>(future.get()[0]), ElementsAre(0, 0, 0));
}

TEST(Strict, TakesThePreparedShapesAlone) {
  const Session session = load(logarithm(), {.max_cached_plans = 2, .strict = true});
  const auto refused = fails_with(ErrorCode::InvalidInput, "prepare() was not given the input shapes [3]");
  EXPECT_THAT([&] { session.run(ones(3)); }, refused);
  for (const int64_t count : {2, 4, 2}) session.prepare({{"x", {count}}});
  const InputShapes three{{"x", {3}}};
  EXPECT_THAT([&] { session.run(ones(3)); }, refused);
  EXPECT_THAT([&] { session.inspect(three); }, refused);
  EXPECT_THAT([&] { session.run_values({{"x", ones(3)[0].second}}); }, refused);
  EXPECT_THAT([&] { session.prepare(three); }, fails_with(ErrorCode::InvalidArgument, "max_cached_plans"));
  EXPECT_THAT(elements_of<float>(session.run(ones(2))[0]), ElementsAre(0, 0));
}

TEST(Strict, AFailedPreparationLeavesNoTrace) {
  const Session session = load(onnx_model("(float[N] x) => (y) <int64[2] s = {2, -1}> { y = Reshape(x, s) }"),
                               {.max_cached_plans = 2, .strict = true});
  const auto prepare = [&](int64_t count) { session.prepare({{"x", {count}}}); };
  prepare(2);
  EXPECT_THROW(prepare(3), Error);
  EXPECT_THAT([&] { session.run(ones(3)); }, fails_with(ErrorCode::InvalidInput, "prepare() was not given"));
  prepare(4);
  for (const int64_t count : {2, 4})
    EXPECT_THAT(session.run(ones(count))[0].shape(), ElementsAre(2, count / 2));
}

TEST(Strict, RefusesAModelWhoseShapesDependOnData) {
  const onnx::ModelProto model = onnx_model("(float[4] x) => (int64[1,N] y) { [finder] y = NonZero(x) }");
  EXPECT_THAT([&] { load(model, {.strict = true}); },
              fails_with(ErrorCode::Unsupported, "\"finder\" (NonZero)"));
}

TEST(CheckFinite, NamesTheTensorAndThePlace) {
  const Session session = load(logarithm(), {.strict = true, .check_finite = true});
  session.prepare({{"x", {40}}});
  EXPECT_THAT([&] { session.run(ones(40, NAN)); },
              fails_with(ErrorCode::NotFinite, "the input \"x\" holds NaN at the flat index 39"));
  EXPECT_THAT([&] { session.run(ones(40, 0)); },
              fails_with(ErrorCode::NotFinite, "the output \"y\" holds an infinity"));
  EXPECT_THAT([&] { session.run_values({{"x", ones(40, 0)[0].second}}); },
              fails_with(ErrorCode::NotFinite, "output"));
  EXPECT_EQ(session.run(ones(40, 3e38F)).size(), 1);
}

TEST(CheckFinite, KnowsEachFloatType) {
  for (const int type : {onnx::TensorProto::FLOAT16, onnx::TensorProto::BFLOAT16, onnx::TensorProto::DOUBLE,
                         onnx::TensorProto::FLOAT8E5M2}) {
    const Session session =
        load(onnx_model(text("(float[N] x) => (y) {{ a = Log(x) y = Cast<to = {}>(a) }}", type)),
             {.check_finite = true});
    EXPECT_NO_THROW(session.run(ones(5)));
    EXPECT_THAT([&] { session.run(ones(5, -1)); },
                fails_with(ErrorCode::NotFinite, "NaN at the flat index 4"));
  }
}

}  // namespace
}  // namespace graphopt::test
