#include "common/dim_values.h"
#include "common/expectations.h"
#include "common/graphs.h"

namespace graphopt::ops {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

/// The statements, which define %y, applied to %x.
ir::Graph graph_on(const std::string& input_type, const std::string& statements) {
  return test::parse_graph(text("input %x: {}\n{}\noutput %y", input_type, statements));
}

const ir::Type& result_of(const ir::Graph& graph) { return graph.outputs()[0].value->type(); }

/// Each with its dimensions for an input of [N,4,H,W].
const Cases& symbolic_cases() {
  static const Cases cases{
      {"%y = Conv(%x, float32[6,2,3,3]{...}) {group=2, pads=[1,1,1,1]}", "[N,6,H,W]"},
      {"%y = Conv(%x, float32[2,4,3,3]{...}) {strides=[2,1], dilations=[1,2]}", "[N,2,(H+1)/2-1,W-4]"},
      {R"(%y = Conv(%x, float32[2,4,2,2]{...}) {strides=[3,2], auto_pad="SAME_LOWER"})",
       "[N,2,(H+2)/3,(W+1)/2]"},
      {"%y = MaxPool(%x) {kernel_shape=[3,1], strides=[2,2], ceil_mode=1}", "[N,4,H/2,(W+1)/2]"},
      {"%y = AveragePool(%x) {kernel_shape=[2,2], strides=[2,2], pads=[0,1,0,1]}", "[N,4,H/2,W/2+1]"},
      {"%y = GlobalAveragePool(%x)", "[N,4,1,1]"},
      {"%y = ReduceMax(%x, int64[2]{1,-1}) {keepdims=0}", "[N,H]"},
      {"%y = ArgMax(%x) {axis=2}", "[N,4,1,W]"},
      {"%n, %y = LayerNormalization(%x, float32[4,1,1]{...}) {axis=2}", "[N,4,1,1]"},
      {"%y = Flatten(%x) {axis=2}", "[4*N,H*W]"},
      {"%y = Reshape(%x, int64[3]{0,2,-1})", "[N,2,2*H*W]"},
      {"%y = Reshape(%x, int64[2]{-1,1})", "[4*H*N*W,1]"},
      {"%y = Transpose(%x) {perm=[0,2,3,1]}", "[N,H,W,4]"},
      {"%u = Unsqueeze(%x, int64[2]{0,-1})  %y = Squeeze(%u, int64[1]{0})", "[N,4,H,W,1]"},
      {"%y = Concat(%x, %x, %x) {axis=-2}", "[N,4,3*H,W]"},
      {"%first, %y = Split(%x) {axis=3, num_outputs=2}", "[N,4,H,W-((W+1)/2)]"},
      {"%y = Slice(%x, int64[1]{0}, int64[1]{9223372036854775807}, int64[1]{2}, int64[1]{2})",
       "[N,4,(H+1)/2,W]"},
      {"%y = Slice(%x, int64[1]{0}, int64[1]{7}, int64[1]{3})", "[N,4,H,?]"},
      {"%y = Gather(%x, int64[2,1]{0,-1}) {axis=1}", "[N,2,1,H,W]"},
      {R"(%y = Pad(%x, int64[8]{0,0,1,-1,0,0,2,0}) {mode="reflect"})", "[N,4,H+3,W-1]"},
      {"%y = Tile(%x, int64[4]{2,1,1,3})", "[2*N,4,H,3*W]"},
      {"%y = Expand(%x, int64[5]{2,1,4,1,1})", "[2,N,4,H,W]"},
      {"%y = Resize(%x, none, float32[4]{1,1,2,0.5})", "[N,4,2*H,?]"},
      {"%t = Transpose(%x) {perm=[0,1,3,2]}  %y = MatMul(%x, %t)", "[N,4,H,H]"},
      {"%m = ReduceMean(%x, int64[1]{2})  %y = Sub(%x, %m)", "[N,4,H,W]"},
      {"%s = Shape(%x) {start=2}  %half = Div(%s, int64[]{2})  %y = ConstantOfShape(%half)", "[H/2,W/2]"},
      {"%n = Size(%x)  %y = Range(int64[]{0}, %n, int64[]{2})", "[2*H*N*W]"},
      {R"(%s = Shape(%x)
          %n = Gather(%s, int64[1]{0})
          %target = Concat(%n, int64[2]{4,-1}) {axis=0}
          %y = Reshape(%x, %target))",
       "[N,4,H*W]"},
  };
  return cases;
}

TEST(ShapeRules, FollowSymbols) {
  for (const auto& [statements, dims] : symbolic_cases()) {
    EXPECT_EQ(to_string(result_of(graph_on("float32[N,4,H,W]", statements)).dims()), dims) << statements;
  }
}

