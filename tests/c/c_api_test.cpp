#include <graphopt/c_api.h>

#include <array>

#include "common/expectations.h"
#include "onnx/text_models.h"

namespace graphopt::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

void expect_error(graphopt_error* error, int32_t code, const std::string& cause) {
  EXPECT_EQ(graphopt_error_code(error), code);
  EXPECT_THAT(graphopt_error_message(error), HasSubstr(cause));
  graphopt_error_free(error);
}

void expect_success(graphopt_error* error) { expect_error(error, 0, ""); }

class CApi : public TestWithFolder {
 protected:
  CApi() { expect_success(graphopt_options_create(&options_)); }

  ~CApi() override {
    graphopt_result_free(result_);
    graphopt_session_free(session_);
    graphopt_options_free(options_);
  }

  void open(const std::string& graph = "(float[N,2] x) => (float[N,2] y) { y = Neg(x) }") {
    const std::string bytes = onnx_model(graph).SerializeAsString();
    expect_success(graphopt_session_from_memory(bytes.data(), bytes.size(), options_, &session_));
  }

  graphopt_error* run(const graphopt_tensor& input, uint32_t timeout_ms = 0) {
    graphopt_result_free(result_);
    return graphopt_session_run(session_, &input, 1, timeout_ms, &result_);
  }

  graphopt_options* options_ = nullptr;
  graphopt_session* session_ = nullptr;
  graphopt_result* result_ = nullptr;
  std::array<int64_t, 2> shape_{2, 2};
  std::array<float, 4> values_{1, -2, 3, -4};
  graphopt_tensor input_{"x", GRAPHOPT_FLOAT32, 2, shape_.data(), values_.data(), sizeof(values_)};
};

TEST_F(CApi, AStateCarriesACache) {
  open(
      "(float[N,2] x, float[P,2] past) => (float[T,2] present, float[1,1] y) { present = "
      "Concat<axis=0>(past, x)  y = ReduceSum(present) }");
  graphopt_state* state = nullptr;
  const graphopt_state_link wrong{"present", nullptr};
  expect_error(graphopt_session_make_state(session_, &wrong, 1, &state), GRAPHOPT_INVALID_ARGUMENT,
               "a link's input");
  expect_success(graphopt_session_make_state(session_, nullptr, 0, &state));
  const auto next_sum = [&](graphopt_state* own) {
    graphopt_result_free(result_);
    expect_success(graphopt_session_run_state(session_, &input_, 1, own, nullptr, &result_));
    size_t count = 0;
    const graphopt_tensor* outputs = graphopt_result_outputs(result_, &count);
    return count == 1 ? *static_cast<const float*>(outputs->data) : 0;
  };
  EXPECT_EQ(next_sum(state), -2);
  graphopt_state* fork = nullptr;
  expect_success(graphopt_state_fork(state, &fork));
  expect_success(graphopt_state_truncate(state, 1));
  EXPECT_EQ(next_sum(state), -3);
  EXPECT_EQ(next_sum(fork), -4);
  int64_t length = 0;
  expect_success(graphopt_state_length(fork, &length));
  EXPECT_EQ(length, 4);
  expect_success(graphopt_state_reset(fork));
  EXPECT_EQ(next_sum(fork), -2);
  graphopt_state_free(fork);
  graphopt_state_free(state);
}

class CApiOnDevice : public CApi, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    expect_success(graphopt_options_set(options_, "backend", GetParam()));
    const std::string bytes =
        onnx_model("(float[N,2] x) => (float[N,2] y) { y = Neg(x) }").SerializeAsString();
    graphopt_error* error = graphopt_session_from_memory(bytes.data(), bytes.size(), options_, &session_);
    if (graphopt_error_code(error) != GRAPHOPT_BACKEND_UNAVAILABLE) return expect_success(error);
    const std::string reason = graphopt_error_message(error);
    graphopt_error_free(error);
    GTEST_SKIP() << reason;
  }
};

