#include <filesystem>
#include <fstream>
#include <thread>

#include "artifact/cache_entry.h"
#include "common/expectations.h"
#include "common/graphs.h"
#include "common/plugins.h"
#include "common/small_network.h"
#include "onnx/text_models.h"
#include "platform/cache_folder.h"
#include "platform/file.h"
#include "tensor/elements.h"

// The compiled-model cache, through the public API.

namespace graphopt::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::StartsWith;

Tensor weights(const Shape& shape, uint32_t seed) {
  Random random(seed);
  return random_tensor(ElementType::Float32, shape, random);
}

/// A counter of the calling thread's I/O, or with "self" of the process's.
uint64_t io_counter(const std::string& who, const std::string& wanted) {
  std::ifstream counters("/proc/" + who + "/io");
  std::string name;
  uint64_t count = 0;
  while (counters >> name >> count && name != wanted) {
  }
  return count;
}

uint64_t bytes_written_by(const std::string& who) { return io_counter(who, "wchar:"); }

class Cache : public TestWithFolder {
 protected:
  Cache() { save(1); }

  /// A Winograd layer with external weights, and a GEMM.
  void save(uint32_t seed, const char* batch = "1", uint32_t external_seed = 7) const {
    onnx::ModelProto model = onnx_model(text(R"((float[{0},32,12,12] x, float[{0},32,12,12] z) => (y) {{
      a = Conv <pads=[1,1,1,1]> (x, w) b = Relu(a) c = Conv(b, v) y = Add(c, z) }})",
                                             batch));
    add_initializer(model, "v", weights({32, 32, 1, 1}, seed));
    move_outside(add_initializer(model, "w", weights({32, 32, 3, 3}, external_seed)), folder(),
                 "weights.bin");
    std::ofstream(path("model.onnx")) << model.SerializeAsString();
  }

  Session open(SessionOptions options = {}) const {
    if (options.cache_dir.empty()) options.cache_dir = path("cache/inner");
    return Session(path("model.onnx"), options);
  }

  static std::vector<float> result_of(const Session& session, int64_t batch = 1, int64_t other_batch = 1) {
    Random random(2);
    return elements_of<float>(
        session.run({{"x", random_tensor(ElementType::Float32, {batch, 32, 12, 12}, random)},
                     {"z", random_tensor(ElementType::Float32, {other_batch, 32, 12, 12}, random)}})[0]);
  }

  /// What the cache did, for a session that gives the very bits of one without it.
  std::string outcome() const {
    const Session session = open();
    EXPECT_EQ(result_of(session), result_of(Session(path("model.onnx"))));
    return session.inspect().cache;
  }

  std::vector<fs::path> entries() const {
    return {fs::directory_iterator(path("cache/inner")), fs::directory_iterator()};
  }

  std::string entry_bytes() const { return read_file(entries().at(0)); }
};

TEST_F(Cache, MissesOnceAndThenReportsTheSameModel) {
  const Inspection cold = open().inspect();
  const fs::file_time_type written = fs::last_write_time(entries().at(0));
  const Inspection warm = open().inspect();
  EXPECT_EQ(cold.cache, "miss: there is no entry");
  EXPECT_EQ(outcome(), "hit");
  EXPECT_EQ(std::tie(warm.graph, warm.ops_before, warm.weight_bytes, warm.opset),
            std::tie(cold.graph, cold.ops_before, cold.weight_bytes, cold.opset));
  for (size_t i = 0; i < cold.passes.size(); ++i) EXPECT_EQ(warm.passes[i].rewrites, cold.passes[i].rewrites);
  EXPECT_EQ(fs::last_write_time(entries().at(0)), written);
}

TEST_F(Cache, NoticesAChangeThatKeepsSizeAndTime) {
  for (const auto& [file, seed, external_seed] : {std::tuple{"model.onnx", 2, 7}, {"weights.bin", 2, 8}}) {
    open();
    const fs::file_time_type time = fs::last_write_time(path(file));
    save(seed, "1", external_seed);
    fs::last_write_time(path(file), time);
    EXPECT_THAT(outcome(), HasSubstr("has changed"));
    EXPECT_EQ(outcome(), "hit");
  }
  EXPECT_EQ(entries().size(), 1);
}

TEST_F(Cache, ReadsAnUnchangedModelOnlyOnceYetNoticesAWrite) {
  const auto wait_for_versions = [] { std::this_thread::sleep_for(std::chrono::milliseconds(1100)); };
  const auto bytes_read_by_a_hit = [&] {
    const uint64_t before = io_counter("self", "rchar:");
    EXPECT_EQ(open().inspect().cache, "hit");
    return io_counter("self", "rchar:") - before;
  };
  open();
  wait_for_versions();
  const uint64_t with_hashing = bytes_read_by_a_hit();
  if (attribute_of(entries().at(0)).empty()) GTEST_SKIP() << "this file system makes every load hash";
  EXPECT_LT(bytes_read_by_a_hit() + fs::file_size(path("weights.bin")), with_hashing);

  const fs::file_time_type time = fs::last_write_time(path("weights.bin"));
  std::fstream(path("weights.bin")) << "in place";
  fs::last_write_time(path("weights.bin"), time);
  wait_for_versions();
  EXPECT_THAT(outcome(), HasSubstr("weights.bin\" has changed"));
  EXPECT_EQ(outcome(), "hit");
}

