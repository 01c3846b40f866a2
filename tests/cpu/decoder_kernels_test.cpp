#include <gmock/gmock.h>

#include <cmath>

#include "base/format.h"
#include "common/expectations.h"
#include "common/graphs.h"
#include "cpu/kernel_check.h"
#include "tensor/elements.h"

namespace graphopt::test {
namespace {

using DecoderKernels = KernelTest;

TEST_F(DecoderKernels, CausalAttentionOverRandomSizes) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 40; ++trial) {
      const int64_t queries = one_of({1, 1, 2, 29});
      const int64_t keys = queries + one_of({0, 3, 120, 530});
      const std::string source = text(
          "input %q: float32[2,3,{0},{2}] input %k: float32[2,1,{2},{1}] input %v: float32[2,1,{1},{3}] "
          "input %m: float32[3,{0},{1}] input %s: float32[3,1,1] "
          "%y = Attention(%q, %k, %v, {4}, none, int64[2,1,1,1]{{{5},{6}}}, {7}) {{causal=1, window={8}, "
          "softcap={9}}}",
          queries, keys, between(1, 20), one_of({5, 16, 70}), one_of({"none", "%m"}), keys - queries,
          between(0, keys - queries), one_of({"none", "%s"}), one_of({0, 0, 1, 7, 100}), one_of({0, 0, 2}));
      EXPECT_EQ(check(source), 1) << source;
    }
  });
}

TEST_F(DecoderKernels, OneQueryReadsKeysAndValuesInEitherOrder) {
  for (const char* keys : {"%a", "Transpose(%b) {perm=[0,2,1]}"}) {
    for (const char* values : {"%b", "Transpose(%a) {perm=[0,2,1]}"}) {
      const auto operand = [](std::string_view source) {
        return source[0] == '%' ? text("Identity({})", source) : std::string(source);
      };
      const ir::Graph graph =
          parse_graph(text("input %q: float32[4,1,67] input %a: float32[4,67,T] input %b: float32[4,T,67] "
                           "%k = {} %v = {} %y = Attention(%q, %k, %v) {{scale=0.2}} output %y",
                           operand(keys), operand(values)));
      const auto program = compile(graph, {.threads = 2});
      for (const int64_t count : {1, 33, 600})
        EXPECT_EQ(disagreement(*program, graph, random_inputs(graph, {{"T", count}})), "");
    }
  }
}

TEST_F(DecoderKernels, CausalAttentionIgnoresTheRestOfACache) {
  const ir::Graph graph =
      parse_graph(R"(input %q: float32[S,4]  input %k: float32[4,9]  input %v: float32[9,4]
      %y = Attention(%q, %k, %v, none, none, int64[1,1]{2}) {causal=1}  output %y)");
  for (const int64_t queries : {1, 3}) {
    NamedTensors inputs = random_inputs(graph, {{"S", queries}});
    const std::vector<Tensor> expected = reference_results(graph, inputs);
    inputs[1].second.data<float>()[8] = inputs[2].second.data<float>()[35] = NAN;
    EXPECT_EQ(difference(compile(graph, {})->run(inputs), expected, kLayerTolerance), "");
    EXPECT_EQ(difference(reference_results(graph, inputs), expected, 0), "");
  }
}

TEST_F(DecoderKernels, CacheUpdates) {
  for (const char* sizes :
       {"int64[2]{4,1}, int64[]{6}", "int32[2]{0,2}, int32[1]{3}", "int64[2]{7,4}, int64[]{9}"}) {
    EXPECT_EQ(check(text("input %p: float32[2,3,4,5] input %n: float32[2,3,2,5] %y = UpdateCache(%p, %n, {})",
                         sizes)),
              1);
    EXPECT_EQ(check(text("input %p: float32[4,2,3,5] input %n: float32[2,2,3,5] %y = UpdateCache(%p, %n, {}) "
                         "{{positions_first=1}}",
                         sizes)),
              1);
  }
  const ir::Graph graph =
      parse_graph(R"(input %p: float32[1,1,4,2]  input %n: float32[1,1,2,2]  input %s: int64[1]
      %y = UpdateCache(%p, %n, %s, int64[]{6})  output %y)");
  NamedTensors inputs = random_inputs(graph);
  for (const int64_t start : {-1, 5}) {
    inputs[2].second = make_list({start});
    EXPECT_THAT([&] { compile(graph, {})->run(inputs); },
                fails_with(ErrorCode::InvalidInput, "the cache has 6 positions"));
  }
}

TEST_F(DecoderKernels, ALayerWithoutBiasesIsFused) {
  const ir::Graph graph =
      parse_graph(R"(input %q: float32[3,8]  input %k: float32[8,5]  input %v: float32[5,8]
      %s = MatMul(%q, %k)  %w = Softmax(%s)  %a = MatMul(%w, %v)  %x = MatMul(%a, float32[8,16]{...})
      %p = Mul(%x, %x)  %m = ReduceMean(%p, int64[1]{1})  %e = Add(%m, float32[]{0.5})  %r = Sqrt(%e)
      %i = Reciprocal(%r)  %n = Mul(%x, %i)  %z = MatMul(%n, float32[16,8]{...})  %y = Greater(%z, %q)
      output %y  output %n)");
  const auto program = compile(graph, {});
  EXPECT_EQ(disagreement(*program, graph, random_inputs(graph)), "");
  EXPECT_THAT(program->inspect().graph,
              testing::AllOf(testing::HasSubstr("Attention"), testing::HasSubstr("RMSNormalization")));
}

}  // namespace
}  // namespace graphopt::test
