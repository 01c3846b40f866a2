#include <gmock/gmock.h>
#include <graphopt/compile.h>

#include <filesystem>

#include "backend_test.h"
#include "common/expectations.h"
#include "common/small_network.h"
#include "gpu/common/backend.h"
#include "platform/file.h"
#include "registry/registry.h"

// What a GPU backend makes once and keeps: uploaded weights, compiled kernels and timings.

namespace graphopt::test {
namespace {

using testing::StartsWith;

class KeptResults : public BackendTest {
 protected:
  SessionOptions cached() const { return {.backend = GetParam(), .cache_dir = folder_.path()}; }

  TemporaryFolder folder_;
};

TEST_P(KeptResults, AWeightIsUploadedOnceForAllWhoHoldIt) {
  const auto backend = registry::make_backend({.backend = GetParam(), .threads = 1});
  const gpu::WeightStore store(dynamic_cast<const gpu::Backend&>(*backend).driver());
  int packings = 0;
  const gpu::Weight weight{std::make_shared<ir::Constant>(Tensor(ElementType::Float32, {8})), "form",
                           [&](const Tensor& plain) { return ++packings, plain; }};
  gpu::UploadedWeight first = store.upload(weight);
  EXPECT_EQ(store.upload(weight).memory, first.memory);
  EXPECT_NE(store.upload({weight.constant}).memory, first.memory);
  EXPECT_EQ(packings, 1);

  first = {};
  EXPECT_EQ(store.upload(weight).bytes, 32);
  EXPECT_EQ(packings, 2) << "a form that no plan holds is freed";
}

TEST_P(KeptResults, KernelsComeFromTheCacheUnlessTheirFileIsDamaged) {
  const ir::Graph graph = parse_graph("input %x: float32[10,20] %y = Softmax(%x) output %y");
  const NamedTensors inputs = random_inputs(graph);
  const auto origin = [&](const SessionOptions& chosen) {
    const auto program = compile(graph, chosen);
    EXPECT_EQ(disagreement(*program, graph, inputs), "");
    return program->inspect().device.kernels;
  };
  EXPECT_EQ(origin(cached()), "compiled");
  EXPECT_EQ(origin(cached()), "cache");

  const std::string file = std::filesystem::directory_iterator(folder_.path() + "/kernels")->path();
  const std::string whole = read_file(file);
  for (const size_t length : {size_t{0}, size_t{32}, whole.size() / 2}) {
    write_file(file, {std::string_view(whole).substr(0, length)});
    EXPECT_EQ(origin(cached()), "compiled");
  }
  EXPECT_EQ(origin(cached()), "cache");
  EXPECT_THAT(origin({.backend = GetParam(), .cache_dir = file}), StartsWith("compiled, not stored"));
}

TEST_P(KeptResults, KernelsComeFromACompiledFileForItsShapes) {
  const ir::Graph graph = parse_graph("input %x: float32[N,20] %y = Softmax(%x) output %y");
  const std::string model = folder_.path() + "/model.onnx";
  const std::string file = folder_.path() + "/model.graphopt";
  write_file(model, {as_onnx(graph)});
  CompileOptions asked;
  asked.session = {.backend = GetParam(), .threads = 1};
  asked.shapes = {{{"x", {3, 20}}}, {{"x", {10, 20}}}};
  compile_model(model, file, asked);

  const Session session(file);
  for (const InputShapes& shapes : asked.shapes) EXPECT_EQ(session.inspect(shapes).device.kernels, "cache");
  EXPECT_EQ(session.inspect({{"x", {5, 20}}}).device.kernels, "cache");  // In the class of 10.
  EXPECT_EQ(session.inspect({{"x", {17, 20}}}).device.kernels, "compiled");
  const NamedTensors inputs = random_inputs(graph);
  EXPECT_TRUE(have_equal_bits(session.run(inputs), Session(model, asked.session).run(inputs)));

  const Session recompiled(file, {.threads = 2});
  EXPECT_THAT(recompiled.warnings(), testing::Contains(StartsWith("the compiled file is recompiled")));
  EXPECT_EQ(recompiled.inspect(asked.shapes[0]).device.kernels, "cache");
}

TEST_P(KeptResults, TimingsChooseAmongCheckedCandidatesAndServeLaterSessions) {
  const ir::Graph graph = parse_graph(R"(
    input %x: float32[1,16,12,12]
    %a = Conv(%x, float32[16,16,3,3]{...}, float32[16]{...}) {pads=[1,1,1,1]}
    %b = Relu(%a)
    %c = Conv(%b, float32[16,16,3,3]{...}, float32[16]{...}) {pads=[1,1,1,1]}
    %y = Relu(%c)
    output %y)");
  const NamedTensors inputs = random_inputs(graph);
  SessionOptions tuning = cached();
  tuning.tune = true;
  const auto tuned = compile(graph, tuning);
  EXPECT_EQ(disagreement(*tuned, graph, inputs), "");

  const TuningReport report = tuned->inspect().tuning;
  ASSERT_EQ(report.problems.size(), 1);
  const TuningProblem& problem = report.problems[0];
  EXPECT_THAT(problem.nodes, testing::SizeIs(2));
  ASSERT_GT(problem.candidates.size(), 1);
  for (const TuningCandidate& candidate : problem.candidates) {
    EXPECT_GT(candidate.microseconds, 0) << candidate.algorithm;
    EXPECT_TRUE(!candidate.is_dropped || !candidate.algorithm.starts_with("generated"))
        << candidate.algorithm;
  }
  const std::string winner =
      std::ranges::max(problem.candidates, {}, &TuningCandidate::tuned_steps).algorithm;

  const Inspection later = compile(graph, cached())->inspect();
  EXPECT_EQ(later.tuning.file, "read");
  const auto convolution = std::ranges::find(later.steps, "Conv+Relu", &StepReport::op);
  ASSERT_NE(convolution, later.steps.end());
  EXPECT_EQ(convolution->kernel, winner);
  EXPECT_EQ(convolution->choice, "tuned");
  EXPECT_TRUE(compile(graph, tuning)->inspect().tuning.problems.at(0).is_from_cache);
}

GRAPHOPT_TEST_ON_GPUS(KeptResults);

}  // namespace
}  // namespace graphopt::test
