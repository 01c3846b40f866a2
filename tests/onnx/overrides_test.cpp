#include <graphopt/compile.h>

#include <fstream>
#include <thread>

#include "common/expectations.h"
#include "common/graphs.h"
#include "common/small_network.h"
#include "onnx/text_models.h"
#include "platform/file.h"
#include "tensor/elements.h"

// Initializers that a run feeds, and initializers that the options replace.

namespace graphopt::test {
namespace {

using testing::ElementsAre;
using testing::Field;

Tensor floats(const std::vector<float>& values) { return Tensor::copy_of(values, {std::ssize(values)}); }

std::vector<float> first_of(const std::vector<Tensor>& outputs) { return elements_of<float>(outputs.at(0)); }

constexpr const char* kAffine =
    "(float[2] gain = {2,3}, float[2] x, float[2] bias = {10,20}) => (y) { p = Mul(x, gain)  y = Add(p, "
    "bias) }";

TEST(OverridableInput, IsAConstantUntilARunFeedsIt) {
  const Session session = load(onnx_model(kAffine), {.max_cached_plans = 2});
  EXPECT_THAT(session.inputs(), ElementsAre(Field(&TensorInfo::name, "x")));
  EXPECT_THAT(session.overridable_inputs(),
              ElementsAre(Field(&TensorInfo::name, "gain"), Field(&TensorInfo::name, "bias")));
  EXPECT_THAT(session.metadata().input_names, ElementsAre("gain", "x", "bias"));
  const Tensor x = floats({1, 2});
  const Tensor fed = floats({5, 7});
  for (int round = 0; round < 2; ++round) {  // Three sets take turns in two places.
    EXPECT_THAT(first_of(session.run({{"x", x}, {"gain", fed}})), ElementsAre(15, 34));
    EXPECT_THAT(first_of(session.run({{"bias", fed}, {"x", x}})), ElementsAre(7, 13));
    EXPECT_THAT(first_of(session.run({{"bias", x}, {"x", x}, {"gain", fed}})), ElementsAre(6, 16));
    EXPECT_THAT(first_of(session.run({{"x", x}})), ElementsAre(12, 26));
  }
  EXPECT_THAT(first_of(session.run_async({{"x", x}, {"gain", x}}).get()), ElementsAre(11, 24));
  EXPECT_THAT(elements_of<float>(session.run_values({{"x", x}, {"gain", x}})[0].tensor()),
              ElementsAre(11, 24));
}

TEST(OverridableInput, IsCheckedAsAnyInput) {
  const Session session = load(onnx_model(kAffine));
  const auto run_with = [&](const NamedTensors& inputs) {
    return [&session, inputs] { session.run(inputs); };
  };
  const Tensor x = floats({1, 2});
  EXPECT_THAT(run_with({{"x", x}, {"gain", floats({1})}}), fails_with(ErrorCode::InvalidInput, "float32[2]"));
  EXPECT_THAT(run_with({{"x", x}, {"gain", x}, {"gain", x}}), fails_with(ErrorCode::InvalidInput, "twice"));
  EXPECT_THAT(run_with({{"gain", x}}), fails_with(ErrorCode::InvalidInput, "\"x\", float32[2], is missing"));
}

TEST(OverridableInput, MayDecideShapesAndBranchesAndBeAnOutput) {
  onnx::ModelProto model = onnx_model(R"(
    (float[4] x, int64[R] shape, bool flag = {1}, float k = {2}) => (y, k) {
      r = Reshape(x, shape)
      y = If(flag) <then_branch = t () => (a) { a = Mul(r, k) }, else_branch = e () => (b) { b = Sub(r, k) }> })");
  add_initializer(model, "shape", make_list({4}));
  const Session session = load(model);
  const Tensor x = floats({1, 2, 3, 4});
  const Tensor k = make_scalar(ElementType::Float32, 10);
  EXPECT_THAT(first_of(session.run({{"x", x}})), ElementsAre(2, 4, 6, 8));
  EXPECT_EQ(session.run({{"x", x}, {"shape", make_list({2, 1, 2})}})[0].shape(), (Shape{2, 1, 2}));
  const std::vector<Tensor> outputs =
      session.run({{"x", x}, {"flag", make_scalar(ElementType::Bool, 0)}, {"k", k}});
  EXPECT_THAT(first_of(outputs), ElementsAre(-9, -8, -7, -6));
  EXPECT_THAT(elements_of<float>(outputs[1]), ElementsAre(10));
}

TEST(OverridableInput, MustBePreparedInAStrictSession) {
  const Session session = load(onnx_model(kAffine), {.strict = true});
  const NamedTensors inputs{{"x", floats({1, 2})}, {"gain", floats({5, 7})}};
  EXPECT_THAT([&] { session.run(inputs); }, fails_with(ErrorCode::InvalidInput, "not prepared"));
  session.prepare({{"gain", {2}}});
  EXPECT_THAT(first_of(session.run(inputs)), ElementsAre(15, 34));
}

TEST(OverridableInput, IsFedFromManyThreads) {
  const Session session = load(onnx_model(kAffine), {.max_cached_plans = 1});
  std::vector<std::jthread> threads;
  for (const auto& [name, first] : {std::pair("gain", 15.0F), {"bias", 7.0F}, {"gain", 15.0F}}) {
    threads.emplace_back([&session, name, first] {
      for (int run = 0; run < 10; ++run)
        EXPECT_EQ(first_of(session.run({{"x", floats({1, 2})}, {name, floats({5, 7})}}))[0], first);
    });
  }
}

/// As IR version 3 has it, every weight is an input. The passes fold them into one another.
class OldExport : public TestWithFolder {
 protected:
  /// Large enough that the session's copy goes to a temporary file.
  static constexpr int64_t kChannels = 1024;

