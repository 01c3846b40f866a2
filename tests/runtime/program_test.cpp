#include "runtime/program.h"

#include <array>
#include <cfenv>
#include <cstring>
#include <thread>

#include "common/expectations.h"
#include "common/graphs.h"
#include "platform/float_mode.h"
#include "reference/backend.h"
#include "target/host_executable.h"
#include "tensor/elements.h"

namespace graphopt::runtime {
namespace {

using testing::Each;
using testing::ElementsAre;

Tensor floats(const Shape& shape, const std::vector<float>& values) { return Tensor::copy_of(values, shape); }

std::vector<std::string> literals(const std::vector<Tensor>& tensors) {
  std::vector<std::string> texts(tensors.size());
  std::ranges::transform(tensors, texts.begin(), ir::tensor_literal);
  return texts;
}

/// Each backend, with the passes on and off.
class Running : public testing::TestWithParam<std::tuple<const char*, bool>> {
 protected:
  static SessionOptions options() {
    const auto [backend, optimized] = GetParam();
    return {.backend = backend, .threads = 2, .passes = optimized ? PassSet::defaults() : PassSet::none()};
  }

  static auto compile(std::string_view source) { return test::compile(test::parse_graph(source), options()); }
};

INSTANTIATE_TEST_SUITE_P(Backends, Running,
                         testing::Combine(testing::Values("reference", "cpu"), testing::Bool()));

constexpr std::string_view kDoubling = "input %x: float32[N]  %y = Add(%x, %x)  output %y";

constexpr std::string_view kSmallNetwork = R"(
    input %x: float32[N,4,6,6]
    %a = Conv(%x, float32[16,4,3,3]{...}, float32[16]{...}) {pads=[1,1,1,1]}
    %b = Relu(%a)
    %c = GlobalAveragePool(%b)
    %d = Flatten(%c)
    %y = Gemm(%d, float32[16,5]{...})
    output %y)";

constexpr std::string_view kEveryKindOfOutput = R"(
    input %x: float32[2]
    %c = float32[2]{7,8}
    %y = Neg(%x)
    %twin = Neg(%x)
    %y_view = Unsqueeze(%y, int64[1]{0})
    %x_view = Unsqueeze(%x, int64[1]{1})
    output %x  output %c  output %y_view  output %y  output again = %y  output %twin  output %x_view)";

auto is_every_kind_of_output() {
  return ElementsAre("float32[2]{1,2}", "float32[2]{7,8}", "float32[1,2]{-1,-2}", "float32[2]{-1,-2}",
                     "float32[2]{-1,-2}", "float32[2]{-1,-2}", "float32[2,1]{1,2}");
}

TEST_P(Running, OutputsAliasNothingAndOutliveTheProgram) {
  auto program = compile(kEveryKindOfOutput);
  const NamedTensors inputs{{"x", floats({2}, {1, 2})}};
  const std::vector<Tensor> kept = program->run(inputs);
  for (Tensor& output : program->run(inputs)) {
    EXPECT_NE(output.data<float>()[0], 99);
    output.data<float>()[0] = 99;
  }
  EXPECT_THAT(literals(program->run(inputs)), is_every_kind_of_output());
  program.reset();
  EXPECT_THAT(literals(kept), is_every_kind_of_output());
}

TEST_P(Running, WritesIntoTheCallersTensors) {
  const auto program = compile(kEveryKindOfOutput);
  std::vector<Tensor> own;
  for (const TensorInfo& info : program->interface().outputs()) own.emplace_back(info.type, info.shape);
  std::vector<Tensor> handles = own;
  program->run({{"x", floats({2}, {1, 2})}}, handles);
  EXPECT_THAT(literals(own), is_every_kind_of_output());
}

