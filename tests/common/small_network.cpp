#include "common/small_network.h"

#include <algorithm>

#include "common/graphs.h"
#include "common/temporary_folder.h"
#include "onnx/export.h"
#include "platform/file.h"
#include "tensor/elements.h"

namespace graphopt::test {

std::string as_onnx(const ir::Graph& graph) {
  const TemporaryFolder folder;
  const std::string file = folder.path() + "/model.onnx";
  exporter::export_file(graph, {}, file, {});
  return read_file(file);
}

const std::string& small_network() {
  static const std::string model = as_onnx(parse_graph(R"(
    input %x: float32[N,16,H,W]
    %a = Conv(%x, float32[32,16,3,3]{...}, float32[32]{...}) {pads=[1,1,1,1]}
    %b = Relu(%a)
    %c = Conv(%b, float32[32,4,3,3]{...}) {group=8, pads=[1,1,1,1]}
    %d = Add(%c, %b)
    %e = Conv(%d, float32[16,32,1,1]{...})
    %f = GlobalAveragePool(%e)
    %g = Flatten(%f)
    %h = Gemm(%g, float32[16,10]{...}) {alpha=0.01}
    %y = Softmax(%h)
    output %y
    output %e)"));
  return model;
}

Session load_small_network(const SessionOptions& options) {
  return Session::from_memory(small_network().data(), small_network().size(), options);
}

NamedTensors small_input(int64_t batch, int64_t height, int64_t width) {
  Random random(batch + height + width);
  return {{"x", random_tensor(ElementType::Float32, {batch, 16, height, width}, random)}};
}

bool have_equal_bits(const std::vector<Tensor>& some, const std::vector<Tensor>& others) {
  return std::ranges::equal(some, others, identical);
}

}  // namespace graphopt::test
