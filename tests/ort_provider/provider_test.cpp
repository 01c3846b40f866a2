#include <gmock/gmock.h>
#include <onnx/defs/parser.h>
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <array>

namespace {

using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;
using Options = std::unordered_map<std::string, std::string>;

class Provider : public testing::Test {
 protected:
  Provider() { env_.RegisterExecutionProviderLibrary("graphopt", GRAPHOPT_PROVIDER); }
  ~Provider() override { env_.UnregisterExecutionProviderLibrary("graphopt"); }

  Ort::SessionOptions with_graphopt(const Options& own = {}) {
    std::vector<Ort::ConstEpDevice> devices = env_.GetEpDevices();
    std::erase_if(devices, [](const auto& device) { return device.EpVendor() != std::string("graphopt"); });
    Ort::SessionOptions options;
    options.AppendExecutionProvider_V2(env_, devices, own);
    options.AddConfigEntry("session.record_ep_graph_assignment_info", "1");
    return options;
  }

  /// `graph` takes x of [N,2,2], and gives y.
  Ort::Session open(const std::string& graph, const Ort::SessionOptions& options) {
    const std::string source = R"(<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]> m )" + graph;
    onnx::ModelProto model;
    EXPECT_TRUE(onnx::OnnxParser::Parse(model, source.c_str()).IsOK());
    const std::string bytes = model.SerializeAsString();
    return {env_, bytes.data(), bytes.size(), options};
  }

  static std::vector<float> run(Ort::Session& session, int64_t batch) {
    std::array<float, 8> x{1, -2, 3, 5, 0.5, 2, -1, 4};
    const std::array<int64_t, 3> shape{batch, 2, 2};
    const Ort::Value input =
        Ort::Value::CreateTensor(Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault), x.data(),
                                 4 * batch, shape.data(), shape.size());
    const std::array names{"x", "y"};
    const Ort::Value y = std::move(session.Run(Ort::RunOptions(), names.data(), &input, 1, &names[1], 1)[0]);
    return {y.GetTensorData<float>(),
            y.GetTensorData<float>() + y.GetTensorTypeAndShapeInfo().GetElementCount()};
  }

  /// Holds the results to ONNX Runtime's own. Returns the ops of each part that graphopt has taken.
  std::vector<std::string> parts_of(const std::string& graph, const std::vector<int64_t>& batches = {2, 1}) {
    Ort::Session alone = open(graph, Ort::SessionOptions());
    Ort::Session session = open(graph, with_graphopt());
    for (const int64_t batch : batches)
      EXPECT_THAT(run(session, batch), Pointwise(FloatNear(1e-5F), run(alone, batch)));
    std::vector<std::string> parts;
    for (const auto& part : session.GetEpGraphAssignmentInfo()) {
      if (part.GetEpName() != "GraphoptExecutionProvider") continue;
      std::vector<std::string> ops;
      for (const auto& node : part.GetNodes()) ops.push_back(node.GetOperatorType());
      std::ranges::sort(ops);
      parts.emplace_back();
      for (const std::string& op : ops) parts.back() += parts.back().empty() ? op : " " + op;
    }
    return parts;
  }

 private:
  Ort::Env env_{ORT_LOGGING_LEVEL_FATAL};
};

using Parts = std::vector<std::string>;

TEST_F(Provider, TakesAWholeModelWithItsWeights) {
  const std::string rest = R"(x) => (float[?,2,2] y) <float[2,2] w = {1,2,3,4}> {
      p = MatMul(x, w)  t = Transpose<perm=[0,2,1]>(p)  y = LeakyRelu<alpha=0.25>(t) })";
  EXPECT_EQ(parts_of("(float[N,2,2] " + rest, {2, 1, 0}), Parts{"LeakyRelu MatMul Transpose"});
  EXPECT_EQ(parts_of("(float[2,2,2] " + rest, {2}), Parts{"LeakyRelu MatMul Transpose"});
}

TEST_F(Provider, LeavesAnOpThatGraphoptLacks) {
  EXPECT_EQ(parts_of(R"((float[N,2,2] x) => (float[N,2,2] y) {
      a = Neg(x)  side = Tanh(a)  b = com.microsoft.Inverse(a)  c = Abs(b)  y = Add(c, side) })"),
            (Parts{"Neg Tanh", "Abs Add"}));
}

TEST_F(Provider, TakesControlFlowWhole) {
  EXPECT_EQ(parts_of(R"((float[N,2,2] x) => (float[N,2,2] y) <float two = {2}> {
      top = ReduceMax<keepdims=0>(x)  is_high = Greater(top, two)  a = Abs(x)
      y = If(is_high) <then_branch = yes () => (float[N,2,2] t) <float k = {3}> { s = Mul(a, two)  t = Add(s, k) },
                       else_branch = no () => (float[N,2,2] e) { e = Neg(x) }> })"),
            Parts{"Abs Greater If ReduceMax"});
}

TEST_F(Provider, LeavesSequences) {
  EXPECT_EQ(parts_of(R"((float[N,2,2] x) => (float[?,2,2] y) {
      a = Neg(x)  s = SequenceConstruct(a, x)  b = ConcatFromSequence<axis=0>(s)  y = Abs(b) })"),
            (Parts{"Neg", "Abs"}));
}

TEST_F(Provider, ObeysOrRefusesItsOptions) {
  const std::string graph = "(float[N,2,2] x) => (float[N,2,2] y) { y = Log(x) }";
  const auto fails_with = [](const char* words) {
    return testing::ThrowsMessage<Ort::Exception>(HasSubstr(words));
  };
  Ort::Session checking = open(graph, with_graphopt({{"check_finite", "true"}}));
  EXPECT_THAT([&] { run(checking, 1); }, fails_with("NaN"));
  EXPECT_THAT([&] { open(graph, with_graphopt({{"treads", "1"}})); }, fails_with("treads"));
}

}  // namespace