TEST_P(Running, RefusesOutputTensorsThatDoNotFit) {
  const auto program = compile("input %x: float32[2]  %y = Neg(%x)  output %y  output again = %y");
  const Tensor x = floats({2}, {1, 2});
  const Tensor spare = x.clone();
  const std::array<float, 2> frozen{};
  for (auto& bad : std::vector<std::pair<std::vector<Tensor>, std::string>>{
           {{spare}, "has 2 outputs"},
           {{Tensor(ElementType::Float32, {3}), {}}, "the tensor given for it is float32[3]"},
           {{{}, Tensor(ElementType::Int32, {2})}, "the tensor given for it is int32[2]"},
           {{Tensor::view(frozen, {2}), {}}, "is read-only"},
           {{x, {}}, R"(overlaps the input "x")"},
           {{spare, spare}, R"(overlaps the output "y")"}}) {
    EXPECT_THAT([&] { program->run({{"x", x}}, bad.first); },
                fails_with(ErrorCode::InvalidInput, bad.second));
  }
}

TEST_P(Running, TakesMisalignedMemory) {
  alignas(float) std::array<std::byte, 17> bytes{};
  std::memcpy(&bytes[1], floats({2}, {1, 2}).raw_data(), 8);
  std::vector<Tensor> outputs{Tensor::view(ElementType::Float32, &bytes[9], {2})};
  compile(kDoubling)->run({{"x", Tensor::view(ElementType::Float32, &bytes[1], {2})}}, outputs);
  EXPECT_EQ(outputs[0].raw_data(), &bytes[9]);
  EXPECT_THAT(literals(outputs), ElementsAre("float32[2]{2,4}"));
}

TEST_P(Running, TakesEmptyTensors) {
  const std::vector<float> nothing;
  const auto program = compile(R"(
      input %x: float32[N,2]
      %relu = Relu(%x)
      %joined = Concat(%relu, float32[1,2]{3,4}, %x) {axis=0}
      %sums = ReduceSum(%x, int64[1]{0})
      %product = Gemm(%x, %x, float32[]{5}) {transA=1}
      output %x  output %relu  output %joined  output %sums  output %product)");
  EXPECT_THAT(literals(program->run({{"x", Tensor::view(nothing, {0, 2})}})),
              ElementsAre("float32[0,2]{}", "float32[0,2]{}", "float32[1,2]{3,4}", "float32[1,2]{0,0}",
                          "float32[2,2]{5,5,5,5}"));
  EXPECT_THAT(literals(compile(kSmallNetwork)->run({{"x", Tensor::view(nothing, {0, 4, 6, 6})}})),
              ElementsAre("float32[0,5]{}"));
}

TEST_P(Running, OneDimensionNameMayStandForTwoSizes) {
  const auto program = compile(R"(
      input %a: float32[N]
      input %b: float32[N]
      %shape = Shape(%b)
      %wide = Expand(%a, %shape)
      %y = Concat(%wide, %b) {axis=0}
      output %y)");
  const auto run = [&](const Tensor& a) {
    return literals(program->run({{"a", a}, {"b", floats({2}, {5, 6})}}));
  };
  EXPECT_THAT(run(floats({2}, {1, 2})), ElementsAre("float32[4]{1,2,5,6}"));
  EXPECT_THAT(run(floats({1}, {1})), ElementsAre("float32[4]{1,1,5,6}"));
  EXPECT_THAT([&] { run(floats({3}, {1, 2, 3})); },
              fails_with(ErrorCode::InvalidInput, R"(with the input shapes [3], [2]: node "wide" (Expand))"));
  EXPECT_THAT(run(floats({2}, {3, 4})), ElementsAre("float32[4]{3,4,5,6}"));
}

TEST_P(Running, ShapesMayDependOnData) {
  const auto program = compile(R"(
      input %limit: float32[]
      input %shape: int64[2]
      %line = Range(float32[]{0}, %limit, float32[]{1})
      %grid = Reshape(%line, %shape)
      %y = Neg(%grid)
      %size = Shape(%y)
      %total = ReduceSum(%grid)
      %twice = Add(%total, %total)
      output %y  output %size  output %twice)");
  const auto run = [&](float limit, const Shape& shape) {
    return literals(program->run({{"limit", floats({}, {limit})}, {"shape", make_list(shape)}}));
  };
  EXPECT_THAT(run(4, {2, -1}), ElementsAre("float32[2,2]{-0,-1,-2,-3}", "int64[2]{2,2}", "float32[1,1]{12}"));
  EXPECT_THAT([&] { run(3, {2, -1}); }, fails_with(ErrorCode::InvalidInput, R"(node "grid" (Reshape))"));
  EXPECT_THAT(run(0, {-1, 3}), ElementsAre("float32[0,3]{}", "int64[2]{0,3}", "float32[1,1]{0}"));
  EXPECT_EQ(program->model().cached_plans(), 2) << "one for each limit and shape that fit";
}

