#include <graphopt/extension.h>

#include <algorithm>
#include <set>
#include <thread>

#include "common/expectations.h"
#include "common/graphs.h"
#include "common/plugins.h"

namespace graphopt::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

auto is_one_of(std::set<std::string, std::less<>> ops) {
  return [ops = std::move(ops)](const NodeView& node) { return ops.contains(node.op()); };
}

/// A backend for these ops, which counts the calls of its kernels.
struct Claiming {
  explicit Claiming(std::function<bool(const NodeView&)> claims)
      : name(register_anew({std::move(claims), [calls = calls](const NodeView& node) {
                              CustomKernel kernel = reference_copy(node);
                              kernel.run = [calls, run = kernel.run](const KernelArguments& arguments) {
                                ++*calls;
                                run(arguments);
                              };
                              return kernel;
                            }})) {}

  std::shared_ptr<std::atomic<int>> calls = std::make_shared<std::atomic<int>>();
  std::string name;
};

/// Checks the numbers, and returns the steps' ops, with a star before the plug-in's. Reorders are left out.
std::vector<std::string> steps_of(std::string_view source, const SessionOptions& options) {
  const ir::Graph graph = parse_graph(source);
  const NamedTensors inputs = random_inputs(graph);
  const auto program = compile(graph, options);
  EXPECT_EQ(disagreement(*program, graph, inputs), "");
  std::vector<std::string> steps;
  for (const StepReport& step : program->inspect().steps) {
    if (step.op != "Reorder")
      steps.push_back((step.kernel == options.backend + ":copy" ? "*" : "") + step.op);
  }
  return steps;
}

std::vector<std::string> steps_claiming(std::set<std::string, std::less<>> ops, std::string_view source) {
  return steps_of(source, {.backend = Claiming(is_one_of(std::move(ops))).name});
}

constexpr std::string_view kResidual = R"(
    input %x: float32[1,32,14,14]
    %a = Conv(%x, float32[32,32,3,3]{...}) {pads=[1,1,1,1]}
    %b = Tanh(%a)
    %c = Conv(%b, float32[32,32,3,3]{...}, float32[32]{...}) {pads=[1,1,1,1]}
    %d = Add(%c, %b)
    %y = Relu(%d)
    output %y)";

TEST(CustomBackend, WithoutClaimsThePlanIsTheCpus) {
  const ir::Graph graph = parse_graph(kResidual);
  const auto extended = compile(graph, {.backend = Claiming(is_one_of({})).name});
  const auto cpu = compile(graph, {});
  const NamedTensors inputs = random_inputs(graph);
  EXPECT_EQ(extended->inspect().graph, cpu->inspect().graph);
  EXPECT_EQ(elements_of<float>(extended->run(inputs)[0]), elements_of<float>(cpu->run(inputs)[0]));
}

TEST(CustomBackend, AFusedNodeComesApartOnlyAsFarAsItMust) {
  EXPECT_THAT(steps_claiming({"Relu"}, kResidual), ElementsAre("Conv+Tanh", "Conv+Add", "*Relu"));
  EXPECT_THAT(steps_claiming({"Add"}, kResidual), ElementsAre("Conv+Tanh", "Conv", "*Add", "Relu"));
  EXPECT_THAT(steps_claiming({"Conv"}, kResidual), ElementsAre("*Conv", "Tanh", "*Conv", "Add", "Relu"));
}

TEST(CustomBackend, TheCpuKeepsItsLayoutsAroundAClaimedNode) {
  const auto program = compile(parse_graph(kResidual), {.backend = Claiming(is_one_of({"Tanh"})).name});
  const std::vector<StepReport> steps = program->inspect().steps;
  EXPECT_THAT(std::ranges::find(steps, "Conv", &StepReport::op)->output, HasSubstr("@"));
  EXPECT_EQ(std::ranges::find(steps, "Tanh", &StepReport::op)->output, "float32[1,32,14,14]");
}

TEST(CustomBackend, AClaimedConvolutionIsNotChained) {
  constexpr std::string_view kInverted = R"(
      input %x: float32[1,16,12,12]
      %a = Conv(%x, float32[512,16,1,1]{...})
      %y = Conv(%a, float32[512,1,3,3]{...}) {group=512, pads=[1,1,1,1]}
      output %y)";
  const Claiming depthwise([](const NodeView& node) { return node.attribute<int64_t>("group", 1) > 1; });
  EXPECT_THAT(steps_claiming({}, kInverted), ElementsAre("Conv+Conv"));
  EXPECT_THAT(steps_of(kInverted, {.backend = depthwise.name}), ElementsAre("Conv", "*Conv"));
}

TEST(CustomBackend, TakesNodesWithSeveralOutputsOrAbsentInputsButNoViews) {
  const Claiming everything([](const NodeView&) { return true; });
  EXPECT_THAT(steps_of(R"(
      input %x: float32[2,6]
      %a, %b = Split(%x, int64[2]{2,4}) {axis=1}
      %c = Clip(%b, none, float32[]{0.25})
      %d = Concat(%c, %a) {axis=1}
      %y = Reshape(%d, int64[1]{12})
      output %y)",
                       {.backend = everything.name}),
              ElementsAre("*Split", "*Clip", "*Concat", "Reshape"));
  EXPECT_EQ(*everything.calls, 3);
}