TEST_F(Cache, HoldsCompiledFilesWithoutTheirOnnx) {
  const std::vector<float> expected = result_of(open({.threads = 1}));
  const Session direct(entries().at(0));
  EXPECT_EQ(direct.inspect().cache, "compiled file");
  EXPECT_EQ(result_of(direct), expected);
  EXPECT_THAT([&] { Session(entries().at(0), {.threads = 2}); },
              fails_with(ErrorCode::Unsupported, "holds no ONNX"));
}

TEST_F(Cache, StoresExpandedWeightsOnlyForSessionsThatMapThem) {
  SessionOptions options{.forced_algorithm = "winograd_4x4"};
  const std::vector<float> expected = result_of(open(options));
  const size_t filters = fs::file_size(path("weights.bin"));
  const size_t compact = entry_bytes().size();
  EXPECT_LT(compact, 2 * filters);
  for (const bool is_mapped : {true, false, true}) {
    options.map_weights = is_mapped;
    const Session session = open(options);
    EXPECT_EQ(session.inspect().cache, "hit");
    EXPECT_EQ(result_of(session), expected);
    EXPECT_GT(entry_bytes().size(), compact + filters);
  }
}

TEST_F(Cache, RebuildsAnEntryWhereverItIsCutOrDamaged) {
  open();
  const std::string whole = read_file(entries().at(0));
  std::vector<std::string> faulty{"", whole + "x"};
  for (size_t place = 1; place < whole.size(); place = 3 * place + 1) {
    faulty.push_back(whole.substr(0, whole.size() - place));
    faulty.emplace_back(whole)[place] ^= 1;
    faulty.emplace_back(whole)[whole.size() - place] ^= 1;
  }
  for (const std::string& bytes : faulty) {
    write_file(entries().at(0), {bytes});
    EXPECT_THAT(open().inspect().cache, StartsWith("miss: "));
  }
  EXPECT_EQ(outcome(), "hit");
}

TEST_F(Cache, ALoadedSessionOutlastsAllItsFiles) {
  save(1, "N");
  const std::vector<float> expected = result_of(Session(path("model.onnx")), 2, 2);
  open();
  const Session session = open();
  ASSERT_EQ(session.inspect().cache, "hit");
  save(3, "1", 9);
  open();
  EXPECT_EQ(result_of(session, 2, 2), expected);
  EXPECT_EQ(outcome(), "hit") << "the older session leaves the newer entry alone";
}

TEST_F(Cache, GainsPrepackedWeightsAsShapesArriveAndKeepsItsGuards) {
  save(1, "N");
  const Session first = open();
  const size_t size = entry_bytes().size();
  const std::vector<float> expected = result_of(first, 3, 1);
  result_of(first);
  EXPECT_EQ(entry_bytes().size(), size);
  first.inspect();
  EXPECT_GT(entry_bytes().size(), size);
  EXPECT_EQ(result_of(open(), 3, 1), expected);
  EXPECT_EQ(outcome(), "hit");
}

TEST_F(Cache, WritesEachBranchsWeightsOnceAndNeverInARun) {
  constexpr int kBranches = 12;
  constexpr int64_t kSide = 128;
  std::string nodes;
  for (int i = 0; i < kBranches; ++i) {
    nodes += text(R"( k{0} = Constant<value_int={0}>()  is{0} = Equal(which, k{0})
      x{1} = If(is{0}) <then_branch = t () => (p) {{ p = MatMul(x{0}, w{0}) }},
                        else_branch = e () => (q) {{ q = Identity(x{0}) }}>)",
                  i, i + 1);
  }
  onnx::ModelProto model =
      onnx_model(text("(int64 which, float[8,{}] x0) => (x{}) {{ {} }}", kSide, kBranches, nodes));
  for (int i = 0; i < kBranches; ++i) add_initializer(model, text("w{}", i), weights({kSide, kSide}, i));
  const auto run_all = [&](const Session& session) {
    std::vector<Tensor> results;
    const uint64_t before = bytes_written_by("thread-self");
    results.reserve(kBranches);
    for (int i = 0; i < kBranches; ++i)
      results.push_back(
          session.run({{"which", make_scalar(ElementType::Int64, i)}, {"x0", weights({8, kSide}, 99)}})[0]);
    // UndefinedBehaviorSanitizer probes addresses by writing a few bytes to a pipe.
    EXPECT_LT(bytes_written_by("thread-self") - before, 4096);
    return results;
  };
  const SessionOptions options{.cache_dir = path("cache/inner")};
  const uint64_t start = bytes_written_by("self");
  const std::vector<Tensor> cold = run_all(load(model, options));
  const uint64_t filled = bytes_written_by("self");
  EXPECT_EQ(entries().size(), 1);
  EXPECT_GT(filled - start, 2 * kBranches * kSide * kSide * sizeof(float));  // As they were, then prepacked.
  EXPECT_LT(filled - start, 3 * model.ByteSizeLong());

  EXPECT_TRUE(have_equal_bits(run_all(load(model, options)), cold));
  EXPECT_LT(bytes_written_by("self") - filled, 4096);
}

