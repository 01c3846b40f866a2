#include <gmock/gmock.h>

#include <thread>

#include "common/devices.h"
#include "common/expectations.h"
#include "common/graphs.h"
#include "onnx/text_models.h"
#include "platform/memory.h"
#include "tensor/elements.h"

namespace graphopt::test {
namespace {

onnx::ModelProto with_microsoft_ops(const std::string& graph) {
  onnx::ModelProto model = onnx_model(graph);
  onnx::OperatorSetIdProto& opset = *model.add_opset_import();
  opset.set_domain("com.microsoft");
  opset.set_version(1);
  return model;
}

// Both take x as [B,S,8], and a mask of ones for all positions.
constexpr const char* kConcatenating =
    R"((float[B,S,8] x, int64[B,T] mask, float[B,2,P,4] past_k, float[B,2,P,4] past_v)
    => (float[B,2,S,4] y, float[B,2,T,4] present_k, float[B,2,T,4] present_v) <int64[4] heads = {0,0,2,4}> {
  split = Reshape(x, heads)  q = Transpose<perm=[0,2,1,3]>(split)  v = Neg(q)
  present_k = Concat<axis=2>(past_k, q)  present_v = Concat<axis=-2>(past_v, v)
  keys = Transpose<perm=[0,1,3,2]>(present_k)  scores = MatMul(q, keys)  weights = Softmax(scores)
  mixed = MatMul(weights, present_v)
  count = Shape<start=2, end=3>(past_k)  offset = Cast<to=1>(count)  y = Add(mixed, offset)
})";
constexpr const char* kGrouped =
    R"((float[B,S,8] x, int64[B,T] mask, float[B,2,P,D] past_k, float[B,2,P,D] past_v)
    => (float[B,S,16] y, float[B,2,T,D] present_k, float[B,2,T,D] present_v) <int64[1] one = {1}> {
  ones = ReduceSum<keepdims=0>(mask, one)  long_last = Sub(ones, one)  last = Cast<to=6>(long_last)
  long_total = Shape<start=1>(mask)  total = Cast<to=6>(long_total)  v = Neg(x)  q = Concat<axis=2>(x, v)
  y, present_k, present_v = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2>(q, x, v, past_k, past_v, last, total)
})";
constexpr const char* kAccumulator = R"((float[N,2] x, float[N,2] sum) => (float[N,2] y, float[N,2] next) {
  next = Add(sum, x)  y = Neg(next) })";

NamedTensors step_inputs(int64_t batch, int64_t count, int64_t past) {
  Random random(past);
  return {{"x", random_tensor(ElementType::Float32, {batch, count, 8}, random)},
          {"mask", make_tensor(ElementType::Int64, {batch, past + count}, Shape(batch * (past + count), 1))}};
}

Tensor next_result(const Session& session, State& state, int64_t count = 1) {
  return session.run(step_inputs(1, count, state.length()), state).at(0);
}

class States : public testing::TestWithParam<const char*> {
 protected:
  static Session open(const SessionOptions& options = {}) {
    return load(with_microsoft_ops(GetParam()), options);
  }
};

TEST_P(States, GiveWhatPassingThePastByHandGives) {
  const Session oracle = open(plain_options());
  std::vector<SessionOptions> all{{}, {.passes = PassSet::none()}, plain_options()};
  if (!kIsMemoryWatched && !why_unavailable("opencl")) all.push_back({.backend = "opencl"});  // PoCL leaks.
  for (const SessionOptions& options : all) {
    const Session session = open(options);
    for (const int64_t batch : {1, 3}) {
      State state = session.make_state();
      std::vector<Tensor> expected(3, Tensor(ElementType::Float32, {batch, 2, 0, 4}));
      for (const int64_t count : {3, 1, 1, 2, 1, 30, 1}) {
        NamedTensors inputs = step_inputs(batch, count, state.length());
        const std::vector<Tensor> results = session.run(inputs, state);
        inputs.insert(inputs.end(), {{"past_k", expected[1]}, {"past_v", expected[2]}});
        expected = oracle.run(inputs);
        EXPECT_FALSE(results[1]);
        EXPECT_EQ(
            difference({results[0], state.get("past_k"), state.get("past_v")}, expected, kLayerTolerance),
            "");
      }
    }
  }
}

TEST_P(States, CanBeCutBackForkedResetAndRestored) {
  for (const SessionOptions& options : {SessionOptions{}, plain_options()}) {
    const Session session = open(options);
    State state = session.make_state();
    const Tensor first = next_result(session, state, 6);
    State fork = state.fork();
    State restored = session.make_state();
    for (const char* name : {"past_k", "past_v"}) restored.set(name, state.get(name));
    const Tensor seventh = next_result(session, state);
    next_result(session, state, 2);
    state.truncate(6);
    EXPECT_TRUE(identical(next_result(session, state), seventh));
    state.truncate(2);
    next_result(session, state, 3);
    EXPECT_TRUE(identical(next_result(session, fork), seventh));
    EXPECT_TRUE(identical(next_result(session, restored), seventh));
    state.reset();
    EXPECT_EQ(state.length(), 0);
    EXPECT_TRUE(identical(next_result(session, state, 6), first));
    EXPECT_THAT([&] { state.truncate(7); }, fails_with(ErrorCode::InvalidArgument, "has 6 positions"));
  }
}

