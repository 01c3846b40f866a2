#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "backend_test.h"
#include "base/format.h"
#include "cpu/backend.h"
#include "free_size_cases.h"
#include "gpu/codegen/generator.h"
#include "gpu/codegen/index.h"
#include "tensor/elements.h"

// A new length calls no compiler, unless it begins a new class.

namespace graphopt::test {
namespace {

class NeverLaunchedModule final : public gpu::Module {
 public:
  gpu::DeviceKernelPtr kernel(const std::string& /*name*/, const gpu::Grid& /*grid*/,
                              std::span<const uint32_t> /*sizes*/) const override {
    return std::make_shared<gpu::DeviceKernel>();
  }
  std::string binary() const override { return "never launched"; }
};

/// For plans that are only inspected.
class OnlyCountingDriver final : public CountingDriver {
 public:
  using CountingDriver::CountingDriver;

  std::unique_ptr<gpu::Module> load(std::string_view /*binary*/) const override { return build({}); }

 private:
  std::unique_ptr<gpu::Module> build(const std::string& /*source*/) const override {
    return std::make_unique<NeverLaunchedModule>();
  }
};

class FreeSizes : public BackendTest {
 protected:
  template <class Driver>
  std::unique_ptr<runtime::Program> compile_on(const ir::Graph& graph, SessionOptions chosen = {}) {
    chosen.backend = GetParam();
    chosen.threads = 1;
    chosen.max_cached_plans = 1;
    if (!real_) real_ = registry::make_backend(chosen);
    auto driver =
        std::make_unique<Driver>(dynamic_cast<gpu::Backend&>(*real_).driver(), compilations_, chosen);
    return compile(graph, chosen, gpu::make_backend(std::move(driver), cpu::make_backend(chosen), chosen));
  }

  /// The lengths at which it calls the compiler.
  Shape compiling_lengths(const FreeSizeModel& model, const Shape& lengths,
                          const SessionOptions& chosen = {}) {
    const auto program = compile_on<OnlyCountingDriver>(model.graph, chosen);
    Shape compiling;
    for (const int64_t length : lengths) {
      const size_t before = compilations_;
      EXPECT_GT(program->inspect(model.shapes(length)).device.launches, 0);
      if (compilations_ > before) compiling.push_back(length);
    }
    return compiling;
  }

  /// The lengths are of one class.
  void expect_one_program(const FreeSizeModel& model, const Shape& lengths) {
    constexpr double kTolerance = 1e-4;
    const auto program = compile_on<CountingDriver>(model.graph);
    for (const int64_t length : lengths)
      EXPECT_EQ(disagreement(*program, model.graph, model.inputs(length), kTolerance), "") << length;
    EXPECT_EQ(compilations_, 1);
  }

