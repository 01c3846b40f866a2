#include <graphopt/compile.h>
#include <graphopt/extension.h>

#include <filesystem>
#include <fstream>

#include "common/expectations.h"
#include "common/graphs.h"
#include "common/small_network.h"
#include "onnx/text_models.h"
#include "platform/file.h"
#include "runtime/load.h"

// What a session takes from a compiled file or a cache entry, and that nothing done to a file reaches it.

namespace graphopt::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class StoredModel : public TestWithFolder {
 protected:
  /// Some weights are prepacked irreversibly, some can be unpacked, and one is not prepacked.
  void save(std::string_view sizes) const {
    write_file(path("model.onnx"), {as_onnx(parse_graph(text(R"(
      input %x: float32[{}]
      %a = Conv(%x, float32[32,32,3,3]{{...}}, float32[32]{{...}}) {{pads=[1,1,1,1]}}
      %b = Conv(%a, float32[256,32,1,1]{{...}}, float32[256]{{...}})
      %c = Tanh(%b)
      %d = Mul(%c, float32[256,12,12]{{...}})
      %e = Conv(%d, float32[256,1,5,5]{{...}}) {{group=256, pads=[2,2,2,2]}}
      %y = MatMul(%e, float32[12,512]{{...}})
      output %y)",
                                                             sizes)))});
  }

  static NamedTensors input(int64_t batch) {
    Random random(batch);
    return {{"x", random_tensor(ElementType::Float32, {batch, 32, 12, 12}, random)}};
  }

  std::string compiled(const SessionOptions& options = {}, std::vector<InputShapes> shapes = {}) const {
    compile_model(path("model.onnx"), path("compiled"), {options, std::move(shapes)});
    return path("compiled");
  }

  /// Whether the process has a file of this test mapped.
  bool maps_a_file() const {
    std::ifstream maps("/proc/self/maps");
    return std::string(std::istreambuf_iterator(maps), {}).find(fs::canonical(folder())) != std::string::npos;
  }

  /// In place, as `cp` does it.
  void overwrite_all(bool keeps_size) const {
    for (const auto& file : fs::recursive_directory_iterator(folder())) {
      if (!file.is_regular_file()) continue;
      const std::string noise(keeps_size ? file.file_size() : 0, '?');
      std::ofstream(file.path()) << noise;
    }
  }
};

TEST_F(StoredModel, OutlastsWhatIsWrittenOverItsFiles) {
  for (const bool is_fixed : {true, false}) {
    for (const bool keeps_size : {true, false}) {
      save(is_fixed ? "1,32,12,12" : "N,32,12,12");
      const Session plain(path("model.onnx"));
      const SessionOptions caching{.cache_dir = path("cache")};
      Session(path("model.onnx"), caching).run(input(1));
      const Session cached(path("model.onnx"), caching);
      const Session whole(compiled({}, {{{"x", {1, 32, 12, 12}}}}), {.recompile = false});
      ASSERT_EQ(cached.inspect().cache, "hit");
      EXPECT_FALSE(maps_a_file());

      overwrite_all(keeps_size);
      for (const int64_t batch : {1, is_fixed ? 1 : 24}) {
        EXPECT_TRUE(have_equal_bits(cached.run(input(batch)), plain.run(input(batch))));
        EXPECT_TRUE(have_equal_bits(whole.run(input(batch)), plain.run(input(batch))));
      }
    }
  }
}

TEST_F(StoredModel, IsMappedOnRequestAndOutlastsItsRemoval) {
  save("N,32,12,12");
  const std::vector<Tensor> expected =
      Session(path("model.onnx"), {.cache_dir = path("cache")}).run(input(2));
  for (const std::string& model : {compiled(), path("model.onnx")}) {
    const Session session(model, {.cache_dir = path("cache"), .map_weights = true});
    EXPECT_TRUE(maps_a_file());
    fs::remove(model);
    EXPECT_TRUE(have_equal_bits(session.run(input(2)), expected));
  }
  EXPECT_FALSE(maps_a_file());
}

TEST_F(StoredModel, GivesItsWeightsBackToOtherKernels) {
  save("1,32,12,12");
  const Session first(path("model.onnx"), {.threads = 1, .cache_dir = path("cache")});
  // Tuning is not part of an entry's key, and its candidates prepack the weights in other layouts.
  SessionOptions uncached{.threads = 1};
  for (const bool tunes : {true, false}) {
    const Session session(path("model.onnx"), {.threads = 1, .tune = tunes, .cache_dir = path("cache")});
    EXPECT_EQ(session.inspect().cache, "hit");
    if (tunes) uncached.tuned = session.inspect().tuning.choices();
    const Session plain(path("model.onnx"), uncached);
    EXPECT_TRUE(have_equal_bits(session.run(input(1)), plain.run(input(1))));
  }
}

TEST_F(StoredModel, GivesEveryOriginalBackBitForBit) {
  save("1,32,12,12");
  const auto constants_of = [](const compiler::PreparedModel& model) {
    std::vector<Tensor> tensors;
    for (const ir::Value* value : model.usual.graph.constants())
      tensors.push_back(value->constant()->tensor());
    return tensors;
  };
  const artifact::ModelFile file(compiled({.threads = 1}));
  const runtime::Setup setup({.threads = 1});
  EXPECT_TRUE(have_equal_bits(constants_of(file.compiled()->snapshot(setup.options).model()),
                              constants_of(runtime::import_and_prepare(file, setup, nullptr))));
}