TEST_P(CApiOnDevice, TakesAndGivesTensorsThere) {
  graphopt_run_options options{.outputs_on_device = true};
  expect_success(graphopt_session_run_with(session_, &input_, 1, &options, &result_));
  const graphopt_tensor* negated = graphopt_result_outputs(result_, nullptr);
  std::array<float, 4> seen{};
  expect_success(graphopt_session_to_host(session_, negated, seen.data(), sizeof(seen)));
  EXPECT_THAT(seen, ElementsAre(-1, 2, -3, 4));
  expect_error(graphopt_session_to_host(session_, negated, seen.data(), 15), GRAPHOPT_INVALID_ARGUMENT,
               "16 bytes");
  expect_error(graphopt_session_to_host(session_, nullptr, seen.data(), 16), GRAPHOPT_INVALID_ARGUMENT,
               "tensor");

  values_ = {5, 6, 7, 8};
  expect_success(graphopt_session_run_into_with(session_, &input_, 1, negated, 1, &options));
  graphopt_tensor input = *negated;
  input.name = "x";
  const graphopt_tensor output{"y", GRAPHOPT_FLOAT32, 2, shape_.data(), seen.data(), sizeof(seen)};
  const bool is_on_device = true;
  options = {.inputs_on_device = &is_on_device};
  expect_success(graphopt_session_run_into_with(session_, &input, 1, &output, 1, &options));
  EXPECT_THAT(seen, ElementsAre(5, 6, 7, 8));
}

INSTANTIATE_TEST_SUITE_P(On, CApiOnDevice, testing::Values("cpu", "opencl", "cuda"),
                         [](const auto& instance) { return instance.param; });

TEST_F(CApi, TakesNoRunOptionsAndRefusesAStreamWithoutAGpu) {
  open();
  const graphopt_run_options options{.stream = &shape_};
  expect_error(graphopt_session_run_with(session_, &input_, 1, &options, &result_), GRAPHOPT_INVALID_ARGUMENT,
               "no GPU");
  expect_success(graphopt_session_run_with(session_, &input_, 1, nullptr, &result_));
}

TEST_F(CApi, DescribesTheModel) {
  open();
  size_t count = 0;
  const graphopt_tensor& input = *graphopt_session_inputs(session_, &count);
  EXPECT_EQ(count, 1);
  EXPECT_STREQ(input.name, "x");
  EXPECT_EQ(input.type, GRAPHOPT_FLOAT32);
  EXPECT_THAT(std::vector(input.shape, input.shape + input.rank), ElementsAre(-1, 2));
  EXPECT_STREQ(graphopt_session_outputs(session_, nullptr)->name, "y");
}

TEST_F(CApi, AResultOutlivesItsSession) {
  open();
  input_.name = nullptr;
  expect_success(run(input_));
  graphopt_session_free(std::exchange(session_, nullptr));
  const graphopt_tensor& output = *graphopt_result_outputs(result_, nullptr);
  EXPECT_STREQ(output.name, "y");
  EXPECT_EQ(output.byte_size, sizeof(values_));
  const auto* first = static_cast<const float*>(output.data);
  EXPECT_THAT(std::vector(first, first + 4), ElementsAre(-1, 2, -3, 4));
}

TEST_F(CApi, RunsIntoTheCallersMemory) {
  open();
  std::array<float, 4> negated{};
  graphopt_tensor output{"y", GRAPHOPT_FLOAT32, 2, shape_.data(), negated.data(), sizeof(negated)};
  const auto run_into = [&](size_t count) {
    return graphopt_session_run_into(session_, &input_, 1, &output, count, 0);
  };
  expect_success(run_into(1));
  EXPECT_THAT(negated, ElementsAre(-1, 2, -3, 4));
  expect_error(run_into(0), GRAPHOPT_INVALID_ARGUMENT, "0 outputs are given");
  output.name = "z";
  expect_error(run_into(1), GRAPHOPT_INVALID_ARGUMENT, "in its place is 'y'");
}