  size_t compilations_ = 0;
  std::unique_ptr<target::Backend> real_;
};

/// Oclgrind runs these too.
class FreeSizeKernels : public FreeSizes {};

TEST_P(FreeSizeKernels, Bert) { expect_one_program(free_bert(), {7, 16, 5}); }
TEST_P(FreeSizeKernels, Cnn) { expect_one_program(free_cnn(), {11, 16, 13, 14}); }
TEST_P(FreeSizeKernels, DecoderStep) { expect_one_program(free_decoder_step(), {65, 127, 256, 128}); }
TEST_P(FreeSizeKernels, SequenceOps) { expect_one_program(free_sequence_ops(), {17, 64, 33}); }

TEST_P(FreeSizeKernels, ASlicesStartIsAnArgument) {
  const ir::Graph graph = parse_graph(R"(
    input %x: float32[40,8]
    input %start: int64[1]
    %end = Add(%start, int64[1]{3})
    %rows = Slice(%x, %start, %end, int64[1]{0})
    %y = Relu(%rows)
    output %y)");
  const auto program = compile_on<CountingDriver>(graph);
  NamedTensors inputs = random_inputs(graph);
  std::optional<size_t> after_first_run;
  for (const int64_t start : {5, 0, 37, 16, -9}) {
    inputs[1].second = make_tensor(ElementType::Int64, {1}, Shape{start});
    EXPECT_EQ(disagreement(*program, graph, inputs), "") << start;
    if (!after_first_run) after_first_run = compilations_;
  }
  EXPECT_GT(compilations_, 0);
  EXPECT_EQ(compilations_, after_first_run);
}

TEST_P(FreeSizeKernels, SizesPastTheLimitOnArgumentsComeFromATable) {
  constexpr size_t kParts = 32;
  std::string source;
  std::vector<std::string> names;
  for (size_t part = 0; part < kParts; ++part) {
    names.push_back(text("%x{}", part));
    source += text("input {}: float32[L,M]\n", names.back());
  }
  source += text("%y = Concat({}) {{axis=1}}  output %y", join(names, ", "));
  expect_one_program({parse_graph(source), free_cnn().make_inputs}, {5, 8});
}

TEST_P(FreeSizes, OnlyTheFirstLengthOfAClassCompiles) {
  const Shape lengths{17, 18, 19, 24, 31, 32, 48, 63, 64, 65, 66, 128, 129};
  for (const auto make : {free_bert, free_cnn, free_decoder_step, free_sequence_ops})
    EXPECT_THAT(compiling_lengths(make(), lengths), testing::ElementsAre(17, 65));
  EXPECT_THAT(compiling_lengths(free_cnn(), lengths, {.precision = Precision::Float16}),
              testing::ElementsAre(17, 65));
}

TEST_P(FreeSizes, TheCacheFolderServesEveryLengthOfAClassInAnyOrder) {
  const std::filesystem::path folder =
      std::filesystem::path(testing::TempDir()) / ("free-sizes-" + GetParam());
  std::filesystem::remove_all(folder);
  const SessionOptions cached{.cache_dir = folder.string()};
  EXPECT_THAT(compiling_lengths(free_decoder_step(), {5, 100}, cached), testing::ElementsAre(5, 100));
  EXPECT_THAT(compiling_lengths(free_decoder_step(), {200, 11}, cached), testing::IsEmpty());
  std::filesystem::remove_all(folder);
}

GRAPHOPT_TEST_ON_GPUS(FreeSizes);
GRAPHOPT_TEST_ON_GPUS(FreeSizeKernels);

TEST(Extent, KnowsItsClassAndItsDivisors) {
  const ir::Dim length = ir::Dim::symbol("L", 2, 64);
  const gpu::Extent doubled = gpu::Extent::of_axis(40, length * 2);
  EXPECT_EQ(doubled.ceiling(), 128);
  EXPECT_EQ(doubled.divisor(), 2);
  EXPECT_EQ((doubled * 6 + 8).divisor(), 4);
  EXPECT_EQ(parts_of(doubled, 32).value(), 2);
  EXPECT_EQ(parts_of(doubled, 32).ceiling(), 4);
  EXPECT_TRUE((doubled * 0).is(0));
  EXPECT_TRUE(gpu::Extent::of_axis(1, length).is(1));
  EXPECT_GE(gpu::Extent::of_axis(492, ir::Dim(512) - length).ceiling(), 492);
}

TEST(Extent, SharesAnArgumentByFormulaAndNotByValue) {
  const gpu::Extent a = gpu::Extent::free(6);
  const gpu::Extent b = gpu::Extent::free(6);
  std::string body = text("{} {} {} {} {}", a * 2, b * 2, a * 2, -a, gpu::Extent(12));
  EXPECT_THAT(gpu::bind_arguments(body), testing::ElementsAre(12, 12, static_cast<uint32_t>(-6)));
  EXPECT_EQ(body, "(i32)n0 (i32)n1 (i32)n0 (i32)n2 12");
}

TEST(Extent, ReciprocalDividesEveryIndexExactly) {
  for (const uint32_t divisor : {1U, 2U, 3U, 7U, 64U, 641U, 65537U, 0x40000001U, 0x7fffffffU}) {
    std::string body = to_string(gpu::codegen::Index("x") / gpu::Extent::free(divisor));
    const std::vector<uint32_t> sizes = gpu::bind_arguments(body);
    ASSERT_EQ(body, "over(x, n0, n1)");
    const uint32_t last = UINT32_MAX / divisor * divisor;
    for (const uint64_t x : {0U, divisor - 1, divisor, last - 1, last, UINT32_MAX})
      EXPECT_EQ(((x * sizes[0] >> 32) + x) >> sizes[1], x / divisor) << x << " / " << divisor;
  }
}

}  // namespace
}  // namespace graphopt::test