TEST(CustomBackend, GetsItsPartOfAFusedNodeWhoseShapeDependsOnData) {
  const Claiming tanh(is_one_of({"Tanh"}));
  const ir::Graph graph = parse_graph(R"(
      input %x: float32[6]  input %shape: int64[2]
      %a = Reshape(%x, %shape)  %b = Add(%a, float32[]{0.5})  %c = Tanh(%b)  %y = Neg(%c)
      output %y)");
  const NamedTensors inputs{random_inputs(graph)[0], {"shape", Tensor::copy_of(Shape{2, 3}, {2})}};
  const auto program = compile(graph, {.backend = tanh.name});
  EXPECT_EQ(program->inspect().steps.back().op, "Add+Tanh+Neg");
  EXPECT_EQ(disagreement(*program, graph, inputs), "");
  EXPECT_EQ(*tanh.calls, 1);
}

TEST(CustomBackend, GetsItsPartOfAFusedNodeAfterTheBatchIsSplit) {
  const Claiming single(
      [](const NodeView& node) { return node.op() == "Relu" && node.inputs()[0].shape[0] == 1; });
  EXPECT_THAT(steps_of(R"(
      input %x: float32[2,1,130,64]  %c = Conv(%x, float32[16,1,1,1]{...})  %y = Relu(%c)  output %y)",
                       {.backend = single.name}),
              testing::ElementsAre("TakeImages", "Conv+Relu", "PutImages"));
  EXPECT_EQ(*single.calls, 2);
}

TEST(CustomBackend, TheTunerTimesOnlyWhatIsLeftToTheCpu) {
  const Claiming biased(
      [](const NodeView& node) { return node.op() == "Conv" && node.inputs().size() == 3; });
  const auto program = compile(parse_graph(kResidual), {.backend = biased.name, .threads = 1, .tune = true});
  EXPECT_THAT(program->inspect().tuning.problems,
              ElementsAre(testing::Field(&TuningProblem::op, "Conv+Tanh")));
}

TEST(CustomBackend, AViewShowsAttributesOperandsAndConstants) {
  Tensor weights;
  const auto look = [&](const NodeView& node) {
    EXPECT_EQ(node.attributes().size(), 1);
    EXPECT_EQ(node.attribute<Shape>("strides", {}), (Shape{2}));
    EXPECT_EQ(node.attribute<int64_t>("group", 1), 1);
    EXPECT_EQ(node.inputs()[0].shape, (Shape{1, 1, 5}));
    EXPECT_EQ(node.outputs()[0].shape, (Shape{1, 1, 2}));
    EXPECT_EQ(node.outputs()[0].type, ElementType::Float32);
    EXPECT_FALSE(node.inputs()[0].is_constant);
    EXPECT_TRUE(node.inputs()[1].is_constant);
    EXPECT_FALSE(node.constant(0));
    EXPECT_FALSE(node.constant(7));
    weights = node.constant(1);
    return reference_copy(node);
  };
  compile(
      parse_graph("input %x: float32[1,1,5]  %y = Conv(%x, float32[1,1,2]{3,4}) {strides=[2]}  output %y"),
      {.backend = register_anew({is_one_of({"Conv"}), look})});
  EXPECT_TRUE(weights.is_read_only());
  EXPECT_THAT(elements_of<float>(weights), ElementsAre(3, 4));
}

TEST(CustomBackend, ManyThreadsRunOneProgram) {
  const Claiming tanh(is_one_of({"Tanh"}));
  const ir::Graph graph = parse_graph("input %x: float32[N,8]  %a = Tanh(%x)  %y = Neg(%a)  output %y");
  const auto program = compile(graph, {.backend = tanh.name});
  const auto oracle = compile(graph, plain_options());
  std::vector<std::jthread> threads;
  for (int64_t batch = 1; batch <= 4; ++batch) {
    threads.emplace_back([&, inputs = random_inputs(graph, {{"N", batch}})] {
      for (int run = 0; run < 10; ++run)
        EXPECT_EQ(difference(program->run(inputs), oracle->run(inputs), kLayerTolerance), "");
    });
  }
  threads.clear();
  EXPECT_EQ(*tanh.calls, 40);
}

/// Compiles and runs a model whose node "squash" is fused with the one before it.
void run_on(const FunctionBackend& backend) {
  ir::Graph graph = parse_graph("input %x: float32[4]  %a = Neg(%x)  %y = Tanh(%a)  output %y");
  graph.first()->origins = {{"flip", "Neg"}};
  graph.last()->origins = {{"squash", "Tanh"}};
  compile(graph, {.backend = register_anew(backend)})->run(random_inputs(graph));
}