TEST(ShapeRules, SymbolicResultsAreThoseOfARun) {
  for (const auto& [statements, dims] : symbolic_cases()) {
    const ir::Graph graph = graph_on("float32[N,4,H,W]", statements);
    const auto program = test::compile(graph, test::plain_options());
    for (int64_t height = 5; height <= 8; ++height) {
      const test::Sizes sizes{{"N", 1 + height % 2}, {"H", height}, {"W", 14 - height}};
      const Shape actual = program->run(test::random_inputs(graph, sizes))[0].shape();
      ASSERT_EQ(actual.size(), result_of(graph).rank()) << statements;
      for (size_t axis = 0; axis < actual.size(); ++axis) {
        const ir::Dim& dim = result_of(graph).dims()[axis];
        if (dim.mentions_unknown()) continue;
        EXPECT_EQ(test::value_of(dim, sizes), actual[axis]) << statements << " with H=" << height;
      }
    }
  }
}

TEST(ShapeRules, ClaimNothingThatSomeSizeWouldBreak) {
  for (const auto& [statements, type] :
       Cases{{"%y = Squeeze(%x)", "float32[*]"},
             {"%t = Transpose(%x)  %y = Add(%x, %t)", "float32[?,?]"},
             {"%y = Slice(%x, int64[1]{1}, int64[1]{-1})", "float32[?,W]"},
             {"%s = Shape(%x)  %less = Sub(%s, int64[2]{1,0})  %y = Reshape(%x, %less)", "float32[?,W]"}}) {
    EXPECT_EQ(to_string(result_of(graph_on("float32[H,W]", statements))), type) << statements;
  }
}

TEST(ShapeRules, KeepTheKnownPartOfATarget) {
  const ir::Graph graph = graph_on("float32[N,4,H,W]", R"(
    input %computed: int64[1]
    %target = Concat(%computed, int64[1]{4}, %computed) {axis=0}
    %y = Reshape(%x, %target) {allowzero=1})");
  EXPECT_EQ(to_string(result_of(graph).dims()), "[?,4,?]");
}

TEST(ShapeRules, RefuseWhatWouldCrashAKernel) {
  for (const auto& [call, cause] :
       Cases{{"Add(%x)", "input 1 is missing"},
             {"Relu(%x, %x)", "at most 1 inputs"},
             {"Add(%x, int64[]{1})", "input 1 is int64"},
             {"Where(%x, %x, %x)", "must be bool"},
             {"Add(%x, float32[3]{...})", "cannot be broadcast"},
             {"Clip(%x, float32[0]{})", "a bound and a scalar"},
             {"Conv(%x, float32[2,3,1,1]{...})", "the channels of the input and of the weights"},
             {"Conv(%x, float32[2,4,1]{...})", "one rank"},
             {"Conv(%x, float32[3,2,1,1]{...}) {group=2}", "cannot form 2 groups"},
             {"Conv(%x, float32[2,4,1,1]{...}) {group=0}", "cannot form 0 groups"},
             {"Conv(%x, float32[2,4,1,1]{...}, float32[1]{0})", "biases"},
             {"Conv(%x, float32[2,4,1,1]{...}) {kernel_shape=[3,3]}", "is not that of the weights"},
             {"Conv(%x, float32[2,4,6,1]{...})", "does not fit"},
             {"Conv(%x, float32[2,4,0,1]{})", "the kernel's shape"},
             {"MaxPool(%x)", "the kernel's shape"},
             {"MaxPool(%x) {kernel_shape=[2,2], strides=[0,1]}", "strides"},
             {"AveragePool(%x) {kernel_shape=[2,2], pads=[1,1]}", "pads"},
             {"BatchNormalization(%x, float32[4]{...}, float32[4]{...}, float32[3]{...}, float32[4]{...})",
              "statistics"},
             {"LayerNormalization(%x, float32[4]{...})", "cannot be broadcast"},
             {"LayerNormalization(%x, %x, float32[1,1,1,1,1]{0})", "cannot be broadcast"},
             {"LayerNormalization(%x, %x) {stash_type=6}", "stash_type"},
             {"LRN(%x)", "at least 1"},
             {"Softmax(%x) {axis=4}", "axis 4 is out of range"},
             {"MatMul(%x, float32[4,2]{...})", "inner dimensions"},
             {"MatMul(%x, float32[]{1})", "a scalar"},
             {"Gemm(%x, %x)", "must be matrices"},
             {"Gemm(float32[1,2]{...}, float32[2,3]{...}, float32[2,3]{...})", "C cannot be broadcast"},
             {"Reshape(%x, int64[2]{7,-1})", "do not fit"},
             {"Reshape(%x, int64[2]{-1,-1})", "not a valid target"},
             {"Reshape(%x, int64[5]{0,0,0,0,0})", "no dimension to copy"},
             {"Reshape(float32[0]{}, int64[2]{0,-1})", "-1"},
             {"Squeeze(%x, int64[1]{1})", "not 1"},
             {"Unsqueeze(%x, int64[2]{0,-6})", "named twice"},
             {"Transpose(%x) {perm=[0,1,1,2]}", "named twice"},
             {"Transpose(%x) {perm=[1,0]}", "does not fit rank 4"},
             {"Concat(%x, %x)", R"("axis" is missing)"},
             {"Concat(%x, none) {axis=0}", "input 1 is missing"},
             {"Concat(%x, float32[1,4,5,4]{...}) {axis=1}", "the other dimensions"},
             {"Split(%x, int64[1]{3}) {axis=1}", "the sum of the parts"},
             {"Slice(%x, int64[1]{0}, int64[1]{1}, none, int64[1]{0})", "a step is zero"},
             {"Slice(%x, int64[2]{0,0}, int64[1]{1})", "one length"},
             {"Pad(%x, int64[2]{1,1})", "two pads"},
             {R"(Pad(%x, int64[2]{-5,1}, none, int64[1]{3}) {mode="edge"})", "leave nothing"},
             {"Tile(%x, int64[1]{2})", "one repeat count"},
             {"Tile(%x, int64[4]{1,1,1,-1})", "negative"},
             {"Tile(float32[0]{}, int64[1]{-1})", "negative"},
             {"Expand(%x, int64[5]{1125899906842624,1,1,1,1})", "too large"},
             {"ConstantOfShape(int64[1]{-2})", "negative"},
             {"Range(int64[]{0}, int64[]{4}, int64[]{0})", "step is zero"},
             {"Range(float32[]{0}, float32[]{inf}, float32[]{1})", "never reach"},
             {"Resize(%x)", "either scales or sizes"},
             {"Resize(%x, none, float32[2]{2,2})", "for each of 4 axes"},
             {"Resize(%x, none, float32[4]{1,1,nan,1})", "a scale is nan"},
             {"Resize(float32[0]{}, none, none, int64[1]{2})", "an empty axis"},
             {"ArgMax(float32[0]{})", "an empty axis"},
             {"GlobalMaxPool(float32[2]{1,2})", "a batch and channels"},
             {"Neg(%x) -> Less(_, %x)", "cannot change the type"}}) {
    const std::string statement = "%y = " + call;
    EXPECT_THAT([&] { graph_on("float32[1,4,5,5]", statement); }, fails_with(ErrorCode::InvalidModel, cause))
        << call;
  }
}

