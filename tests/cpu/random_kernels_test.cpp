#include <cmath>
#include <numbers>

#include "base/format.h"
#include "cpu/kernel_check.h"
#include "cpu/microkernels/common/philox.h"
#include "tensor/elements.h"

namespace graphopt::test {
namespace {

class RandomKernels : public KernelTest {
 protected:
  static std::vector<double> drawn_by(const std::string& source, const NamedTensors& inputs = {}) {
    return read_elements<double>(compile(parse_graph(source + " output %y"), {})->run(inputs)[0]);
  }

  /// Expects the share of the values that pass to be within five standard deviations of `chance`.
  template <class Test>
  static void expect_share(const std::vector<double>& values, double chance, Test passes) {
    const auto count = static_cast<double>(values.size());
    EXPECT_NEAR(static_cast<double>(std::ranges::count_if(values, passes)), chance * count,
                5 * std::sqrt(count * chance * (1 - chance)));
  }
};

TEST_F(RandomKernels, TheStreamIsPhilox) {
  // The published answer for a key and a counter of zeros.
  EXPECT_EQ(ops::RandomStream(0.0F).block(0),
            (ops::RandomStream::Block{0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8}));
  const ops::RandomStream stream = ops::RandomStream(3.0F).in_iteration(2);
  constexpr uint64_t kFirst = UINT32_MAX - 5;
  on_each_instruction_set([&] {
    std::vector<uint32_t> words(2 * cpu::kPhiloxGranule * 4);
    cpu::generate_blocks(stream, kFirst, words.size() / 4, words.data());
    for (size_t i = 0; i < words.size(); ++i) EXPECT_EQ(words[i], stream.block(kFirst + i / 4)[i % 4]);
  });
}

TEST_F(RandomKernels, ASeedGivesTheReferencesBitsOnAnyThreads) {
  for (const char* type : {"float32", "float64", "float16"}) {
    for (const char* shape : {"1,1", "3,7", "5,103", "7,1501"}) {
      for (const char* call :
           {"%y = RandomUniformLike(%x) {seed=1.0, low=-0.3, high=7.0}",
            "%y = RandomNormalLike(%x, int64[]{4}) {seed=2.0, mean=0.1, scale=3.0}",
            "%y = Multinomial(%x) {seed=3.0, sample_size=701}", "%y = Multinomial(%x) {seed=3.0, dtype=7}",
            "%y, %mask = RandomDropout(%x, float32[]{0.3}, bool[]{1}, int64[]{2}) {seed=4.0} output %mask",
            "%y, %mask = RandomDropout(%x, none, bool[]{0}) output %mask",
            "%y, %mask = Dropout(%x) output %mask"}) {
        const std::string source = text("input %x: {}[{}] {} output %y", type, shape, call);
        const ir::Graph graph = parse_graph(source);
        const NamedTensors inputs = random_inputs(graph);
        const std::vector<Tensor> expected = reference_results(graph, inputs);
        for (const int threads : {1, 3}) {
          const auto program = compile(graph, {.threads = threads, .passes = PassSet::none()});
          EXPECT_FALSE(program->inspect().steps.at(0).is_reference) << source;
          EXPECT_TRUE(std::ranges::equal(program->run(inputs), expected, identical)) << source;
        }
      }
    }
  }
  EXPECT_EQ(check("input %x: float32[3,700] %y = RandomNormalLike(%x) {seed=1.0}"), 1);
  EXPECT_EQ(check("input %x: float32[3,700] %y = Multinomial(%x) {seed=1.0, sample_size=9}"), 1);
  EXPECT_GT(checks_with_free_sizes, 0);
}

TEST_F(RandomKernels, DrawsFollowTheirDistributions) {
  const std::string ones = "%x = Expand(float32[]{1}, int64[1]{400000}) ";
  for (const int type : {1, 11}) {
    const auto normal = drawn_by(text("{} %y = RandomNormalLike(%x) {{seed=1.0, dtype={}}}", ones, type));
    for (const double bound : {-3.8, -2.0, -0.1, 0.0, 0.2, 1.0, 3.0, 3.7})
      expect_share(normal, std::erfc(bound / std::numbers::sqrt2) / 2, [&](double x) { return x > bound; });
    const auto uniform = drawn_by(text("{} %y = RandomUniformLike(%x) {{seed=1.0, dtype={}}}", ones, type));
    for (const double bound : {0.0, 0.01, 0.5, 1.0})
      expect_share(uniform, bound, [&](double x) { return x < bound; });
  }
  expect_share(drawn_by(ones + "%y = RandomDropout(%x, float32[]{0.75}, bool[]{1}, int64[]{0}) {seed=1.0}"),
               0.25, [](double x) { return x == 4; });
  const auto classes =
      drawn_by("%y = Multinomial(float32[1,5]{-inf,0,1,0,-inf}) {seed=1.0, sample_size=20000}");
  for (int i = 0; i < 5; ++i) {
    const double weight = i == 2 ? std::numbers::e : i % 2;
    expect_share(classes, weight / (2 + std::numbers::e), [&](double x) { return x == i; });
  }
}

TEST_F(RandomKernels, EachRunWithoutASeedIsNew) {
  const auto program = compile(parse_graph("%y = RandomUniformLike(float32[8]{...}) output %y"), {});
  EXPECT_FALSE(identical(program->run({})[0], program->run({})[0]));
}

TEST_F(RandomKernels, DropoutRefusesARatioOfOne) {
  EXPECT_THROW(drawn_by("%y = RandomDropout(float32[8]{...}, float32[]{1}, bool[]{1})"), Error);
}

}  // namespace
}  // namespace graphopt::test
