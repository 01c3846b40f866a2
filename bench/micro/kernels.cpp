#include <benchmark/benchmark.h>

#include "common/graphs.h"

// One layer at a time, in the plain layout or with the reorders that its region needs, on one thread.

namespace graphopt {
namespace {

void kernel(benchmark::State& state, const char* source) {
  const ir::Graph graph = test::parse_graph(std::string(source) + " output %y");
  const auto program = test::compile(graph, {.threads = 1});
  const NamedTensors inputs = test::random_inputs(graph);
  std::vector<Tensor> outputs = program->run(inputs);
  for ([[maybe_unused]] const auto iteration : state) program->run(inputs, outputs);
  state.SetBytesProcessed(state.iterations() *
                          static_cast<int64_t>(inputs[0].second.byte_size() + outputs[0].byte_size()));
}

BENCHMARK_CAPTURE(
    kernel, conv_3x3,
    "input %x: float32[1,64,56,56] %y = Conv(%x, float32[64,64,3,3]{...}) {pads=[1,1,1,1]} -> Relu(_)");
BENCHMARK_CAPTURE(kernel, conv_1x1,
                  "input %x: float32[1,256,14,14] %y = Conv(%x, float32[1024,256,1,1]{...})");
BENCHMARK_CAPTURE(kernel, conv_depthwise,
                  "input %x: float32[1,144,56,56] %y = Conv(%x, float32[144,1,3,3]{...}) {group=144}");
BENCHMARK_CAPTURE(kernel, gemm,
                  "input %x: float32[128,768] %y = Gemm(%x, float32[768,768]{...}, float32[768]{...})");
BENCHMARK_CAPTURE(kernel, max_pool,
                  "input %x: float32[1,64,112,112] %y = MaxPool(%x) {kernel_shape=[3,3], strides=[2,2]}");
BENCHMARK_CAPTURE(kernel, global_average_pool, "input %x: float32[1,96,56,56] %y = GlobalAveragePool(%x)");
BENCHMARK_CAPTURE(kernel, silu, "input %x: float32[1,64,80,80] %y = QuickGelu(%x) {alpha=1}");
BENCHMARK_CAPTURE(kernel, scale_channels, "input %x: float32[1,96,56,56] %y = Mul(%x, float32[96,1,1]{...})");
BENCHMARK_CAPTURE(kernel, softmax, "input %x: float32[1,16,4,8400] %y = Softmax(%x) {axis=1}");
BENCHMARK_CAPTURE(kernel, transpose, "input %x: float32[1,4,16,8400] %y = Transpose(%x) {perm=[0,2,1,3]}");
BENCHMARK_CAPTURE(kernel, resize_nearest,
                  "input %x: float32[1,128,40,40] %y = Resize(%x, none, float32[4]{1,1,2,2})");
BENCHMARK_CAPTURE(kernel, concat, "input %x: float32[1,64,80,80] %y = Concat(%x, %x) {axis=1}");
BENCHMARK_CAPTURE(kernel, run_overhead, "input %x: float32[1] %y = Relu(%x)");

}  // namespace
}  // namespace graphopt