TEST(ShapeRules, AFusedOpHasItsMainOpsResultType) {
  const ir::Graph graph = graph_on("float32[2]", "%y = Less(%x, %x) -> Not(_)");
  EXPECT_EQ(to_string(result_of(graph)), "bool[2]");
}

TEST(Attributes, AreRefusedRatherThanIgnored) {
  EXPECT_THAT([] { graph_on("float32[2]", "%y = Relu(%x) {alpha=1}"); },
              fails_with(ErrorCode::Unsupported, R"(the attribute "alpha")"));
  EXPECT_THAT([] { graph_on("float32[2]", R"(%y = Gelu(%x) {approximate="fast"})"); },
              fails_with(ErrorCode::Unsupported, "it may be none, tanh"));
}

/// The edges that ONNX's own tests leave out.
TEST(ReferenceKernels, AreExactAtTheEdges) {
  for (const auto& [call, expected] :
       Cases{{"Add(int8[2]{127,-128}, int8[2]{1,-1})", "int8[2]{-128,127}"},
             {"Add(int64[]{9223372036854775807}, int64[]{1})", "int64[]{-9223372036854775808}"},
             {"Div(int64[2]{-9223372036854775808,-7}, int64[2]{-1,2})", "int64[2]{-9223372036854775808,-3}"},
             {"Pow(int64[3]{3,2,-1}, int64[3]{39,-1,-3})", "int64[3]{4052555153018976267,0,-1}"},
             {"Abs(float32[2]{-0,-inf})", "float32[2]{0,inf}"},
             {R"(Cast(float32[4]{nan,1e30,-1e30,-1.9}) {to="int64"})",
              "int64[4]{0,9223372036854775807,-9223372036854775808,-1}"},
             {"Softmax(float32[3]{1000,-inf,1000})", "float32[3]{0.5,0,0.5}"},
             {"LayerNormalization(float32[2]{1001,1003}, float32[]{2}, float32[2]{0,1}) {epsilon=0}",
              "float32[2]{-2,3}"},
             {"Where(bool[2]{1,0}, float32[]{nan}, float32[]{-inf})", "float32[2]{nan,-inf}"},
             {"ReduceMax(int8[0]{})", "int8[1]{-128}"},
             {"ReduceMin(uint8[0]{})", "uint8[1]{255}"},
             {"MatMul(float32[2,0]{}, float32[0,1]{})", "float32[2,1]{0,0}"},
             {"Slice(int8[3]{1,2,3}, int64[1]{-1}, int64[1]{-9223372036854775808}, none, int64[1]{-1})",
              "int8[3]{3,2,1}"},
             {R"(Pad(int8[3]{1,2,3}, int64[2]{4,-1}) {mode="reflect"})", "int8[6]{1,2,1,2,1,2}"},
             {"MaxPool(float32[1,1,2]{-3,-4}) {kernel_shape=[2], pads=[1,1]}", "float32[1,1,3]{-3,-3,-4}"},
             {"Neg(float32[2]{1,-4}) -> Sub(float32[]{1}, _) -> Relu(_)", "float32[2]{2,0}"}}) {
    const auto program =
        test::compile(test::parse_graph("%y = " + call + " output %y"), test::plain_options());
    EXPECT_EQ(ir::tensor_literal(program->run({})[0]), expected) << call;
  }
}

}  // namespace
}  // namespace graphopt::ops
