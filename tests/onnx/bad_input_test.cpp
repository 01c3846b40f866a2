#include <array>
#include <fstream>

#include "common/expectations.h"
#include "onnx/text_models.h"

namespace graphopt {
namespace {

using test::load;
using test::onnx_model;
using testing::ElementsAre;

onnx::ModelProto small_model() {
  return onnx_model(
      "(float[N,2] x) => (float[N,2] y) <float[2] w = {1,2}> { a = Add(x, w)  y = Elu<alpha=2.0>(a) }");
}

auto loading(const std::string& graph) {
  return [=] { load(onnx_model(graph)); };
}

using BadFile = TestWithFolder;

TEST_F(BadFile, Missing) {
  EXPECT_THAT([&] { return Session(path("absent.onnx")); }, fails_with(ErrorCode::FileError, "absent.onnx"));
  EXPECT_THAT([&] { return Session(folder()); }, fails_with(ErrorCode::FileError, folder()));
}

TEST_F(BadFile, IsRecognizedForWhatItIs) {
  for (const auto& [contents, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "it is empty"},
           {"just some words", "it is not an ONNX model"},
           {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
           {"<!DOCTYPE html>", "HTML"},
           {"PK\x03\x04", "torch.onnx.export"},
           {"12345678{\"weight\":", "safetensors"},
           {small_model().SerializeAsString().substr(0, 40), "truncated"}}) {
    std::ofstream(path("model.onnx")) << contents;
    const auto open = [&] { return Session(path("model.onnx")); };
    EXPECT_THAT(open, fails_with(ErrorCode::InvalidModel, cause));
    EXPECT_THAT(open, fails_with(ErrorCode::InvalidModel, "model.onnx"));
  }
}

TEST(BadModel, EveryTruncation) {
  const std::string bytes = small_model().SerializeAsString();
  for (size_t length = 1; length < bytes.size(); ++length) {
    EXPECT_THAT([&] { load(bytes.substr(0, length)); }, fails_with(ErrorCode::InvalidModel, "truncated"))
        << length;
  }
}

TEST(BadModel, NoFlippedBitIsAnInternalError) {
  const std::string bytes = small_model().SerializeAsString();
  size_t refused = 0;
  for (size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    std::string damaged = bytes;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << bit % 8));
    try {
      load(damaged, {.backend = "reference", .threads = 1})
          .run({{"x", Tensor(ElementType::Float32, {1, 2})}});
    } catch (const Error& error) {
      EXPECT_NE(error.code(), ErrorCode::Internal) << error.what();
      ++refused;
    }
  }
  EXPECT_GT(refused, bytes.size());
}

TEST(BadModel, DataThatDoesNotMatchItsShape) {
  onnx::ModelProto model = small_model();
  onnx::TensorProto& weights = *model.mutable_graph()->mutable_initializer(0);
  const auto open = [&] { load(model); };
  weights.add_float_data(3);
  EXPECT_THAT(open,
              fails_with(ErrorCode::InvalidModel, R"("w": its data has 3 elements, but float32[2] needs 2)"));
  weights.set_raw_data("seven b");
  EXPECT_THAT(open, fails_with(ErrorCode::InvalidModel, "has 7 bytes, but float32[2] needs 8"));
  weights.set_dims(0, -2);
  EXPECT_THAT(open, fails_with(ErrorCode::InvalidModel, "negative"));
  weights.set_dims(0, INT64_MAX);
  EXPECT_THAT(open, fails_with(ErrorCode::InvalidModel, "too large"));
}

TEST(BadModel, Cycle) {
  EXPECT_THAT(loading("(float x) => (float y) { y = Neg(a)  a = Add(x, b)  b = Relu(a) }"),
              fails_with(ErrorCode::InvalidModel, R"(cycle: node "a" reads "b" reads "a")"));
}

TEST(BadModel, BrokenWiring) {
  EXPECT_THAT(loading("(float x) => (float y) { y = Neg(z) }"),
              fails_with(ErrorCode::InvalidModel, R"(nothing in the graph defines the value "z")"));
  EXPECT_THAT(loading("(float x) => (float y) { y = Neg(x)  y = Relu(x) }"),
              fails_with(ErrorCode::InvalidModel, "defined twice"));
  EXPECT_THAT(loading("(float x) => (float y) { y, z = Neg(x) }"),
              fails_with(ErrorCode::InvalidModel, "cannot have 2 outputs"));
  EXPECT_THAT(loading("(float x) => (int32 y) { y = Neg(x) }"),
              fails_with(ErrorCode::InvalidModel, "declared as int32"));
}

TEST(BadModel, AllUnsupportedOpsAreListedAtOnce) {
  EXPECT_THAT(
      loading("(float x) => (float y) { a = Frob(x)  b = Frob(a)  c = acme.Relu(b)  y = Reorder(c) }"),
      fails_with(ErrorCode::Unsupported,
                 R"(Frob (node "a" and 1 more), Reorder (node "y"), acme.Relu (node "c"))"));
}

/// Each function calls the one before, as often as `calls` says.
onnx::ModelProto tower_of_functions(int height, int calls) {
  std::string source = text("(float x) => (float y) {{ y = local.F{}(x) }}", height);
  for (int level = 0; level <= height; ++level) {
    const std::string callee = level == 0 ? "Neg" : text("local.F{}", level - 1);
    source += text(R"(<domain: "local", opset_import: ["": 21]> F{} (v0) => (v{}) {{)", level, calls);
    for (int i = 0; i < calls; ++i) source += text(" v{} = {}(v{})", i + 1, callee, i);
    source += "}";
  }
  return onnx_model(source);
}

