#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "cpu/kernel_check.h"
#include "tensor/elements.h"

namespace graphopt::test {
namespace {

class FourierKernel : public KernelTest {
 protected:
  void check_dft(const Shape& shape, int64_t axis, int64_t length) {
    EXPECT_EQ(
        check(text("input %x: {}{} %y = DFT(%x, {}, int64[]{{{}}}) {{inverse={}, onesided={}}}",
                   one_of({"float32", "float32", "float64"}), shape,
                   length > 0 ? text("int64[]{{{}}}", length) : "none", axis, between(0, 1), between(0, 1))),
        1);
  }
};

TEST_F(FourierKernel, EveryLengthAndAxis) {
  on_each_instruction_set([&] {
    for (int64_t length = 1; length <= 50; ++length) {
      const int64_t parts = between(1, 2);
      check_dft({1 + length % 19, between(1, length + 3), parts}, 1, length);
      check_dft({2, length + 1, 1 + length % 19, parts}, -3, 0);
    }
  });
  EXPECT_GT(checks_with_free_sizes, 0);
}

TEST_F(FourierKernel, LongSignals) {
  on_each_instruction_set([&] {
    for (const int64_t length : {129, 131, 242, 256, 400, 514, 1000, 4100}) {
      for (const int64_t parts : {1, 2}) check_dft({1, length, between(1, 2), parts}, 1, 0);
    }
  });
  check_dft({70, 512, 1}, 1, 0);
}

TEST_F(FourierKernel, ShortTimeTransform) {
  on_each_instruction_set([&] {
    for (int trial = 0; trial < 16; ++trial) {
      const int64_t frame = one_of({1, 7, 16, 26, 200});
      const std::string_view type = trial % 4 == 0 ? "float64" : "float32";
      Shape signal{between(1, 3), frame + between(0, 60), between(1, 2)};
      if (chance(4)) signal.pop_back();
      const std::string length = text("int64[]{{{}}}", frame);
      EXPECT_EQ(check(text(
                    "input %x: {0}{1} input %w: {0}[{2}] %y = STFT(%x, int64[]{{{3}}}, {4}) {{onesided={5}}}",
                    type, signal, frame, one_of({1, 3, 20}),
                    one_of<std::string>({"%w", "%w, " + length, "none, " + length}), between(0, 1))),
                1);
    }
  });
  EXPECT_GT(checks_with_free_sizes, 0);
}

TEST_F(FourierKernel, SignalsStayApart) {
  constexpr int64_t kSignals = 9;
  for (const int64_t length : {8, 13, 400}) {
    const ir::Graph graph =
        parse_graph(text("input %x: float32[{},{},1] %y = DFT(%x) output %y", kSignals, length));
    NamedTensors inputs = random_inputs(graph);
    std::vector<double> samples = read_elements<double>(inputs[0].second);
    samples[1] = NAN;
    std::fill_n(samples.begin() + length, length, 0);
    samples[2 * length] = INFINITY;
    std::fill_n(samples.begin() + 3 * length, length, 1e-41);
    write_elements(inputs[0].second, samples);
    const auto spectra = read_elements<double>(compile(graph, {.threads = 1})->run(inputs)[0]);
    const auto expected = read_elements<double>(reference_results(graph, inputs)[0]);
    for (int64_t i = 0; i < 2 * length; ++i) {
      EXPECT_TRUE(std::isnan(spectra[i]) || !std::isnan(expected[i])) << i;
      EXPECT_EQ(spectra[2 * length + i], 0);
    }
    EXPECT_NEAR(spectra[6 * length] / expected[6 * length], 1, 1e-2);
    for (size_t i = 6 * length; i < spectra.size(); ++i) EXPECT_NEAR(spectra[i], expected[i], 1e-4);
  }
}

}  // namespace
}  // namespace graphopt::test