TEST_P(States, StayAsTheyWereAfterAFailure) {
  const Session session = open();
  State state = session.make_state();
  next_result(session, state, 4);
  State untouched = state.fork();
  const std::atomic<bool> cancel = true;
  EXPECT_THAT([&] { session.run(step_inputs(1, 1, 4), state, {.cancel = &cancel}); },
              fails_with(ErrorCode::Cancelled, ""));
  EXPECT_THROW(session.run(step_inputs(2, 1, 4), state), Error);
  EXPECT_THAT([&] { next_result(open(), state); }, fails_with(ErrorCode::InvalidArgument, "another session"));
  EXPECT_EQ(state.length(), 4);
  EXPECT_TRUE(identical(next_result(session, state), next_result(session, untouched)));
}

TEST_P(States, RunSideBySideOnOneSession) {
  const Session session = open();
  std::vector<Tensor> lasts(3);
  {
    std::vector<std::jthread> threads;
    threads.reserve(lasts.size());
    for (Tensor& last : lasts) {
      threads.emplace_back([&] {
        State state = session.make_state();
        while (state.length() < 20) last = next_result(session, state);
      });
    }
  }
  EXPECT_TRUE(identical(lasts[0], lasts[1]) && identical(lasts[0], lasts[2]));
}

INSTANTIATE_TEST_SUITE_P(, States, testing::Values(kConcatenating, kGrouped),
                         [](const auto& test) { return test.index == 0 ? "Concat" : "GroupQueryAttention"; });

TEST(State, CarriesATensorThatDoesNotGrow) {
  State state = load(onnx_model(kAccumulator)).make_state({{"next", "sum"}});
  EXPECT_FALSE(state.get("sum"));  // It has outlived its session.
  const Session session = load(onnx_model(kAccumulator));
  state = session.make_state({{"next", "sum"}});
  const Tensor x = make_tensor<double>(ElementType::Float32, {2, 2}, {1, 2, 3, 4});
  session.run({{"x", x}}, state);
  EXPECT_THAT(read_elements<double>(session.run({{"x", x}}, state)[0]), testing::ElementsAre(-2, -4, -6, -8));
  EXPECT_THAT([&] { state.truncate(0); }, fails_with(ErrorCode::InvalidArgument, "does not grow"));
  EXPECT_THAT([&] { session.run({{"x", x}, {"sum", x}}, state); },
              fails_with(ErrorCode::InvalidInput, "comes from the state"));
  EXPECT_THAT([&] { state.set("sum", make_list({1})); }, fails_with(ErrorCode::InvalidInput, "sum"));
}

TEST(State, RefusesWrongLinks) {
  const Session session = load(onnx_model(kAccumulator));
  EXPECT_THAT([&] { session.make_state(); }, fails_with(ErrorCode::InvalidArgument, "name the links"));
  EXPECT_THAT([&] { session.make_state({{"none", "sum"}}); },
              fails_with(ErrorCode::InvalidArgument, "no output"));
  EXPECT_THAT([&] { session.make_state({{"y", "sum"}, {"next", "sum"}}); },
              fails_with(ErrorCode::InvalidArgument, "linked twice"));
}

TEST(State, FollowsAMergedDecoder) {
  const Session session =
      load(onnx_model(R"((float[1,S] x, bool later, float[1,past_length] past_own, float[1,E] past_other)
      => (float[1,?] y, float[1,?] present_own, float[?,?] present_other) {
    y, present_own, present_other = If(later) <
      then_branch = a () => (y1, own1, other1) {
        own1 = Concat<axis=1>(past_own, x)  y1 = Concat<axis=1>(own1, past_other)  other1 = Constant<value=float[0,1] {}>() },
      else_branch = b () => (y0, own0, other0) { own0 = Identity(x)  other0 = Neg(x)  y0 = Identity(x) }> })"));
  State state = session.make_state();
  std::vector<double> last;
  for (const double number : {1, 2, 3}) {
    const Tensor x = make_tensor<double>(ElementType::Float32, {1, 1}, {number});
    last = read_elements<double>(
        session.run({{"x", x}, {"later", make_scalar(ElementType::Bool, number - 1)}}, state)[0]);
  }
  EXPECT_THAT(last, testing::ElementsAre(1, 2, 3, -1));
  EXPECT_EQ(state.length(), 3);
}

TEST(BlockWeights, MustFitTheirSizes) {
  const auto load_with = [](const char* inputs, const char* attributes) {
    load(with_microsoft_ops(text(
        "(float[1,32] x, {}) => (float[1,2] y) {{ y = com.microsoft.MatMulNBits<K=32, N=2, {}>(x, w, s) }}",
        inputs, attributes)));
  };
  load_with("uint8[2,2,8] w, float[4] s", "block_size=16");
  EXPECT_THAT([&] { load_with("uint8[2,2,8] w, float[2] s", "block_size=16"); },
              fails_with(ErrorCode::InvalidModel, "its scales are float32[2]"));
  EXPECT_THAT([&] { load_with("uint8[2,1,8] w, float[4] s", "block_size=16"); },
              fails_with(ErrorCode::InvalidModel, "its weights are"));
  EXPECT_THAT([&] { load_with("uint8[2,2,8] w, float[4] s", "block_size=0"); },
              fails_with(ErrorCode::InvalidModel, "block_size cannot be 0"));
  EXPECT_THAT([&] { load_with("uint8[2,2,8] w, float[4] s", "block_size=16, bits=3"); },
              fails_with(ErrorCode::Unsupported, "3 bits"));
}

}  // namespace
}  // namespace graphopt::test