onnx::ModelProto nested_ifs(int depth) {
  onnx::ModelProto model = onnx_model("(bool c, float x) => (float y) { y = Neg(x) }");
  const onnx::GraphProto shell = onnx_model(R"((bool c, float x) => (float y) {
      y = If(c) <then_branch = t () => (y) { y = Neg(x) }, else_branch = e () => (x) {}> })")
                                     .graph();
  for (int level = 0; level < depth; ++level) {
    onnx::GraphProto inner = std::exchange(*model.mutable_graph(), shell);
    inner.clear_input();
    *model.mutable_graph()->mutable_node(0)->mutable_attribute(0)->mutable_g() = std::move(inner);
  }
  return model;
}

TEST(Limits, CountNodesBeforeAnyIsMade) {
  EXPECT_THAT([] { load(tower_of_functions(60, 2)); },
              fails_with(ErrorCode::Unsupported, "limits.max_nodes"));
  EXPECT_THAT([] { load(small_model(), {.limits = {.max_nodes = 1}}); },
              fails_with(ErrorCode::Unsupported, "more than 1 nodes"));
  EXPECT_NO_THROW(load(small_model(), {.limits = {.max_nodes = 2}}));
}

TEST(Limits, BoundTheNesting) {
  const NamedTensors inputs{{"c", Tensor::copy_of(std::array{true}, {})},
                            {"x", Tensor::copy_of(std::array{2.0F}, {})}};
  EXPECT_THAT(elements_of<float>(load(nested_ifs(64)).run(inputs)[0]), ElementsAre(-2));
  for (const onnx::ModelProto& model : {nested_ifs(65), tower_of_functions(64, 1)})
    EXPECT_THAT([&] { load(model); }, fails_with(ErrorCode::Unsupported, "limits.max_nesting"));
  EXPECT_THAT([] { load(nested_ifs(300)); }, fails_with(ErrorCode::InvalidModel, "nest deeper than 256"));
  EXPECT_THAT([] { load(small_model(), {.limits = {.max_nesting = 257}}); },
              fails_with(ErrorCode::InvalidArgument, "256"));
  EXPECT_THAT(
      loading(
          R"((float x) => (float y) { y = local.F(x) } <domain: "local", opset_import: ["": 21]> F (v) => (w) { w = local.F(v) })"),
      fails_with(ErrorCode::InvalidModel, "calls itself"));
}

TEST(Limits, BoundTheMemoryAndLeaveTheSessionWorking) {
  EXPECT_THAT([] { load(small_model(), {.limits = {.max_memory_bytes = 7}}); },
              fails_with(ErrorCode::OutOfMemory, "its weights"));
  const Session session = load(onnx_model("(int64[1] n) => (float y) { y = ConstantOfShape(n) }"),
                               {.limits = {.max_memory_bytes = 1 << 20}});
  const auto run = [&](int64_t size) {
    return session.run({{"n", Tensor::copy_of(std::array{size}, {1})}})[0].size();
  };
  EXPECT_THAT([&] { run(1 << 20); }, fails_with(ErrorCode::OutOfMemory, "limits.max_memory_bytes"));
  EXPECT_THAT([&] { run(INT64_MAX); }, fails_with(ErrorCode::InvalidInput, "too large"));
  EXPECT_EQ(run(1000), 1000);
}

TEST(Limits, ALongChainNeedsNoDeepStack) {
  constexpr int kLength = 10'000;
  std::string source = text("(float[2] v0) => (float[2] v{}) {{", kLength);
  for (int i = kLength; i > 0; --i) source += text(" v{} = Neg(v{})", i, i - 1);
  const std::vector<float> x{1, 2};
  EXPECT_EQ(
      elements_of<float>(
          load(onnx_model(source + "}"), {.backend = "reference"}).run({{"v0", Tensor::view(x, {2})}})[0]),
      x);
}

TEST(BadOptions, NameTheCause) {
  const auto using_options = [](const SessionOptions& options) {
    return [=] { load(small_model(), options); };
  };
  EXPECT_THAT([] { PassSet().disable("ConvBNFuson"); },
              fails_with(ErrorCode::InvalidArgument, "ConvBNFusion"));
  EXPECT_THAT(using_options({.backend = "abacus"}), fails_with(ErrorCode::InvalidArgument, "abacus"));
  EXPECT_THAT(using_options({.threads = -1}), fails_with(ErrorCode::InvalidArgument, "threads"));
  EXPECT_THAT(using_options({.max_cached_plans = 0}),
              fails_with(ErrorCode::InvalidArgument, "max_cached_plans"));
  EXPECT_THAT(using_options({.free_dimensions = {{"batch", 1}}}),
              fails_with(ErrorCode::InvalidArgument, R"(the named ones are: "N")"));
}

TEST(BadInput, NamesTheCauseAndLeavesTheSessionWorking) {
  const Session session = load(small_model());
  const Tensor good(ElementType::Float32, {1, 2});
  for (const auto& bad : std::vector<std::pair<NamedTensors, std::string>>{
           {{{"z", good}}, R"(no input "z"; it takes "x")"},
           {{}, R"("x", float32[N,2], is missing)"},
           {{{"x", good}, {"x", good}}, "given twice"},
           {{{"x", Tensor()}}, "an empty handle"},
           {{{"x", Tensor(ElementType::Float64, {1, 2})}}, "is float64, but the model takes float32"},
           {{{"x", good.reshaped({2})}}, "has the shape [2], but the model takes float32[N,2]"},
           {{{"x", good.reshaped({2, 1})}}, "has the shape [2,1]"}}) {
    EXPECT_THAT([&] { session.run(bad.first); }, fails_with(ErrorCode::InvalidInput, bad.second));
    EXPECT_THAT(elements_of<float>(session.run({{"x", good}})[0]), ElementsAre(1, 2));
  }
}

}  // namespace
}  // namespace graphopt