TEST_F(StoredModel, SuppliesOnlyTheOptionsThatAreNotSet) {
  save("1,32,12,12");
  const std::string file = compiled({.backend = "reference",
                                     .passes = PassSet().disable("ConvBNFusion").enable("GeluApproximation"),
                                     .precision = Precision::BFloat16});
  const Session as_compiled(file, {.recompile = false});
  EXPECT_EQ(as_compiled.options().backend, "reference");
  EXPECT_EQ(as_compiled.options().precision, Precision::BFloat16);

  SessionOptions options;
  options.precision = Precision::Float32;
  options.backend = "cpu";
  options.passes = PassSet::defaults();
  const Session overruled(file, options);
  EXPECT_THAT(overruled.warnings(), ElementsAre(HasSubstr("recompiled")));
  EXPECT_TRUE(have_equal_bits(overruled.run(input(1)), Session(path("model.onnx")).run(input(1))));
  EXPECT_FALSE(have_equal_bits(overruled.run(input(1)), as_compiled.run(input(1))));

  const PassSet passes = Session(file, {.passes = PassSet().disable("GeluApproximation")}).options().passes;
  EXPECT_EQ(passes.names(), PassSet().disable("ConvBNFusion").names());
  for (SessionOptions one : {SessionOptions{.backend = "cpu", .precision = Precision::Float32},
                             {.precision = Precision::Float32},
                             {.passes = PassSet().enable("ConvBNFusion")}}) {
    one.recompile = false;
    EXPECT_THAT([&] { Session(file, one); }, fails_with(ErrorCode::Unsupported, "other options"));
  }
}

TEST_F(StoredModel, YieldsItsAlgorithmsAndKeepsToTheLimits) {
  save("1,32,12,12");
  EXPECT_EQ(Session(compiled({.forced_algorithm = "direct"}), {.forbidden_algorithms = {"Direct"}})
                .options()
                .forced_algorithm,
            "");
  const std::string file = compiled({.forbidden_algorithms = {"direct", "fft"}});
  EXPECT_THAT(Session(file, {.forced_algorithm = "direct"}).options().forbidden_algorithms,
              ElementsAre("fft"));
  EXPECT_THAT([&] { Session(file, {.limits = {.max_nodes = 2}}); },
              fails_with(ErrorCode::Unsupported, "max_nodes"));
}

TEST_F(StoredModel, IsNotMixedFromTwoVersionsOfAFile) {
  // The importer calls the op's factory after it has read the weights.
  static std::string victim;
  register_op("test", "OverwritesAFile", [](const auto& /*attributes*/) {
    if (const std::string file = std::exchange(victim, ""); !file.empty()) {
      const auto time = fs::last_write_time(file);
      const std::string bytes = read_file(file);
      std::ofstream(file) << bytes;
      fs::last_write_time(file, time + std::chrono::seconds(1));
    }
    return CustomOp{.run = [](const std::vector<Tensor>& inputs) { return inputs; }};
  });
  onnx::ModelProto model = onnx_model("(float[2] x) => (y) { s = Add(x, w)  y = test.OverwritesAFile(s) }");
  move_outside(add_initializer(model, "w", Tensor(ElementType::Float32, {2})), folder(), "weights.bin");
  write_file(path("model.onnx"), {model.SerializeAsString()});
  for (const std::string name : {"model.onnx", "weights.bin"}) {
    victim = path(name);
    EXPECT_THAT([&] { Session(path("model.onnx")); },
                fails_with(ErrorCode::FileError, name + "\" changed while"));
  }
  EXPECT_EQ(Session(path("model.onnx")).inputs().size(), 1);
}

TEST(Settings, ReadAndCompareAsTheirPlainTypes) {
  SessionOptions options;
  EXPECT_FALSE(options.backend.is_set() || options.precision.is_set());
  EXPECT_TRUE(options.backend == "cpu" && options.precision == Precision::Float32);
  EXPECT_EQ(to_string(options.precision), "float32");
  EXPECT_EQ(static_cast<int>(options.precision), 0);
  std::string& name = options.backend;
  name += ":1";
  EXPECT_TRUE(options.backend.is_set());
}

TEST(IdleOptions, AreNotDroppedInSilence) {
  const onnx::ModelProto model = onnx_model("(float[N] x) => (y) { y = Neg(x) }");
  const SessionOptions narrow{
      .backend = "reference", .passes = PassSet::none(), .precision = Precision::BFloat16};
  EXPECT_THAT(load(model, narrow).warnings(), ElementsAre(HasSubstr("AutoMixedPrecision is off")));
  EXPECT_THAT(load(model, {.retune = true, .replay = Replay::Graph}).warnings(),
              ElementsAre(HasSubstr("replay has no effect"), HasSubstr("retune has no effect")));

  const Session pinned = load(model, {.passes = PassSet::none(), .free_dimensions = {{"N", 3}}});
  EXPECT_THAT(pinned.inputs()[0].shape, ElementsAre(3));
  EXPECT_THAT([&] { pinned.run({{"x", Tensor(ElementType::Float32, {4})}}); },
              fails_with(ErrorCode::InvalidInput, "float32[3]"));
}

}  // namespace
}  // namespace graphopt::test
