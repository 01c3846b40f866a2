#include "common/expectations.h"
#include "ir/attribute.h"
#include "onnx/text_models.h"

namespace graphopt {
namespace {

using test::load;
using test::onnx_model;
using testing::ElementsAre;

/// What the nodes make of x = [[1,2,3],[4,5,6]], as a literal.
std::string result_of(int opset, const std::string& nodes) {
  const Session session = load(onnx_model("(float[2,3] x) => (float y) {" + nodes + "}", opset));
  const std::vector<float> x{1, 2, 3, 4, 5, 6};
  return ir::tensor_literal(session.run({{"x", Tensor::view(x, {2, 3})}})[0]);
}

TEST(Opsets, AttributesThatBecameInputs) {
  EXPECT_EQ(result_of(10, "y = Clip<max=4.0>(x)"), "float32[2,3]{1,2,3,4,4,4}");
  EXPECT_EQ(result_of(10, "y = Clip<min=2.0>(x)"), "float32[2,3]{2,2,3,4,5,6}");
  EXPECT_EQ(result_of(9, "y = Slice<starts=[1], ends=[9], axes=[1]>(x)"), "float32[2,2]{2,3,5,6}");
  EXPECT_EQ(result_of(10, "y = Pad<pads=[0,1,0,0], value=9.0>(x)"), "float32[2,4]{9,1,2,3,9,4,5,6}");
  EXPECT_EQ(result_of(11, "a, y = Split<axis=1, split=[2,1]>(x)"), "float32[2,1]{3,6}");
  EXPECT_EQ(result_of(11, "y = ReduceSum<axes=[0], keepdims=0>(x)"), "float32[3]{5,7,9}");
  EXPECT_EQ(result_of(17, "y = ReduceMean<axes=[-1]>(x)"), "float32[2,1]{2,5}");
  EXPECT_EQ(result_of(11, "u = Unsqueeze<axes=[0,3]>(x)  y = Squeeze<axes=[0]>(u)"),
            "float32[2,3,1]{1,2,3,4,5,6}");
}

TEST(Opsets, SoftmaxSpansTheLaterAxesBefore13) {
  const std::string nodes = "zero = Sub(x, x)  y = Softmax<axis=0>(zero)";
  EXPECT_EQ(result_of(13, nodes), "float32[2,3]{0.5,0.5,0.5,0.5,0.5,0.5}");
  EXPECT_THAT(result_of(12, nodes), testing::StartsWith("float32[2,3]{0.166666"));
}

TEST(Opsets, SplitCountsItsOutputsBefore18) {
  EXPECT_EQ(result_of(13, "a, y = Split(x)"), "float32[1,3]{4,5,6}");
  EXPECT_THAT([] { result_of(18, "a, y = Split<num_outputs=3>(x)"); },
              fails_with(ErrorCode::InvalidModel, "num_outputs"));
}

TEST(Opsets, OldResizesAreAsymmetric) {
  const std::string scales = "s = Constant<value=float[2] {1,2}>()  ";
  const std::string asymmetric = "float32[2,6]{1,1.5,2,2.5,3,3,4,4.5,5,5.5,6,6}";
  EXPECT_EQ(result_of(7, R"(y = Upsample<mode="linear", scales=[1.0,2.0]>(x))"), asymmetric);
  EXPECT_EQ(result_of(10, scales + R"(y = Resize<mode="linear">(x, s))"), asymmetric);
  EXPECT_EQ(result_of(13, scales + R"(y = Resize<mode="linear">(x, , s))"),
            "float32[2,6]{1,1.25,1.75,2.25,2.75,3,4,4.25,4.75,5.25,5.75,6}");
}

TEST(Opsets, DropoutsMaskHasTheDatasTypeBefore10) {
  EXPECT_EQ(result_of(7, "kept, y = Dropout<ratio=0.5>(x)"), "float32[2,3]{1,1,1,1,1,1}");
}

TEST(Opsets, OutsideTheRangeAreUnsupported) {
  for (const int opset : {5, 28}) {
    EXPECT_THAT([&] { result_of(opset, "y = Relu(x)"); },
                fails_with(ErrorCode::Unsupported, text("opset {}", opset)));
  }
}

TEST(Opsets, BeforeTheRangeHoldTheOpsThatHaveNotChanged) {
  EXPECT_EQ(result_of(1, "y = Transpose(x)"), "float32[3,2]{1,4,2,5,3,6}");
  EXPECT_THAT([] { result_of(0, "y = Transpose(x)"); }, fails_with(ErrorCode::Unsupported, "opset 0"));
}

TEST(Sequences, OfAFixedLengthAreTheirTensors) {
  const std::string numbers = "two = Constant<value_int=2>()  last = Constant<value_int=-1>()  ";
  EXPECT_EQ(result_of(17, numbers + "s = SplitToSequence<axis=1>(x, two)  y = SequenceAt(s, last)"),
            "float32[2,1]{3,6}");
  EXPECT_EQ(result_of(17, numbers + "s = SplitToSequence<keepdims=0>(x)  y = SequenceAt(s, last)"),
            "float32[3]{4,5,6}");
  EXPECT_EQ(result_of(17, "s = SplitToSequence<axis=1>(x)  n = SequenceLength(s)  y = Cast<to=1>(n)"),
            "float32[]{3}");
  EXPECT_EQ(
      result_of(17, "s = SplitToSequence<keepdims=0>(x)  y = ConcatFromSequence<axis=-1, new_axis=1>(s)"),
      "float32[3,2]{1,4,2,5,3,6}");
  EXPECT_THAT([&] { result_of(17, numbers + "s = SplitToSequence(x)  y = SequenceAt(s, two)"); },
              fails_with(ErrorCode::InvalidModel, "position 2 is outside a sequence of 2"));
}

TEST(Opsets, BroadcastAlongAnAxisBefore7) {
  const std::string column = "c = Constant<value=float[2] {10,20}>()  ";
  EXPECT_EQ(result_of(6, column + "y = Add<broadcast=1, axis=0>(x, c)"), "float32[2,3]{11,12,13,24,25,26}");
  EXPECT_THAT([&] { result_of(7, column + "y = Add<axis=0>(x, c)"); },
              fails_with(ErrorCode::Unsupported, "axis"));
}

TEST(Opsets, HardmaxSpansTheLaterAxesBefore13) {
  EXPECT_EQ(result_of(11, "y = Hardmax<axis=0>(x)"), "float32[2,3]{0,0,0,0,0,1}");
  EXPECT_EQ(result_of(13, "y = Hardmax<axis=0>(x)"), "float32[2,3]{0,0,0,1,1,1}");
}

TEST(Composites, LogSumExpDoesNotOverflow) {
  EXPECT_EQ(
      result_of(13, "k = Constant<value_float=1000.0>()  b = Mul(x, k)  y = ReduceLogSumExp<axes=[1]>(b)"),
      "float32[2,1]{3000,6000}");
}

TEST(Composites, NoAttributeIsIgnored) {
  for (const char* node : {"y = Sum<odd=1>(x)", "y = Swish<odd=1>(x)", "y = ReduceL2<odd=1>(x)",
                           "y = com.microsoft.Gelu<odd=1>(x)"})
    EXPECT_THAT([&] { result_of(24, node); }, fails_with(ErrorCode::Unsupported, "odd")) << node;
}

TEST(Composites, SayWhatIsWrongWithANode) {
  for (const auto& [node, cause] : std::vector<std::pair<std::string, std::string>>{
           {"y = GroupNormalization<num_groups=2>(x, x, x)", "3 channels cannot form 2 groups"},
           {"y = GroupNormalization(x, x, x)", "num_groups cannot be 0"},
           {"y = RMSNormalization<axis=2>(x, x)", "axis 2 is out of range"},
           {"y = Attention(x, x, x)", "operands of rank 4"},
           {"y = LinearAttention(x, x, x)", "does not go with the decay and beta"},
           {R"(y = SoftmaxCrossEntropyLoss<reduction="max">(x, x))", "not none, sum or mean"},
           {"y = Concat<axis=0>(x, t)  t = Transpose(x)", "the other dimensions"}})
    EXPECT_THAT([&] { result_of(27, node); }, fails_with(ErrorCode::InvalidModel, cause)) << node;
}

TEST(Composites, AttentionIsFusedWithEachKindOfMask) {
  for (const char* node : {"Attention(q, k, k)", "Attention<is_causal=1>(q, k, k)",
                           "Attention(q, k, k, seen)", "Attention<is_causal=1>(q, k, k, bias)"}) {
    const Session session =
        load(onnx_model(text("(float[1,4,16,8] q, float[1,2,16,8] k, bool[16,16] seen, float[16,16] bias)"
                             " => (float[] y) {{ y = {} }}",
                             node),
                        24));
    const std::vector<StepReport> steps = session.inspect().steps;
    EXPECT_EQ(std::ranges::count(steps, "Attention", &StepReport::op), 1) << node;
  }
}

TEST(Microsoft, OpsAreTakenApart) {
  EXPECT_EQ(result_of(17, "y = com.microsoft.FusedMatMul<transB=1, alpha=2.0>(x, x)"),
            "float32[2,2]{28,64,64,154}");
  EXPECT_EQ(result_of(17,
                      "g = Constant<value=float[3] {1,1,1}>()  n, , , y = "
                      "com.microsoft.SkipLayerNormalization(x, x, g, g, g)"),
            "float32[2,3]{3,5,7,9,11,13}");
  // With no queries and keys, each position gets the mean of the values that it may see.
  EXPECT_EQ(result_of(17, R"(a = Constant<value_ints=[0]>()  u = Unsqueeze(x, a)
      w = Constant<value=float[3,3] {0,0,1, 0,0,1, 0,0,1}>()
      y = com.microsoft.Attention<num_heads=1, unidirectional=1>(u, w))"),
            "float32[1,2,1]{6,10.5}");
}

constexpr std::string_view kFunctions = R"(
    <domain: "local", opset_import: ["": 21, "local": 1]>
    Leak <slope: float = 0.5> (v, high) => (w) { n = Neg(v)  l = LeakyRelu<alpha: float = @slope>(n)  w = Clip(l, , high) }
    <domain: "local", opset_import: ["": 11, "local": 1]>
    Twice <slope> (v) => (w, s) { n = local.Leak<slope: float = @slope>(v)  w = Add(n, n)  s = ReduceSum<axes=[0]>(v) })";

TEST(Functions, BindAttributesAndAbsentInputsUnderTheirOwnOpset) {
  const auto run = [](const std::string& nodes) {
    const Session session =
        load(onnx_model(text("(float[2] x) => (float y) {{ {} }} {}", nodes, kFunctions)));
    return ir::tensor_literal(session.run({{"x", Tensor::copy_of(std::vector{2.0F, -4.0F}, {2})}})[0]);
  };
  EXPECT_EQ(run("y = local.Leak(x)"), "float32[2]{-1,4}");
  EXPECT_EQ(run("h = Constant<value_float=3.0>()  y = local.Leak<slope=2.0>(x, h)"), "float32[2]{-4,3}");
  EXPECT_EQ(run("y = local.Twice(x)"), "float32[2]{-2,8}");
  EXPECT_EQ(run("y = local.Twice<slope=3.0>(x)"), "float32[2]{-12,8}");
  EXPECT_EQ(run("w, y = local.Twice(x)"), "float32[1]{-2}");
  EXPECT_THAT([&] { run("i = Shape(x)  y = local.Leak(x, i)"); },
              fails_with(ErrorCode::InvalidModel, R"(node "y/w" (Clip))"));
}

TEST(Import, AnEmptyTensorIsAnAbsentInput) {
  EXPECT_EQ(
      result_of(13, "e = Constant<value=float[0] {}>()  h = Constant<value_float=2.0>()  y = Clip(x, e, h)"),
      "float32[2,3]{1,2,2,2,2,2}");
}

TEST(Import, OverlooksHowAFileIsWritten) {
  onnx::ModelProto model = onnx_model(
      "(float[2] x) => (float[2] y, float[2] w) <float[2] w = {1,2}, float[1] unused = {0}> { y = "
      "ai.onnx.Add(x, w) }");
  model.set_ir_version(99);
  model.mutable_opset_import(0)->set_domain("ai.onnx");
  model.add_opset_import()->set_domain("never.used");
  model.mutable_graph()
      ->mutable_input(0)
      ->mutable_type()
      ->mutable_tensor_type()
      ->mutable_shape()
      ->mutable_dim(0)
      ->set_dim_value(-1);
  const std::vector<Tensor> outputs = load(model).run({{"x", Tensor(ElementType::Float32, {1})}});
  EXPECT_THAT(elements_of<float>(outputs[0]), ElementsAre(1, 2));
  EXPECT_THAT(elements_of<float>(outputs[1]), ElementsAre(1, 2));
}

TEST(Import, SparseInitializersTakeOffsetsOrCoordinates) {
  const auto run = [](const Shape& index_shape, const Shape& indices) {
    onnx::ModelProto model = onnx_model("() => (float y) <float[2] w = {5,7}> { y = Identity(w) }");
    onnx::SparseTensorProto& sparse = *model.mutable_graph()->add_sparse_initializer();
    *sparse.mutable_values() = model.graph().initializer(0);
    model.mutable_graph()->clear_initializer();
    sparse.add_dims(2);
    sparse.add_dims(3);
    sparse.mutable_indices()->set_data_type(onnx::TensorProto::INT64);
    sparse.mutable_indices()->mutable_dims()->Add(index_shape.begin(), index_shape.end());
    sparse.mutable_indices()->mutable_int64_data()->Add(indices.begin(), indices.end());
    return ir::tensor_literal(load(model).run({})[0]);
  };
  EXPECT_EQ(run({2}, {1, 5}), "float32[2,3]{0,5,0,0,0,7}");
  EXPECT_EQ(run({2, 2}, {0, 1, 1, 2}), "float32[2,3]{0,5,0,0,0,7}");
  EXPECT_THAT([&] { run({2}, {1, 6}); }, fails_with(ErrorCode::InvalidModel, "index 6 is out of range"));
  EXPECT_THAT([&] { run({3}, {0, 1, 2}); }, fails_with(ErrorCode::InvalidModel, "3 indices for 2 values"));
}

TEST(Import, KeepsTheMetadata) {
  onnx::ModelProto model = onnx_model("(float x) => (float y) { y = Neg(x) }");
  model.set_producer_name("maker");
  model.set_doc_string("about");
  model.add_metadata_props()->set_key("names");
  model.mutable_metadata_props(0)->set_value("cat, dog");
  const TemporaryFolder cache;
  for (const char* outcome : {"miss", "hit"}) {
    const Session session = load(model, {.cache_dir = cache.path()});
    EXPECT_THAT(session.inspect().cache, testing::StartsWith(outcome));
    EXPECT_EQ(session.metadata().producer_name, "maker");
    EXPECT_EQ(session.metadata().description, "about");
    EXPECT_EQ(session.metadata().opsets.at(""), 21);
    EXPECT_THAT(session.metadata().properties, ElementsAre(testing::Pair("names", "cat, dog")));
  }
}

TEST(Import, SortsTheNodes) {
  EXPECT_EQ(result_of(21, "y = Sub(b, a)  b = Mul(a, a)  a = Neg(x)"), "float32[2,3]{2,6,12,20,30,42}");
}

TEST(Import, OnlyAnInputsDeclaredShapeBinds) {
  const Session session = load(onnx_model(
      "(float[N,?,2] x, float[2] w = {1,2}) => (float[7] y) <float[9] a> { a = Add(x, w)  y = Neg(a) }"));
  ASSERT_EQ(session.inputs().size(), 1) << "an initializer that is listed as an input is a constant";
  EXPECT_THAT(session.inputs()[0].shape, ElementsAre(-1, -1, 2));
  EXPECT_THAT(session.inputs()[0].dimension_names, ElementsAre("N", "", ""));
  EXPECT_THAT(session.outputs()[0].shape, ElementsAre(-1, -1, 2));
}

TEST(Import, AnInputMayHaveNoRank) {
  const Session session = load(onnx_model("(float[] x) => (int64[] y) { r = Relu(x)  y = Shape(r) }"));
  EXPECT_FALSE(session.inputs()[0].has_rank);
  for (const Shape& shape : {Shape{}, Shape{2, 3}}) {
    EXPECT_EQ(elements_of<int64_t>(session.run({{"x", Tensor(ElementType::Float32, shape)}})[0]), shape);
  }
}

}  // namespace
}  // namespace graphopt