TEST_F(CApi, RefusesATensorThatIsNotWhatItSays) {
  open();
  const auto expect_refusal = [&](auto member, auto value, int32_t code, const std::string& cause) {
    graphopt_tensor wrong = input_;
    wrong.*member = value;
    expect_error(run(wrong), code, cause);
    EXPECT_EQ(result_, nullptr);
  };
  expect_refusal(&graphopt_tensor::byte_size, 15U, GRAPHOPT_INVALID_ARGUMENT, "takes 16 bytes");
  expect_refusal(&graphopt_tensor::data, nullptr, GRAPHOPT_INVALID_ARGUMENT, "'x': a null pointer");
  expect_refusal(&graphopt_tensor::shape, nullptr, GRAPHOPT_INVALID_ARGUMENT, "shape is NULL");
  expect_refusal(&graphopt_tensor::rank, -1, GRAPHOPT_INVALID_ARGUMENT, "rank is negative");
  expect_refusal(&graphopt_tensor::type, 99, GRAPHOPT_INVALID_ARGUMENT, "99 is no element type");
  expect_refusal(&graphopt_tensor::type, 8, GRAPHOPT_UNSUPPORTED, "strings");
  expect_refusal(&graphopt_tensor::type, GRAPHOPT_INT32, GRAPHOPT_INVALID_INPUT, "int32");
  expect_refusal(&graphopt_tensor::name, "z", GRAPHOPT_INVALID_INPUT, "z");
  expect_success(run(input_));
}

TEST_F(CApi, RefusesNull) {
  expect_error(run(input_), GRAPHOPT_INVALID_ARGUMENT, "session may not be NULL");
  expect_error(graphopt_session_open(nullptr, nullptr, &session_), GRAPHOPT_INVALID_ARGUMENT, "path");
  expect_error(graphopt_options_create(nullptr), GRAPHOPT_INVALID_ARGUMENT, "options");
  expect_error(graphopt_options_set(options_, "threads", nullptr), GRAPHOPT_INVALID_ARGUMENT, "value");
  size_t count = 1;
  EXPECT_EQ(graphopt_session_inputs(nullptr, &count), nullptr);
  EXPECT_EQ(count, 0);
}

TEST_F(CApi, OptionsReachTheSession) {
  expect_error(graphopt_options_set(options_, "thread", "2"), GRAPHOPT_INVALID_ARGUMENT,
               "there are backend, precision, threads");
  expect_error(graphopt_options_set(options_, "threads", "2x"), GRAPHOPT_INVALID_ARGUMENT,
               R"(threads: expected a whole number from 0 to 1024, not "2x")");
  expect_error(graphopt_options_set(options_, "disable", "PadFuson"), GRAPHOPT_INVALID_ARGUMENT, "PadFusion");
  expect_error(graphopt_options_load(options_, path("none").c_str()), GRAPHOPT_FILE_ERROR, "none");
  SessionOptions{.threads = 3}.save(path("options.toml"));
  expect_success(graphopt_options_load(options_, path("options.toml").c_str()));
  expect_success(graphopt_options_set(options_, "strict", "true"));

  std::string log;
  const auto note = [](void* context, int32_t /*level*/, const char* message) {
    static_cast<std::string*>(context)->append(message);
  };
  expect_success(graphopt_set_log_callback(note, &log));
  open();
  expect_success(graphopt_set_log_callback(nullptr, nullptr));
  EXPECT_THAT(log, HasSubstr("threads = 3"));
  expect_error(run(input_), GRAPHOPT_INVALID_INPUT, "prepare");
  expect_success(graphopt_session_prepare(session_, &input_, 1));
  expect_success(run(input_));
}

TEST_F(CApi, ATimeoutEndsAnEndlessRun) {
  open(R"((float[N,2] x) => (float[N,2] y) <bool yes = {1}> {
    y = Loop <body = again (int64 i, bool go, float[N,2] a) => (bool on, float[N,2] b) {
      on = Identity(go)  b = Neg(a) }> ("", yes, x) })");
  expect_error(run(input_, 5), GRAPHOPT_CANCELLED, "deadline");
}

TEST_F(CApi, FeedsAnInputThatHasADefault) {
  expect_success(graphopt_options_set(options_, "map_weights", "true"));
  open("(float[2,2] w = {1,2,3,4}) => (float[2,2] y) { y = Neg(w) }");
  size_t count = 0;
  graphopt_tensor input = *graphopt_session_overridable_inputs(session_, &count);
  EXPECT_EQ(count, 1);
  std::array<float, 4> fed{5, 6, 7, 8};
  input.data = fed.data();
  input.byte_size = sizeof(fed);
  expect_success(run(input));
  EXPECT_EQ(static_cast<float*>(graphopt_result_outputs(result_, &count)->data)[3], -8);
}

}  // namespace
}  // namespace graphopt::test
