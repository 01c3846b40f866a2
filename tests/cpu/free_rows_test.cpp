#include <gmock/gmock.h>

#include <map>
#include <string>

#include "base/format.h"
#include "common/expectations.h"
#include "common/graphs.h"

// Elementwise ops, norms, reductions and attention, in one plan for many sizes.

namespace graphopt::test {
namespace {

class FreeRows : public testing::Test {
 protected:
  using Sizes = std::map<std::string, int64_t>;

  /// Checks the results for each of the sizes, and the number of plans that they take. Returns the steps for
  /// the first, but for views.
  static std::string steps_for(const std::string& source, std::initializer_list<Sizes> all, size_t plans = 1,
                               int threads = 2) {
    SCOPED_TRACE(source);
    const ir::Graph graph = parse_graph(source + " output %y");
    const auto program = compile(graph, {.threads = threads});
    for (const Sizes& sizes : all) EXPECT_EQ(disagreement(*program, graph, random_inputs(graph, sizes)), "");
    EXPECT_EQ(program->model().cached_plans(), plans);

    const NamedTensors inputs = random_inputs(graph, *all.begin());
    EXPECT_EQ(disagreement(*compile(graph, {.backend = "reference"}), graph, inputs), "");
    std::vector<StepReport> steps = program->profile(inputs, 1).steps;
    std::erase_if(steps, [](const StepReport& step) { return step.kernel == "view"; });
    return join(steps, " ", [](const StepReport& step) { return step.op + (step.is_reference ? "?" : ""); });
  }
};

TEST_F(FreeRows, BroadcastingFollowsTheRun) {
  // The Slice is 1 long where its input is 3 long.
  const std::string operands = R"(
      input %x: float32[R,S]  input %c: float32[R,19]
      %a = Slice(%x, int64[1]{2}, int64[1]{9223372036854775807}, int64[1]{1})  )";
  const auto steps = [&](const char* rest) {
    return steps_for(operands + rest, {{{"R", 5}, {"S", 3}}, {{"R", 4}, {"S", 21}}, {{"R", 300}, {"S", 3}}});
  };
  using testing::EndsWith;
  EXPECT_THAT(steps("%y = Add(%a, %a) -> Mul(_, %c) -> Tanh(_)"), EndsWith("Add+Mul+Tanh"));
  EXPECT_THAT(steps("%y = Exp(%a) -> Sub(%c, _)"), EndsWith("Exp+Sub"));
  EXPECT_THAT(steps("%y = Sub(%a, %c)"), EndsWith("Sub"));
  EXPECT_THAT(steps("%l = Less(%a, %c)  %y = Where(%l, %a, %c)"), EndsWith("Less Where"));
  EXPECT_THAT(steps("%y = Neg(%a) -> Add(_, %c) -> Softmax(_)"), EndsWith("Neg+Add+Softmax"));
}

TEST_F(FreeRows, NormsAndReductions) {
  EXPECT_EQ(steps_for(R"(
      input %x: float32[B,S,20]  %s = Add(%x, float32[20]{...})
      %n = LayerNormalization(%s, float32[20]{...}, float32[20]{...})  %p = Softmax(%n) {axis=1}
      %m = ReduceMax(%p, int64[1]{2})  %y = ReduceMean(%m, int64[1]{1}))",
                      {{{"B", 2}, {"S", 5}}, {{"B", 3}, {"S", 300}}, {{"B", 7}, {"S", 2}}}),
            "Add+LayerNormalization Softmax ReduceMax ReduceMean");
}

TEST_F(FreeRows, BatchedMatMul) {
  EXPECT_EQ(steps_for("input %a: float32[2,M,K]  input %b: float32[K,N]  %p = MatMul(%a, %b)  %y = Relu(%p)",
                      {{{"M", 3}, {"K", 8}, {"N", 5}}, {{"M", 70}, {"K", 21}, {"N", 33}}}),
            "MatMul+Relu");
}

constexpr std::string_view kHeadsOfThreeParts = R"(
    input %x: float32[B,S,24]  input %m: float32[B,1,1,S]  %a, %b, %c = Split(%x) {axis=2, num_outputs=3}
    %heads = int64[4]{0,0,2,4}  %ah = Reshape(%a, %heads)  %q = Transpose(%ah) {perm=[0,2,1,3]}
    %bh = Reshape(%b, %heads)  %k = Transpose(%bh) {perm=[0,2,3,1]}
    %ch = Reshape(%c, %heads)  %v = Transpose(%ch) {perm=[0,2,1,3]}
    %o = Attention(%q, %k, %v, %m)  %y = Transpose(%o) {perm=[0,2,1,3]})";

TEST_F(FreeRows, HeadsAreReadAndWrittenInPlace) {
  for (const int threads : {1, 16}) {
    EXPECT_EQ(steps_for(std::string(kHeadsOfThreeParts),
                        {{{"B", 2}, {"S", 5}}, {{"B", 3}, {"S", 2}}, {{"B", 2}, {"S", 41}}}, 1, threads),
              "Attention");
  }
}