  /// The convolution's weights are external.
  void save(const std::string& name, const Tensor& scale) const {
    onnx::ModelProto model = onnx_model(text(R"(
      (float[1,{0},2,2] x, float[{0},{0},1,1] w, float[{0},1,1] scale) => (y) {{
        c = Conv(x, w)  y = Mul(c, scale) }})",
                                             kChannels));
    model.set_ir_version(3);
    Random random(1);
    const Tensor w = random_tensor(ElementType::Float32, {kChannels, kChannels, 1, 1}, random);
    add_initializer(model, "scale", scale);
    move_outside(add_initializer(model, "w", w), folder(), "weights.bin");
    write_file(path(name), {model.SerializeAsString()});
  }

  /// Overwrites every file before the first run that feeds.
  void check(const std::string& name, const SessionOptions& options, std::string_view cache) {
    const Session session(path(name), options);
    EXPECT_THAT(session.inspect().cache, testing::StartsWith(cache));
    EXPECT_EQ(session.inspect().ops_after.count("Mul"), 0);
    for (const auto& file : std::filesystem::recursive_directory_iterator(folder())) {
      if (file.is_regular_file()) std::ofstream(file.path()) << "gone";
    }
    EXPECT_EQ(difference(session.run({{"x", x_}, {"scale", fed_}}), expected_, kLayerTolerance), "");
  }

  void SetUp() override {
    save("model.onnx", fed_);
    expected_ = Session(path("model.onnx")).run({{"x", x_}});
    save("model.onnx", random_tensor(ElementType::Float32, fed_.shape(), random_));
  }

  Random random_{2};
  Tensor x_ = random_tensor(ElementType::Float32, {1, kChannels, 2, 2}, random_);
  Tensor fed_ = random_tensor(ElementType::Float32, {kChannels, 1, 1}, random_);
  std::vector<Tensor> expected_;
};

TEST_F(OldExport, IsFedAfterItsFilesAreGone) { check("model.onnx", {}, "off"); }

TEST_F(OldExport, IsFedAfterACacheHit) {
  const SessionOptions options{.cache_dir = path("cache")};
  const Session first(path("model.onnx"), options);
  check("model.onnx", options, "hit");
}

TEST_F(OldExport, IsFedAsACompiledFile) {
  compile_model(path("model.onnx"), path("compiled"));
  check("compiled", {.recompile = false}, "compiled file");
}

TEST_F(OldExport, TakesReplacedInitializersWhereverItIsStored) {
  compile_model(path("model.onnx"), path("compiled"));
  for (const char* name : {"model.onnx", "compiled"}) {
    const Session stored(path(name), {.cache_dir = path("cache")});
    Tensor borrowed = fed_.clone();
    const Session session(path(name), {.cache_dir = path("cache"), .initializers = {{"scale", borrowed}}});
    std::fill_n(borrowed.data<float>(), borrowed.size(), 0);
    EXPECT_TRUE(have_equal_bits(session.run({{"x", x_}}), expected_));
    EXPECT_TRUE(session.options().initializers.empty());
  }
  EXPECT_THAT([&] { compile_model(path("model.onnx"), path("out"), {{.initializers = {{"scale", fed_}}}}); },
              fails_with(ErrorCode::Unsupported, "own initializers"));
}

TEST(ReplacedInitializer, HoldsInBodiesAndInRunsThatFeedOthers) {
  const onnx::ModelProto model = onnx_model(R"((bool flag, float[1] x = {1}) => (y) {
    y = If(flag) <then_branch = t () => (a) <float[1] inner = {2}> { a = Mul(x, inner) },
                  else_branch = e () => (b) { b = Neg(x) }> })");
  const Session session = load(model, {.initializers = {{"inner", floats({5})}}});
  const Tensor yes = make_scalar(ElementType::Bool, 1);
  EXPECT_THAT(first_of(session.run({{"flag", yes}})), ElementsAre(5));
  EXPECT_THAT(first_of(session.run({{"flag", yes}, {"x", floats({3})}})), ElementsAre(15));
}

TEST(ReplacedInitializer, MustFit) {
  const auto load_with = [](const std::string& name, const Tensor& tensor) {
    return [=] { load(onnx_model(kAffine), {.initializers = {{name, tensor}}}); };
  };
  EXPECT_THAT(load_with("gains", floats({1, 2})),
              fails_with(ErrorCode::InvalidArgument, "did you mean \"gain\""));
  EXPECT_THAT(load_with("gain", floats({1})), fails_with(ErrorCode::InvalidArgument, "float32[1]"));
  EXPECT_THAT(load_with("gain", make_list({1, 2})), fails_with(ErrorCode::InvalidArgument, "int64[2]"));
  EXPECT_THAT(load_with("gain", Tensor()), fails_with(ErrorCode::InvalidArgument, "needs a tensor"));
}

}  // namespace
}  // namespace graphopt::test
