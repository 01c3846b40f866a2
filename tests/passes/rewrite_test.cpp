#include "passes/rewrite.h"
#include "ops/elementwise/arithmetic.h"

#include <gmock/gmock.h>

#include "common/expectations.h"
#include "common/graphs.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "passes/fuse/fuse.h"
#include "passes/simplify/simplify.h"
#include "reference/backend.h"

namespace graphopt::passes {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

/// A graph, ready for one sweep of the driver.
struct Sweep {
  explicit Sweep(std::string_view source) : graph(test::parse_graph(source)) {}

  std::string listing() const {
    ir::verify(graph);
    return ir::print(graph, {.show_types = false});
  }

  ir::Graph graph;
  SessionOptions options;
  std::unique_ptr<target::Backend> backend = reference::make_backend();
  PassRun run{graph, options, *backend};
};

TEST(Driver, TriesEveryOrderOfCommutativeOperandsOnly) {
  Sweep sweep(R"(
    input %a: int32[]  input %b: int32[]  input %c: int32[]
    %sum = Add(%a, %b)  %difference = Sub(%a, %b)
    %y = Mul(%sum, %c)  %z = Sub(%difference, %c)
    output %y  output %z)");
  std::vector<std::string> seen;
  apply_rules(sweep.run, {rule("test", [&](Match& match) {
                const auto [left, right] = match.operands(match.root());
                if (const Node* inner = Match::producer(left)) {
                  const auto [first, second] = match.operands(*inner);
                  seen.push_back(text("{}({},{})", left->name, first->name, second->name));
                } else if (Match::producer(right) != nullptr) {
                  seen.push_back(left->name);
                }
                return no_match();
              })});
  EXPECT_THAT(seen, ElementsAre("sum(a,b)", "sum(b,a)", "c", "difference(a,b)"));
}

TEST(Driver, TakesBackWhatADeclinedAttemptAdded) {
  Sweep sweep("input %x: float32[2]  %y = Sub(%x, float32[]{1})  output %y");
  const std::string before = sweep.listing();
  apply_rules(sweep.run, {rule("test", [](Match& match) {
                const Node& root = match.root();
                match.constant(make_list({1}));
                Value* inner = match.add(
                    root.shared_op(), {match.constant(make_scalar(ElementType::Float32, 2)), root.input(1)});
                match.add(root.shared_op(), {inner, root.input(0)});
                return decline("{} is not enough", 2);
              })});
  EXPECT_EQ(sweep.listing(), before);
  EXPECT_EQ(sweep.run.rewrites, 0);
  EXPECT_THAT(sweep.run.declined, ElementsAre(FieldsAre("y", "2 is not enough")));
}

TEST(Driver, AppliesTheFirstRuleThatFires) {
  Sweep sweep("input %a: int32[]  input %b: int32[]  %y = Sub(%a, %b)  output %y");
  apply_rules(sweep.run, {rule("a", [](Match& /*match*/) { return decline("no"); }),
                          rule<ops::Add>("b", [](Match& match) -> Proposal { return match.root().input(0); }),
                          rule<ops::Sub>("c", [](Match& match) -> Proposal { return match.root().input(1); }),
                          rule("d", [](Match& match) -> Proposal { return match.root().input(0); })});
  using testing::Pair;
  EXPECT_THAT(sweep.run.rules, testing::ElementsAre(Pair("a", 0), Pair("b", 0), Pair("c", 1), Pair("d", 0)));
  EXPECT_EQ(sweep.graph.outputs()[0].value->name, "b");
  EXPECT_EQ(sweep.run.rewrites, 1);
  EXPECT_THAT(sweep.run.declined, testing::IsEmpty());
}

TEST(Driver, NamesTheInnerValueThatHoldsAMatchBack) {
  Sweep sweep(R"(
    input %x: float32[2]
    %s = Sigmoid(%x)  %y = Mul(%x, %s)
    %t = Sigmoid(%y)  %z = Mul(%y, %t)  %other = Neg(%t)
    output %s  output %z  output %other)");
  fuse_quick_gelu(sweep.run);
  EXPECT_THAT(sweep.run.declined, ElementsAre(FieldsAre("y", R"(the inner value "s" is an output)"),
                                              FieldsAre("z", R"(the inner value "t" has another reader)")));
}

TEST(Driver, RefusesAnotherTypeOrShape) {
  for (const auto* node : {R"(Cast(%x) {to="int32"})", "Transpose(%x)", "Unsqueeze(%x, int64[1]{0})"}) {
    Sweep sweep(text("input %x: float32[2,3]  %y = {}  output %y", node));
    EXPECT_THAT(
        [&] {
          apply_rules(sweep.run,
                      {rule("test", [](Match& match) -> Proposal { return match.root().input(0); })});
        },
        fails_with(ErrorCode::Internal, "into float32[2,3]"))
        << node;
  }
}

TEST(Driver, KeepsTheRootsNameAndEveryOriginInOrder) {
  Sweep sweep(R"(
    input %x: float32[2]
    %m = Mul(%x, float32[]{1.702})  %s = Sigmoid(%m)  %y = Mul(%s, %x)
    output %y)");
  fuse_quick_gelu(sweep.run);
  EXPECT_EQ(sweep.listing(), "input %x: float32[2]\n%y = QuickGelu(%x)\noutput %y\n");
  EXPECT_THAT(sweep.graph.first()->origins,
              ElementsAre(FieldsAre("m", "Mul"), FieldsAre("s", "Sigmoid"), FieldsAre("y", "Mul")));
}

TEST(Driver, InfersReadersAgainWithinOneSweep) {
  Sweep sweep(R"(
    input %x: float32[6]
    %target = Abs(int64[2]{-2,3})  %r = Reshape(%x, %target)  %y = Relu(%r)
    output %y)");
  fold_constants(sweep.run);
  EXPECT_EQ(to_string(sweep.graph.outputs()[0].value->type()), "float32[2,3]");
}

TEST(Driver, SkipsDeadNodes) {
  Sweep sweep("input %x: float32[2]  %dead = Identity(%x)  output %x");
  eliminate_identity(sweep.run);
  EXPECT_EQ(sweep.run.rewrites, 0);
}

}  // namespace
}  // namespace graphopt::passes