TEST_F(Cache, AddsNoWeightsToAnEntryThatWasReplacedOrRemoved) {
  save(1, "N");
  const std::array outdated{open(), open()};
  save(2, "N");
  open();
  const std::string newer = entry_bytes();
  result_of(outdated[0]);
  outdated[0].inspect();
  EXPECT_EQ(entry_bytes(), newer);

  fs::remove(entries().at(0));
  result_of(outdated[1]);
  EXPECT_EQ(outdated[1].inspect().cache, "hit");
  EXPECT_TRUE(entries().empty());
}

TEST_F(Cache, KeepsAFewSetsOfOptionsApart) {
  open();
  EXPECT_THAT(open({.passes = PassSet::none()}).inspect().cache, StartsWith("miss"));
  EXPECT_EQ(outcome(), "hit");
  for (const PassInfo& pass : available_passes()) {
    if (pass.stage == "simplify") open({.passes = PassSet::defaults().disable(pass.name)});
  }
  EXPECT_EQ(entries().size(), artifact::kMaxEntries);
}

TEST_F(Cache, IsPassedOverForADump) {
  open();
  std::vector<std::string> dumped;
  open({.dump = [&](const std::string& pass, const std::string&) { dumped.push_back(pass); }});
  EXPECT_THAT(dumped, testing::Contains("ConvActivationFusion"));
}

TEST_F(Cache, AFolderThatCannotBeWrittenFailsNoSession) {
  const Session session = open({.cache_dir = path("model.onnx/cache")});
  EXPECT_THAT(session.inspect().cache, HasSubstr("not stored: cannot make the folder"));
  EXPECT_EQ(result_of(session), result_of(open()));
}

TEST_F(Cache, ARelativeFolderStaysWhereItWasAtTheLoad) {
  save(1, "N");
  const fs::path home = fs::current_path();
  fs::current_path(folder());
  const Session session = open({.cache_dir = "cache/inner"});
  const size_t size = entry_bytes().size();
  fs::current_path("cache");
  result_of(session);
  session.inspect();
  fs::current_path(home);
  EXPECT_GT(entry_bytes().size(), size);
  EXPECT_FALSE(fs::exists(path("cache/cache")));
}

TEST_F(Cache, SurvivesWritersThatRace) {
  std::vector<std::vector<float>> results(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (auto& result : results) threads.emplace_back([&] { result = result_of(open()); });
  }
  EXPECT_THAT(results, testing::Each(result_of(Session(path("model.onnx")))));
  EXPECT_EQ(entries().size(), 1);
  EXPECT_EQ(outcome(), "hit");
}

TEST_F(Cache, KnowsAModelFromMemoryByItsBytes) {
  const SessionOptions options{.cache_dir = path("cache")};
  const auto outcome_for = [&](const char* op) {
    return load(onnx_model(text("(float[2] x) => (y) {{ y = {}(x) }}", op)), options).inspect().cache;
  };
  outcome_for("Neg");
  EXPECT_THAT(outcome_for("Abs"), StartsWith("miss"));
  EXPECT_EQ(outcome_for("Neg"), "hit");
}

TEST_F(Cache, ServesAPluginWhoseClaimsHaveChanged) {
  const auto claimed = std::make_shared<std::string>();
  const SessionOptions options{
      .backend =
          register_anew({[=](const NodeView& node) { return node.op() == *claimed; }, reference_copy})};
  EXPECT_THAT(open(options).inspect().cache, StartsWith("miss"));
  for (const char* op : {"Conv", "Relu", "Add"}) {
    *claimed = op;
    const Session session = open(options);
    const Inspection inspection = session.inspect();
    EXPECT_EQ(inspection.cache, "hit");
    EXPECT_THAT(inspection.steps, testing::Contains(testing::AllOf(
                                      testing::Field(&StepReport::op, op),
                                      testing::Field(&StepReport::kernel, options.backend + ":copy"))));
    EXPECT_EQ(result_of(session), result_of(Session(path("model.onnx"), options)));
  }
}

}  // namespace
}  // namespace graphopt::test
