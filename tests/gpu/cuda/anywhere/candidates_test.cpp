// Holds every candidate of cuDNN and cuBLASLt to the reference, in each precision and layout.

#include <algorithm>
#include <map>
#include <set>

#include "anywhere/cuda_test.h"
#include "common/forwarding_driver.h"
#include "common/quantized.h"
#include "layers.h"

namespace graphopt::test {
namespace {

/// A half and a TF32 number have 11 significant bits, and factors, sums and results are each rounded.
constexpr double kReducedTolerance = 5e-3;

/// One driver for many programs, and what they have found out.
struct Shared {
  std::unique_ptr<gpu::Driver> driver;
  std::set<std::string> offered;
  std::map<std::string, std::string> binaries;
};

/// Of a library's candidates, it lets through only the one that is named.
class NarrowedLibrary final : public ForwardingLibrary {
 public:
  NarrowedLibrary(const gpu::Library& real, Shared& shared, std::string name)
      : ForwardingLibrary(real), shared_(shared), name_(std::move(name)) {}

  std::vector<gpu::Candidate> candidates(const ir::Node& node) const override {
    std::vector<gpu::Candidate> candidates = ForwardingLibrary::candidates(node);
    for (const gpu::Candidate& candidate : candidates) shared_.offered.insert(candidate.name);
    std::erase_if(candidates, [&](const gpu::Candidate& candidate) { return candidate.name != name_; });
    return candidates;
  }

 private:
  Shared& shared_;
  std::string name_;
};

class OneCandidate final : public ForwardingDriver {
 public:
  OneCandidate(Shared& shared, const std::string& name) : ForwardingDriver(*shared.driver), shared_(shared) {
    libraries_.clear();
    for (const auto& library : shared.driver->libraries())
      libraries_.push_back(std::make_unique<NarrowedLibrary>(*library, shared, name));
  }

  std::unique_ptr<gpu::Module> compile(const std::string& source) const override {
    std::string& binary = shared_.binaries[source];
    if (binary.empty()) binary = ForwardingDriver::compile(source)->binary();
    return load(binary);
  }

 private:
  Shared& shared_;
};

/// "fused" of "cudnn:fused:0".
std::string kind_of(const std::string& candidate) {
  const size_t start = candidate.find(':') + 1;
  return candidate.substr(start, candidate.rfind(':') - start);
}

class CandidatesTest : public CudaTest {
 protected:
  /// Returns the kinds that were offered.
  static std::set<std::string> check_each(const Example& example, const SessionOptions& options,
                                          double tolerance) {
    Shared shared{open(options)};
    const auto run_on = [&](const std::string& name) {
      const auto program = compile(example.graph, options, std::make_unique<OneCandidate>(shared, name));
      const bool applies = std::ranges::count(program->inspect().steps, name, &StepReport::kernel) > 0;
      if (applies || name.empty()) {
        EXPECT_EQ(example.difference_of(*program, tolerance), "") << name;
      }
      return applies;
    };
    run_on("");

    std::set<std::string> kinds;
    for (const std::string& name : shared.offered) {
      kinds.insert(kind_of(name));
      // A real library may have no fused engine for a layer.
      const bool must_apply = name.ends_with(is_pretended() ? ":0" : ":plain:0");
      EXPECT_TRUE(run_on(name) || !must_apply) << name << " does not apply";
    }
    return kinds;
  }
};

TEST_F(CandidatesTest, OfIntegersAllGiveTheSameBytes) {
  EXPECT_EQ(join(check_each(Example(kQuantizedModel), {}, 0), " "), "compiled halves plain scalar");
}

class Candidates : public CandidatesTest, public testing::WithParamInterface<Layer> {
 protected:
  static std::set<std::string> check(const SessionOptions& options) {
    const double reduced = options.precision == Precision::BFloat16 ? kBFloat16Tolerance : kReducedTolerance;
    return check_each(Example(GetParam().source()), options,
                      options.precision == Precision::Float32 ? kLayerTolerance : reduced);
  }
};

TEST_P(Candidates, AgreeInFloat32) { EXPECT_THAT(check({}), testing::Not(testing::Contains("compiled"))); }

TEST_P(Candidates, AgreeInTf32) {
  EXPECT_EQ(join(check({.precision = Precision::TF32}), " "), GetParam().kinds);
}

TEST_P(Candidates, AgreeInFloat16) {
  EXPECT_EQ(join(check({.precision = Precision::Float16}), " "), GetParam().kinds_in_16_bits());
}

TEST_P(Candidates, AgreeInBFloat16) {
  EXPECT_EQ(join(check({.precision = Precision::BFloat16}), " "), GetParam().kinds_in_16_bits());
}

TEST_P(Candidates, AgreeOnPlainTensors) {
  SessionOptions options{.precision = Precision::Float16};
  options.passes = PassSet::none();
  EXPECT_EQ(check(options).contains("plain"), !GetParam().kinds.empty());
}

INSTANTIATE_TEST_SUITE_P(Convolutions, Candidates, testing::ValuesIn(kConvolutions), Layer::name_of);
INSTANTIATE_TEST_SUITE_P(Gemms, Candidates, testing::ValuesIn(kGemms), Layer::name_of);

}  // namespace
}  // namespace graphopt::test
