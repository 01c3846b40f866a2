#include "ir/graph.h"

#include "common/expectations.h"
#include "common/graphs.h"
#include "ir/clone.h"
#include "ir/print.h"
#include "ir/verify.h"
#include "tensor/elements.h"

namespace graphopt::ir {
namespace {

class SmallGraph : public testing::Test {
 protected:
  void expect_fault(const std::string& fault) const {
    EXPECT_THAT([&] { verify(graph_); }, fails_with(ErrorCode::Internal, fault));
  }

  Graph graph_ = test::parse_graph(R"(
      input %x: float32[N,2,4]
      %a = Add(%x, float32[]{1})
      %b = Mul(%a, %a)
      %y = Relu(%b)
      output %y)");
  Value* x_ = graph_.inputs()[0];
  Node& add_ = *graph_.first();
  Node& mul_ = *graph_.after(add_);
  Node& relu_ = *graph_.last();
};

TEST_F(SmallGraph, StaysValidThroughEdits) {
  verify(graph_);
  graph_.replace_uses(mul_.output(), x_);
  verify(graph_);
  graph_.erase_with_producers(mul_);
  verify(graph_);
  EXPECT_EQ(print(graph_, {.show_types = false}), "input %x: float32[N,2,4]\n%y = Relu(%x)\noutput %y\n");
}

TEST_F(SmallGraph, KeepsANodeThatHasReaders) {
  EXPECT_THAT([&] { graph_.erase(mul_); }, fails_with(ErrorCode::Internal, "while it had readers"));
}

TEST_F(SmallGraph, CloneInfersAfreshAndSharesConstants) {
  const Graph copy = clone(graph_, std::vector<Type>{{ElementType::Float32, Dims{5, 2, 4}}});
  verify(copy);
  EXPECT_EQ(to_string(copy.outputs()[0].value->type()), "float32[5,2,4]");
  EXPECT_EQ(copy.constants()[0]->constant(), graph_.constants()[0]->constant());
}

TEST_F(SmallGraph, VerifierFindsAReadBeforeTheDefinition) {
  graph_.set_input(add_, 0, relu_.output());
  expect_fault(R"("y" is read before it is defined)");
}

TEST_F(SmallGraph, VerifierFindsAStaleType) {
  Graph::set_input_type(*x_, {ElementType::Float32, Dims{Dim::symbol("N"), 3, 4}});
  expect_fault(R"("a" is typed float32[N,2,4], but its op gives float32[N,3,4])");
}

TEST_F(SmallGraph, VerifierFindsInputsThatTheOpRefuses) {
  graph_.set_input(add_, 1, graph_.add_constant(make_list({1})));
  expect_fault(R"(invalid graph: node "a" (Add))");
}

TEST_F(SmallGraph, VerifierFindsAReaderInAnotherGraph) {
  Graph other;
  other.add_node({relu_.shared_op(), {mul_.output()}});
  expect_fault(R"("b" has a stale use list)");
}

TEST_F(SmallGraph, VerifierFindsAnOutputFromAnotherGraph) {
  Graph other;
  graph_.set_output(0, other.add_input("stranger", x_->type()));
  expect_fault(R"("y" is not defined)");
}

TEST_F(SmallGraph, VerifierKeepsTheInterfacePlain) {
  relu_.output()->set_layout(Layout::ChannelsLast);
  expect_fault("is an output, but not plain");
  x_->set_layout(Layout::Blocked8);
  expect_fault("is a graph input, but not plain");
}

TEST(Verifier, FindsALayoutWithoutASpatialAxis) {
  const Graph graph = test::parse_graph("input %x: float32[2,8]  %a@nhwc = Reorder(%x)");
  EXPECT_THAT([&] { verify(graph); }, fails_with(ErrorCode::Internal, "no spatial axis"));
}

TEST(Type, BlocksPadTheChannels) {
  const Type type(ElementType::Float32, Dims{1, 10, 3, 2});
  EXPECT_EQ(type.with_layout(Layout::ChannelsLast).physical_shape(), (Shape{1, 3, 2, 10}));
  EXPECT_EQ(type.with_layout(Layout::Blocked8).physical_shape(), (Shape{1, 2, 3, 2, 8}));
  EXPECT_EQ(type.with_layout(Layout::Blocked16).byte_size(), 16 * 6 * sizeof(float));
}

class Packing : public testing::Test {
 protected:
  static Tensor negated(const Tensor& tensor) { return make_list({-tensor.data<int64_t>()[0]}); }

  /// A constant whose plain tensor `original_` watches.
  Constant watched_constant() {
    const auto element = std::make_shared<int64_t>(7);
    original_ = element;
    return Constant(Tensor::view(ElementType::Int64, element.get(), {1}, element));
  }

  int64_t pack(const std::string& key, bool can_unpack) {
    const auto bytes = constant_.prepacked(key, [&](const Tensor& plain) {
      ++packings_;
      const auto form = std::make_shared<Tensor>(negated(plain));
      PrepackedWeight packed{{form, static_cast<const std::byte*>(form->raw_data())}, form->byte_size()};
      if (can_unpack) packed.unpack = [form] { return negated(*form); };
      return packed;
    });
    return *reinterpret_cast<const int64_t*>(bytes.get());
  }

  int packings_ = 0;
  std::weak_ptr<int64_t> original_;
  const Constant constant_ = watched_constant();
};

TEST_F(Packing, MakesEachFormOnce) {
  for (const char* key : {"a", "b", "a", "b"}) EXPECT_EQ(pack(key, true), -7);
  EXPECT_EQ(packings_, 2);
}

TEST_F(Packing, ALosslessFormDisplacesTheOriginal) {
  pack("a", true);
  EXPECT_TRUE(original_.expired());
  EXPECT_TRUE(identical(constant_.tensor(), make_list({7})));
}

TEST_F(Packing, ALossyFormLeavesTheOriginal) {
  pack("a", false);
  EXPECT_FALSE(original_.expired());
}

TEST_F(Packing, TheOnlyCopyIsKeptThoughNoKernelHoldsIt) {
  for (const char* key : {"a", "b"}) pack(key, true);
  pack("c", false);
  constant_.drop_unused_prepacked();
  EXPECT_EQ(constant_.prepacked_weights().size(), 1);
  EXPECT_TRUE(identical(constant_.tensor(), make_list({7})));
}

TEST_F(Packing, ReadersShareOnePinnedCopy) {
  pack("a", true);
  const Tensor pinned = constant_.pinned_tensor();
  pack("b", true);
  EXPECT_EQ(constant_.pinned_tensor().raw_data(), pinned.raw_data());
}

}  // namespace
}  // namespace graphopt::ir
