// When cuDNN compiles, and what is kept of it.

#include <filesystem>

#include "base/hash.h"
#include "common/temporary_folder.h"
#include "host/on_doubles.h"
#include "platform/file.h"

namespace graphopt::test {
namespace {

class CompiledPlans : public CudaTest {
 protected:
  /// Loads and runs the model, and returns the number of kernels that cuDNN compiled for it.
  size_t compilations(const std::string& cache_dir) {
    machine().calls.clear();
    SessionOptions options{.precision = Precision::Float16};
    options.cache_dir = cache_dir;
    const std::vector<Tensor> results = compile(graph_, options)->run(random_inputs(graph_));
    if (first_results_.empty()) first_results_ = results;
    EXPECT_EQ(difference(results, first_results_, 0), "");
    return machine().count("cuDNN compiles");
  }

  void overwrite_plans(const std::string& contents) const {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_.path())) {
      if (entry.is_regular_file() && read_file(entry.path()).find("cuDNN plan") != std::string::npos)
        write_file(entry.path(), {contents});
    }
  }

  ir::Graph graph_ = parse_graph(R"(
    input %x: float32[1,8,height,6]
    %a = Conv(%x, float32[16,8,3,3]{...}, float32[16]{...}) -> LeakyRelu(_)
    %b = Conv(%a, float32[8,16,1,1]{...}, float32[8]{...}) -> LeakyRelu(_)
    %y = Conv(%b, float32[8,8,1,1]{...})
    output %y)");
  TemporaryFolder folder_;
  std::vector<Tensor> first_results_;
};

TEST_F(CompiledPlans, ShareOneKernelAmongLayersAndShapes) {
  const auto program = compile(graph_, {.precision = Precision::Float16});
  for (const int64_t height : {5, 8, 11})
    EXPECT_EQ(disagreement(*program, graph_, random_inputs(graph_, {{"height", height}}), 5e-3), "");
  EXPECT_EQ(machine().count("cuDNN compiles"), 1);
}

TEST_F(CompiledPlans, ComeFromTheCacheWithTheSameResults) {
  EXPECT_EQ(compilations(""), 1);
  EXPECT_EQ(compilations(folder_.path()), 1);
  EXPECT_EQ(compilations(folder_.path()), 0);
}

TEST_F(CompiledPlans, AreBuiltAgainForAnotherVersion) {
  compilations(folder_.path());
  ++machine().cudnn_version;
  EXPECT_EQ(compilations(folder_.path()), 1);
}

TEST_F(CompiledPlans, AreBuiltAgainIfDamagedOrRefused) {
  compilations(folder_.path());
  const std::string stale = "a cuDNN plan of no use";
  for (const std::string& contents : {stale, to_string(digest_of(stale)) + stale}) {
    overwrite_plans(contents);
    EXPECT_EQ(compilations(folder_.path()), 1);
    EXPECT_EQ(compilations(folder_.path()), 0);
  }
}

TEST_F(CompiledPlans, AreLeftToIntegersAndTheTunerWhereKernelsCannotBeShared) {
  machine().cudnn_version = 90300;
  EXPECT_EQ(compilations(""), 0);
  const Example integers(R"(
    input %x: int8[1,16,3,3]
    %real = DequantizeLinear(%x, float32[]{0.5})
    %w = DequantizeLinear(int8[16,16,1,1]{...}, float32[]{0.25})
    %y = Conv(%real, %w)
    output %y)");
  EXPECT_EQ(integers.difference_of(*compile(integers.graph), 0), "");
  EXPECT_EQ(machine().count("cuDNN compiles"), 1);
}

}  // namespace
}  // namespace graphopt::test