void run_kernel(const std::function<void(const KernelArguments&)>& body) {
  run_on({is_one_of({"Tanh"}), [=](const NodeView&) { return CustomKernel{"body", body}; }});
}

auto fails_at_the_node(ErrorCode code, const std::string& cause) {
  return AllOf(fails_with(code, cause), fails_with(code, R"("squash" (Tanh))"),
               fails_with(code, "the plugin"));
}

TEST(CustomBackend, WhatItThrowsBecomesAnErrorThatNamesTheNode) {
  EXPECT_THAT([] { run_on({[](const NodeView&) -> bool { throw std::runtime_error("no idea"); }, nullptr}); },
              fails_at_the_node(ErrorCode::Internal, "claims it: no idea"));
  EXPECT_THAT(
      [] { run_on({is_one_of({"Tanh"}), [](const NodeView&) -> CustomKernel { throw std::bad_alloc(); }}); },
      fails_at_the_node(ErrorCode::OutOfMemory, "failed to compile it"));
  EXPECT_THAT(
      [] { run_kernel([](const KernelArguments&) { throw Error(ErrorCode::DeviceError, "unplugged"); }); },
      fails_at_the_node(ErrorCode::DeviceError, "failed to run it: unplugged"));
  EXPECT_THAT(
      [] { run_kernel([](const KernelArguments&) { throw 7; }); },  // NOLINT(*-std-exception-baseclass)
      fails_at_the_node(ErrorCode::Internal, "not a std::exception"));
}

TEST(CustomBackend, MisuseIsAnError) {
  EXPECT_THAT([] { run_kernel(nullptr); }, fails_at_the_node(ErrorCode::InvalidArgument, "nothing to run"));
  EXPECT_THAT([] { run_kernel([](const KernelArguments& arguments) { arguments.input<double>(0); }); },
              fails_at_the_node(ErrorCode::InvalidArgument, "input 0 holds float32, not float64"));
  EXPECT_THAT([] { run_kernel([](const KernelArguments& arguments) { arguments.output<float>(1); }); },
              fails_at_the_node(ErrorCode::InvalidArgument, "there is no output 1"));
}

void start(const SessionOptions& options) {
  compile(parse_graph("input %x: float32[1]  output %x"), options);
}

std::unique_ptr<CustomBackend> make_idle(const SessionOptions& /*options*/) {
  return std::make_unique<FunctionBackend>(is_one_of({}), nullptr);
}

TEST(CustomBackend, TheFactoryGetsTheWholeNameAndTheResolvedThreads) {
  SessionOptions seen;
  const std::string name =
      register_anew([&](const SessionOptions& options) { return make_idle(seen = options); });
  start({.backend = name + ":/dev/npu1"});
  EXPECT_EQ(seen.backend, name + ":/dev/npu1");
  EXPECT_GT(seen.threads, 0);
}

TEST(CustomBackend, ABackendThatCannotStartIsAnError) {
  const auto absent = [](const SessionOptions&) -> std::unique_ptr<CustomBackend> {
    throw std::runtime_error("no board");
  };
  EXPECT_THAT([&] { start({.backend = register_anew(absent)}); },
              fails_with(ErrorCode::BackendUnavailable, "cannot start: no board"));
  EXPECT_THAT([] { start({.backend = register_anew([](const SessionOptions&) { return nullptr; })}); },
              fails_with(ErrorCode::BackendUnavailable, "returned null"));
  EXPECT_THAT([] { start({.backend = register_anew(make_idle), .precision = Precision::Float16}); },
              fails_with(ErrorCode::Unsupported, "float32 precision only"));
}

TEST(CustomBackend, BadNamesAreRefused) {
  for (const char* name : {"", "Mine", "9lives", "a:1", "a b"}) {
    EXPECT_THAT([&] { register_backend(name, make_idle); },
                fails_with(ErrorCode::InvalidArgument, "lower-case"));
  }
  for (const char* name : {"cpu", "reference", "cuda", "opencl"}) {
    EXPECT_THAT([&] { register_backend(name, make_idle); },
                fails_with(ErrorCode::InvalidArgument, "graphopt's own"));
  }
  EXPECT_THAT([] { register_backend(register_anew(make_idle), make_idle); },
              fails_with(ErrorCode::InvalidArgument, "registered already"));
  EXPECT_THAT([] { register_backend("hollow", nullptr); }, fails_with(ErrorCode::InvalidArgument, "empty"));
  EXPECT_THAT(available_backends(), Not(Contains("hollow")));
}

TEST(CustomBackend, OfManyThreadsOneGetsAName) {
  const std::string name = register_anew(make_idle) + "-contested";
  std::atomic<int> refusals = 0;
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      try {
        register_backend(name, make_idle);
      } catch (const Error&) {
        ++refusals;
      }
      start({.backend = name});
    });
  }
  threads.clear();
  EXPECT_EQ(refusals, 7);
  EXPECT_THAT(available_backends(), Contains(name).Times(1));
}

}  // namespace
}  // namespace graphopt::test