TEST_P(Running, WorksAfterAKernelFailed) {
  const auto program = compile("input %i: int64[1]  %y = Gather(float32[2]{5,6}, %i)  output %y");
  EXPECT_THAT([&] { program->run({{"i", make_list({2})}}); },
              fails_with(ErrorCode::InvalidInput, R"(node "y" (Gather))"));
  EXPECT_THAT(literals(program->run({{"i", make_list({-1})}})), ElementsAre("float32[1]{6}"));
}

TEST_P(Running, StopsWhenCancelledOrLate) {
  const auto program = compile(kDoubling);
  const NamedTensors inputs{{"x", floats({1}, {1})}};
  const auto now = std::chrono::steady_clock::now();
  std::atomic<bool> cancel = true;
  EXPECT_THAT([&] { program->run(inputs, {.cancel = &cancel}); },
              fails_with(ErrorCode::Cancelled, "cancelled"));
  EXPECT_THAT([&] { program->run(inputs, {.deadline = now}); }, fails_with(ErrorCode::Cancelled, "deadline"));
  cancel = false;
  EXPECT_THAT(literals(program->run(inputs, {&cancel, now + std::chrono::hours(24)})),
              ElementsAre("float32[1]{2}"));
}

TEST_P(Running, ConcurrentRunsGiveEqualBits) {
  const ir::Graph graph = test::parse_graph(kSmallNetwork);
  std::vector<NamedTensors> inputs;
  std::vector<std::vector<Tensor>> expected;
  for (int64_t batch = 1; batch <= 3; ++batch) {
    inputs.push_back(test::random_inputs(graph, {{"N", batch}}));
    expected.push_back(test::compile(graph, options())->run(inputs.back()));
  }

  // Fewer plans than shapes, so that plans are evicted while they run.
  SessionOptions cramped = options();
  cramped.max_cached_plans = 2;
  const auto program = test::compile(graph, cramped);
  std::vector<std::string> differences(4);
  std::vector<std::thread> callers(differences.size());
  for (size_t caller = 0; caller < callers.size(); ++caller) {
    callers[caller] = std::thread([&, caller] {
      for (size_t round = caller; round < caller + 9; ++round) {
        differences[caller] += test::difference(program->run(inputs[round % 3]), expected[round % 3], 0);
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_THAT(differences, Each(""));
  EXPECT_LE(program->model().cached_plans(), 2);
}

TEST_P(Running, NeitherUsesNorChangesTheCallersFloatMode) {
  const Tensor x = floats({1}, {1});
  const ir::Graph graph =
      test::parse_graph("input %x: float32[N]  %y = Add(%x, float32[]{1e-12})  output %y");
  std::fesetround(FE_UPWARD);
  const FloatMode callers = FloatMode::current();
  const auto program = test::compile(graph, options());

  EXPECT_EQ(program->run({{"x", x}})[0].data<float>()[0], 1);
  const std::atomic<bool> cancel = true;
  EXPECT_THROW(program->run({{"x", x}}, {.cancel = &cancel}), Error);
  EXPECT_EQ(FloatMode::current().bits, callers.bits);
  std::fesetround(FE_TONEAREST);
}

TEST(Errors, NameTheUsersNodesAfterFusion) {
  const auto program = test::compile(test::parse_graph(R"(
      input %x: float32[1,1,H,W]
      %conv = Conv(%x, float32[2,1,3,3]{...})
      %relu = Relu(%conv)
      output %relu)"),
                                     {});
  EXPECT_THAT([&] { program->prepare({{"x", {1, 1, 2, 2}}}); },
              fails_with(ErrorCode::InvalidInput,
                         R"(node "conv" (Conv), fused with "relu" (Relu), on float32[1,1,2,2])"));
}

/// A backend with an executable and a stream context of its own, which note what they are asked to do.
class TracingBackend final : public target::Backend, public target::DeviceApi {
 public:
  explicit TracingBackend(std::vector<std::string>& calls) : calls_(calls) {}

  bool supports_fused(const ir::Node& /*node*/) const override { return true; }
  std::optional<target::LayoutOffer> offer(const ir::Node& /*node*/, ir::Layout /*region*/) const override {
    return std::nullopt;
  }
  double reorder_cost(const ir::Type& /*type*/, ir::Layout /*layout*/) const override { return 0; }
  target::KernelPtr lower(const ir::Node& node) const override { return reference::lower(node); }

  std::unique_ptr<target::Executable> compile(target::Plan plan) const override {
    calls_.emplace_back("compile");
    return std::make_unique<Executable>(std::move(plan));
  }

  const DeviceApi& device_api() const override { return *this; }

  std::unique_ptr<target::StreamContext> make_stream_context() const override {
    calls_.emplace_back("context");
    return std::make_unique<Context>(calls_);
  }

 private:
  struct Context final : target::StreamContext {
    explicit Context(std::vector<std::string>& all) : calls(all) {}
    std::vector<std::string>& calls;
  };

  struct Executable final : target::Executable {
    using target::Executable::Executable;

    void prepare(target::StreamContext& stream) const override {
      dynamic_cast<Context&>(stream).calls.emplace_back("prepare");
    }

    bool run(const target::Invocation& call) const override {
      dynamic_cast<Context&>(call.stream).calls.emplace_back("run");
      target::HostBindings host(plan());
      host.bind(call, [](size_t /*buffer*/) { return true; });
      target::for_each_step(plan(), call, [&](size_t step) { host.run_step(step); });
      host.finish(call);
      return true;
    }
  };

  std::vector<std::string>& calls_;
};

TEST(Backends, MakeTheirOwnExecutablesAndStreamContexts) {
  std::vector<std::string> calls;
  const auto program =
      test::compile(test::parse_graph(kDoubling), {}, std::make_unique<TracingBackend>(calls));
  program->prepare({{"x", {2}}});
  EXPECT_THAT(literals(program->run({{"x", floats({2}, {1, 2})}})), ElementsAre("float32[2]{2,4}"));
  EXPECT_THAT(literals(program->run({{"x", floats({1}, {3})}})), ElementsAre("float32[1]{6}"));
  EXPECT_THAT(calls, ElementsAre("compile", "context", "prepare", "run", "compile", "run"));
}

TEST(PlanCache, DropsTheLeastRecentlyUsedAndNothingForAFailure) {
  PlanCache cache(2);
  Shape compiled;
  const auto get = [&](int64_t size) {
    const Shape shape{size};
    cache.get(std::array{&shape}, [&] {
      if (size < 0) fail(ErrorCode::InvalidInput, "planted");
      compiled.push_back(size);
      return compiler::CompiledPlan();
    });
  };
  for (const int64_t size : {1, 2, 1, 3}) get(size);
  EXPECT_THAT([&] { get(-1); }, fails_with(ErrorCode::InvalidInput, "planted"));
  for (const int64_t size : {1, 3, 2}) get(size);
  EXPECT_THAT(compiled, ElementsAre(1, 2, 3, 2));
  EXPECT_EQ(cache.size(), 2);
}

TEST(PlanCache, FixedShapesAreCompiledAtLoad) {
  EXPECT_EQ(test::compile(test::parse_graph(kEveryKindOfOutput), {})->model().cached_plans(), 1);
  const auto program = test::compile(test::parse_graph(kDoubling), {});
  EXPECT_EQ(program->model().cached_plans(), 0);
  EXPECT_THAT([&] { program->prepare({}); }, fails_with(ErrorCode::InvalidInput, "its shape must be given"));
  program->prepare({{"x", {5}}});
  EXPECT_EQ(program->model().cached_plans(), 1);
}

}  // namespace
}  // namespace graphopt::runtime
