#include <algorithm>
#include <array>

#include "common/expectations.h"
#include "common/graphs.h"
#include "compile/arena_layout.h"
#include "platform/memory.h"

namespace graphopt::compiler {
namespace {

TEST(Arena, NeverOverlapsWhatIsLive) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    test::Random random(seed);
    std::vector<Lifetime> lifetimes(random() % 40);
    for (Lifetime& lifetime : lifetimes) {
      const size_t first = random() % 20;
      lifetime = {random() % 8 * (random() % 200), first, first + random() % 8};
    }
    const ArenaLayout layout = pack_arena(lifetimes);
    ASSERT_LE(layout.bytes, stack_arena(lifetimes).bytes);
    const auto end_of = [&](size_t i) { return layout.offsets[i] + lifetimes[i].bytes; };
    for (size_t i = 0; i < lifetimes.size(); ++i) {
      ASSERT_EQ(layout.offsets[i] % kAlignment, 0);
      ASSERT_LE(end_of(i), layout.bytes);
      for (size_t k = 0; k < i; ++k) {
        const bool meet_in_time = std::max(lifetimes[i].first_step, lifetimes[k].first_step) <=
                                  std::min(lifetimes[i].last_step, lifetimes[k].last_step);
        const bool meet_in_space =
            std::max(layout.offsets[i], layout.offsets[k]) < std::min(end_of(i), end_of(k));
        ASSERT_FALSE(meet_in_time && meet_in_space) << "seed " << seed;
      }
    }
  }
}

TEST(Arena, AChainNeedsTwoBuffers) {
  std::vector<Lifetime> chain(50);
  for (size_t step = 0; step < chain.size(); ++step) chain[step] = {1024, step, step + 1};
  EXPECT_EQ(pack_arena(chain).bytes, 2 * 1024);
}

TEST(Arena, RefusesMoreThanCanBeAddressed) {
  const std::vector<Lifetime> huge(8, {SIZE_MAX / 4, 0, 0});
  EXPECT_THAT([&] { pack_arena(huge); }, fails_with(ErrorCode::OutOfMemory, "addressed"));
}

constexpr size_t kTensorBytes = 16 * 16 * sizeof(float);

SessionOptions with_reuse_alone(const std::string& backend) {
  return {.backend = backend, .passes = PassSet::none().enable("MemoryReuse")};
}

TEST(MemoryReuse, SharesBuffersAndUpdatesInPlace) {
  const ir::Graph chain = test::parse_graph(R"(
      input %x: float32[16,16]
      %a = Tanh(%x)
      %b = Mul(%a, %x)
      %view = Flatten(%b) {axis=0}
      %c = Relu(%view)
      %d = Sigmoid(%c)
      %y = Tanh(%d)
      output %y)");
  EXPECT_EQ(test::compile(chain, test::plain_options())->inspect().arena_bytes, 4 * kTensorBytes);
  EXPECT_EQ(test::compile(chain, with_reuse_alone("reference"))->inspect().arena_bytes, 2 * kTensorBytes);
  EXPECT_EQ(test::compile(chain, with_reuse_alone("cpu"))->inspect().arena_bytes, kTensorBytes);
}

/// Nodes that read any earlier values, so that views, late readers and outputs meet in every way.
std::string random_graph(test::Random& random) {
  constexpr size_t kValues = 14;
  const auto calls_on = [](size_t a, size_t b) {
    return std::array{text("Tanh(%{})", a),     text("Sub(%{}, %{})", a, b), text("Mul(%{}, %{})", a, b),
                      text("Identity(%{})", a), text("Transpose(%{})", a),   text("MatMul(%{}, %{})", a, b),
                      text("Softmax(%{})", a),  text("Add(%{}, %{})", a, a)};
  };
  std::string source = "input %0: float32[16,16]\n";
  for (size_t value = 1; value < kValues; ++value) {
    const size_t recent = value - 1 - random() % std::min<size_t>(value, 2);
    const auto calls = calls_on(recent, random() % value);
    source += text("%{} = {}\n", value, calls[random() % calls.size()]);
  }
  return source + text("output last = %{}\noutput other = %{}\n", kValues - 1, random() % kValues);
}

TEST(MemoryReuse, ChangesNoBit) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    test::Random random(seed);
    const std::string source = random_graph(random);
    const ir::Graph graph = test::parse_graph(source);
    const NamedTensors inputs = test::random_inputs(graph);
    const auto expected = test::compile(graph, {.passes = PassSet::none()})->run(inputs);
    const auto actual = test::compile(graph, with_reuse_alone("cpu"))->run(inputs);
    ASSERT_EQ(test::difference(actual, expected, 0), "") << source;
    ASSERT_EQ(test::difference({inputs[0].second}, {test::random_inputs(graph)[0].second}, 0), "") << source;
  }
}

}  // namespace
}  // namespace graphopt::compiler