TEST_F(FreeRows, HeadsMayBePickedFromOneTransposedTensor) {
  EXPECT_EQ(steps_for(R"(
      input %x: float32[B,S,18]  %r = Reshape(%x, int64[5]{0,0,3,2,3})  %t = Transpose(%r) {perm=[2,0,3,1,4]}
      %q = Gather(%t, int64[]{0})  %ks = Slice(%t, int64[1]{1}, int64[1]{2})  %kr = Squeeze(%ks, int64[1]{0})
      %k = Transpose(%kr) {perm=[0,1,3,2]}  %vs = Gather(%t, int64[]{-1})
      %v = Slice(%vs, int64[1]{-1}, int64[1]{-9}, int64[1]{3}, int64[1]{-2})
      %o = Attention(%q, %k, %v)  %y = Transpose(%o) {perm=[0,2,1,3]})",
                      {{{"B", 2}, {"S", 5}}, {{"B", 4}, {"S", 19}}}),
            "Attention");
}

TEST_F(FreeRows, HeadsMayShareAnAxisWithTheBatchAndTokensMayBePixels) {
  EXPECT_EQ(steps_for(R"(
      input %x: float32[S,B,8]  %r = Reshape(%x, int64[3]{0,-1,4})  %q = Transpose(%r) {perm=[1,0,2]}
      %k = Transpose(%r) {perm=[1,2,0]}  %o = Attention(%q, %k, %q)  %y = Transpose(%o) {perm=[1,0,2]})",
                      {{{"B", 2}, {"S", 5}}, {{"B", 3}, {"S", 18}}}),
            "Attention");
  EXPECT_EQ(steps_for(R"(
      input %x: float32[1,24,H,W]  %r = Reshape(%x, int64[4]{1,2,12,-1})
      %a, %k, %c = Split(%r) {axis=2, num_outputs=3}  %q = Transpose(%a) {perm=[0,1,3,2]}
      %v = Transpose(%c) {perm=[0,1,3,2]}  %o = Attention(%q, %k, %v)  %y = Transpose(%o) {perm=[0,1,3,2]})",
                      {{{"H", 2}, {"W", 5}}, {{"H", 7}, {"W", 3}}}),
            "Attention");
}

TEST_F(FreeRows, OneQueryMeetsAGrowingPastOfSharedHeads) {
  EXPECT_EQ(steps_for(R"(
      input %q: float32[1,4,1,5]  input %past: float32[1,2,P,5]  input %new: float32[1,2,1,5]  input %m: float32[T]
      %all = Concat(%past, %new) {axis=2}  %u = Unsqueeze(%all, int64[1]{2})  %e = Expand(%u, int64[5]{1,2,2,1,5})
      %v = Reshape(%e, int64[4]{1,4,-1,5})  %k = Transpose(%v) {perm=[0,1,3,2]}  %y = Attention(%q, %k, %v, %m))",
                      {{{"P", 2}, {"T", 3}}, {{"P", 3}, {"T", 4}}, {{"P", 110}, {"T", 111}}}),
            "Concat Attention");
}

TEST_F(FreeRows, AMaskMayTurnOutToAddQueries) {
  EXPECT_THAT(steps_for(R"(
      input %x: float32[S,4]  input %k: float32[4,6]  input %v: float32[6,5]  input %m: float32[7,6]
      %q = Slice(%x, int64[1]{2}, int64[1]{9223372036854775807})  %y = Attention(%q, %k, %v, %m))",
                        {{{"S", 9}}, {{"S", 3}}, {{"S", 9}}}),
              testing::EndsWith("Attention"));
}

TEST_F(FreeRows, AttentionRefusesSizesThatDoNotFit) {
  const ir::Graph graph = parse_graph(R"(
      input %q: float32[S,D]  input %k: float32[E,T]  input %v: float32[U,5]  input %m: float32[M]
      %y = Attention(%q, %k, %v, %m)  output %y)");
  const auto program = compile(graph, {});
  const Sizes fitting{{"S", 2}, {"D", 4}, {"E", 4}, {"T", 6}, {"U", 6}, {"M", 6}};
  for (const auto& [name, fault] : std::map<std::string, std::string>{
           {"E", "a query and of a key"}, {"U", "keys and of values"}, {"M", "broadcast"}}) {
    Sizes sizes = fitting;
    sizes[name] = 7;
    EXPECT_THAT([&] { program->run(random_inputs(graph, sizes)); },
                fails_with(ErrorCode::InvalidInput, fault));
  }
  EXPECT_EQ(disagreement(*program, graph, random_inputs(graph, fitting)), "");
}

TEST_F(FreeRows, ViewsThatLeaveTheirTensorAreRefused) {
  const auto run = [](std::string_view view) {
    const ir::Graph graph = parse_graph(
        text("input %x: float32[4,4] %y = Attention(%x, %x, %x) {{query_view={}}} output %y", view));
    compile(graph, {})->run(random_inputs(graph));
  };
  run("[1,0, 1,0,3,1, 1,1,4,1]");
  for (const char* view :
       {"[1,0, 1,0,4,1, 1,1,4,1]", "[0,0, 1,2,4,1, 1,1,4,1]", "[0,0, 1,0,0,0, 1,1,4,1]", "[0,0, 1,0]"})
    EXPECT_THROW(run(view), Error) << view;
}

}  // namespace
}  // namespace graphopt::test
