#include <gmock/gmock.h>

#include <bit>
#include <cmath>

#include "backend_test.h"
#include "common/graphs.h"
#include "cpu/backend.h"
#include "gpu/common/backend.h"
#include "gpu/opencl/api.h"
#include "gpu/opencl/driver.h"

// Devices whose float32 falls short of IEEE 754, for which any device can stand in.

namespace graphopt::test {
namespace {

class Arithmetic : public BackendTest {
 protected:
  static std::unique_ptr<runtime::Program> compile_without(cl_device_fp_config features,
                                                           const ir::Graph& graph,
                                                           Precision precision = Precision::Float32) {
    const SessionOptions options{.backend = "opencl", .threads = 1, .precision = precision};
    return compile(
        graph, options,
        gpu::make_backend(opencl::open_driver(0, options, features), cpu::make_backend(options), options));
  }
};

GRAPHOPT_TEST_ON(Arithmetic, "opencl");

TEST_P(Arithmetic, QuotientsAndRootsAreCorrectlyRoundedWithOrWithoutTheDriver) {
  constexpr int64_t kCount = 1 << 16;
  const std::vector<float> edges{0,         -0.0F,           1,        3,  49, -2, 0x1p-149F, 0x3p-149F,
                                 0x1p-126F, 0x1.fffffep127F, INFINITY, NAN};
  std::vector<float> a;
  std::vector<float> b;
  for (const float top : edges) {
    a.insert(a.end(), edges.size(), top);
    b.insert(b.end(), edges.begin(), edges.end());
  }
  for (Random random(1); a.size() < kCount;) {
    a.push_back(std::bit_cast<float>(static_cast<uint32_t>(random())));
    b.push_back(std::bit_cast<float>(static_cast<uint32_t>(random())));
  }
  const ir::Graph graph = parse_graph(text(
      "input %a: float32[{0}]  input %b: float32[{0}]  %q = Div(%a, %b)  %r = Sqrt(%a)  output %q  output %r",
      kCount));
  const auto same = [](float x, float y) {
    return std::isnan(y) ? std::isnan(x) : std::bit_cast<uint32_t>(x) == std::bit_cast<uint32_t>(y);
  };
  for (const cl_device_fp_config lacking : {0, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT}) {
    const auto program = compile_without(lacking, graph);
    if (!program->warnings().empty()) GTEST_SKIP() << program->warnings()[0];
    const auto results = program->run({{"a", Tensor::view(a, {kCount})}, {"b", Tensor::view(b, {kCount})}});
    for (size_t i = 0; i < kCount; ++i) {
      ASSERT_TRUE(same(results[0].data<float>()[i], a[i] / b[i])) << a[i] << " / " << b[i];
      ASSERT_TRUE(same(results[1].data<float>()[i], std::sqrt(a[i]))) << "the root of " << a[i];
    }
  }
}

TEST_P(Arithmetic, ADeviceThatFlushesSubnormalsGetsOnlyTheGemms) {
  const ir::Graph graph = parse_graph(R"(
    input %x: float32[4,8]
    %e = Add(%x, float32[]{1e-40})
    %s = Sigmoid(%e)
    %y = MatMul(%s, float32[8,8]{...})
    output %y)");
  const auto program = compile_without(CL_FP_DENORM, graph);
  EXPECT_THAT(program->warnings(), testing::ElementsAre(testing::HasSubstr("flushes subnormal numbers")));
  for (const StepReport& step : program->inspect().steps) {
    if (!step.nodes.empty()) {
      EXPECT_EQ(step.is_on_device, step.op == "MatMul") << step.op;
    }
  }
  EXPECT_EQ(disagreement(*program, graph, random_inputs(graph)), "");
  EXPECT_THAT(compile_without(CL_FP_DENORM, graph, Precision::Float16)->warnings(), testing::IsEmpty());
}

TEST_P(Arithmetic, ADeviceWithoutInfinityIsRefused) {
  EXPECT_THROW(opencl::open_driver(0, {}, CL_FP_INF_NAN), Error);
}

}  // namespace
}  // namespace graphopt::test
