#include "onnx/export.h"

#include <graphopt/extension.h>
#include <graphopt/optimize.h>

#include "common/expectations.h"
#include "common/graphs.h"
#include "fuzz/check.h"
#include "onnx/import.h"
#include "onnx/text_models.h"

namespace graphopt::test {
namespace {

using Export = TestWithFolder;

// Every fusion can be written, and not only those that optimize_model() makes.
TEST_F(Export, RandomGraphsComeBackTheSame) {
  const auto through_a_file = [&](ir::Graph graph, const SessionOptions& options,
                                  const target::Backend& backend) {
    const compiler::PreparedModel model = compiler::prepare_model(std::move(graph), options, backend);
    exporter::export_file(model.usual.graph, {}, path("model.onnx"), {});
    return compiler::prepare_model(importer::import_file(InputFile(path("model.onnx"))).graph,
                                   plain_options(), backend);
  };
  constexpr size_t kGraphs = 200;
  size_t written = 0;
  for (uint64_t seed = 0; seed < kGraphs; ++seed) {
    fuzz::Case tried = fuzz::generate(seed, "reference");
    tried.options.passes.disable("ConvTransposeLowering");
    const auto repeats_a_name = [](const ir::Value* input) {
      return std::ranges::count(input->dims(), "any", &ir::Dim::name) > 0;
    };
    if (std::ranges::any_of(tried.graph.inputs(), repeats_a_name)) continue;
    if (compiler::count_ops(tried.graph).contains("ReadFrame")) continue;  // ONNX has no op for frames.
    // Our ops take more types than ONNX's do.
    const std::string fault = fuzz::find_fault(tried, {through_a_file});
    if (fault.find("does not define it for") != std::string::npos) continue;
    EXPECT_EQ(fault, "") << "seed " << seed;
    ++written;
  }
  EXPECT_GT(written, kGraphs / 2);
}

TEST_F(Export, KeepsACustomOp) {
  register_op("my.shop", "Same", [](const auto& /*attributes*/) {
    return CustomOp{.run = [](const std::vector<Tensor>& inputs) { return inputs; }};
  });
  write_file(path("in.onnx"),
             {onnx_model("(float[1] x) => (float[1] y) { i = Identity(x)  y = my.shop.Same<n=3>(i) }")
                  .SerializeAsString()});
  EXPECT_EQ(optimize_model(path("in.onnx"), path("out.onnx")).nodes_after, 1);
  const Session session(path("out.onnx"));
  EXPECT_EQ(session.metadata().opsets.at("my.shop"), 1);
  EXPECT_THAT(elements_of<float>(session.run({{"x", Tensor::copy_of(std::vector{2.0F}, {1})}})[0]),
              testing::ElementsAre(2));
}

}  // namespace
}  // namespace graphopt::test
