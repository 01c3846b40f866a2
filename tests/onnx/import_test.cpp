#include <fstream>

#include "ir/attribute.h"
#include "onnx/text_models.h"
#include "support/test_helpers.h"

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
  EXPECT_THAT([] { result_of(18, "a, y = Split(x)"); }, fails_with(ErrorCode::InvalidModel, "num_outputs"));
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
  for (const int opset : {6, 99}) {
    EXPECT_THAT([&] { result_of(opset, "y = Relu(x)"); },
                fails_with(ErrorCode::Unsupported, text("opset {}", opset)));
  }
}

TEST(Sequences, OfAFixedLengthAreTheirTensors) {
  const std::string numbers = "two = Constant<value_int=2>()  last = Constant<value_int=-1>()  ";
  EXPECT_EQ(result_of(17, numbers + "s = SplitToSequence<axis=1>(x, two)  y = SequenceAt(s, last)"),
            "float32[2,1]{3,6}");
  EXPECT_EQ(result_of(17, numbers + "s = SplitToSequence<keepdims=0>(x)  y = SequenceAt(s, last)"),
            "float32[3]{4,5,6}");
  EXPECT_THAT([&] { result_of(17, numbers + "s = SplitToSequence(x)  y = SequenceAt(s, two)"); },
              fails_with(ErrorCode::InvalidModel, "position 2 is outside a sequence of 2"));
}

TEST(Sequences, OthersAreUnsupported) {
  EXPECT_THAT([] { result_of(17, "y = SplitToSequence(x)"); },
              fails_with(ErrorCode::Unsupported, "SequenceAt"));
  EXPECT_THAT([] { load(onnx_model("(float[N] x) => (float[N] x) { s = SplitToSequence(x) }")); },
              fails_with(ErrorCode::Unsupported, "a fixed length"));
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

class ExternalData : public TestWithFolder {
 protected:
  ExternalData() {
    const std::vector<float> stored{0, 1.5, -2};
    std::ofstream(path("weights.bin")).write(reinterpret_cast<const char*>(stored.data()), 12);
  }

  static onnx::ModelProto model(const std::map<std::string, std::string>& reference) {
    onnx::ModelProto proto = onnx_model("() => (float[2] y) <float[2] w = {0,0}> { y = Neg(w) }");
    onnx::TensorProto& weights = *proto.mutable_graph()->mutable_initializer(0);
    weights.clear_float_data();
    weights.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] : reference) {
      auto& entry = *weights.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    return proto;
  }

  Session open(const std::map<std::string, std::string>& reference) const {
    std::ofstream(path("model.onnx")) << model(reference).SerializeAsString();
    return Session(path("model.onnx"));
  }
};

TEST_F(ExternalData, IsReadFromBesideTheModel) {
  const Session session = open({{"location", "./weights.bin"}, {"offset", "4"}, {"length", "8"}});
  EXPECT_THAT(elements_of<float>(session.run({})[0]), ElementsAre(-1.5, 2));
}

TEST_F(ExternalData, MustLieInTheModelsFolder) {
  for (const std::string& location :
       std::vector<std::string>{"../weights.bin", "a/../../weights.bin", path("weights.bin"), ""}) {
    EXPECT_THAT([&] { open({{"location", location}}); },
                fails_with(ErrorCode::InvalidModel, "not inside the model's folder"));
  }
}

TEST_F(ExternalData, MustBeThereInFull) {
  const auto opening = [&](const std::string& key, const std::string& value) {
    return [=, this] { open({{key, value}, {"location", "weights.bin"}}); };
  };
  EXPECT_THAT(opening("location", "absent.bin"), fails_with(ErrorCode::FileError, "absent.bin"));
  EXPECT_THAT(opening("offset", "8"), fails_with(ErrorCode::InvalidModel, "has only 12"));
  EXPECT_THAT(opening("offset", "18446744073709551615"), fails_with(ErrorCode::InvalidModel, "has only 12"));
  EXPECT_THAT(opening("offset", "-4"), fails_with(ErrorCode::InvalidModel, "no number"));
  EXPECT_THAT(opening("length", "12"), fails_with(ErrorCode::InvalidModel, "needs 8"));
}

TEST_F(ExternalData, NeedsAPath) {
  EXPECT_THAT([] { load(model({{"location", "weights.bin"}})); },
              fails_with(ErrorCode::Unsupported, "load the model by its path"));
}

}  // namespace
}  // namespace graphopt
