#include "target/binding.h"

#include <algorithm>
#include <array>
#include <atomic>

#include "base/rounding.h"
#include "common/expectations.h"
#include "common/graphs.h"
#include "compile/arena_layout.h"
#include "platform/memory.h"
#include "reference/backend.h"
#include "runtime/compiled_model.h"
#include "tensor/elements.h"

namespace graphopt::compiler {
namespace {

using target::Binding;
using target::kNoBuffer;

/// Values of the type [S,8], made in ways that bring in aliases, windows, views, scratch memory, derived
/// values, reference kernels, and tensors that grow with the square of S.
std::string graph_of_motifs(test::Random& random) {
  constexpr size_t kValues = 12;
  std::string source = R"(
      input %0: float32[S,8]
      %shape = Shape(%0)
      %length = Gather(%shape, int64[]{0})
      %count = Range(int64[]{0}, %length, int64[]{1})
      %real = Cast(%count) {to=1}
      %sine = Sin(%real)
      %wave = Unsqueeze(%sine, int64[1]{1})
  )";
  for (size_t v = 1; v < kValues; ++v) {
    const size_t a = v - 1 - random() % std::min<size_t>(v, 4);
    const size_t b = random() % v;
    const std::array motifs{
        text("%{0} = Tanh(%{1})", v, a),
        text("%{0} = Sub(%{1}, %{2})", v, a, b),
        text("%{0} = Softmax(%{1})", v, a),
        text("%{0} = Mul(%{1}, %wave)", v, a),
        text("%s{0} = Sin(%{1})  %c{0} = Cos(%{2})  %{0} = Add(%s{0}, %c{0})", v, a, b),
        text("%i{0} = Cast(%{1}) {{to=5}}  %a{0} = CumSum(%i{0}, int64[]{{0}})  %b{0} = CumSum(%i{0}, "
             "int64[]{{1}})"
             "  %c{0} = CumProd(%i{0}, int64[]{{0}})  %d{0} = CumProd(%i{0}, int64[]{{1}})"
             "  %e{0} = Add(%a{0}, %b{0})  %f{0} = Add(%c{0}, %d{0})  %g{0} = Add(%e{0}, %f{0})"
             "  %{0} = Cast(%g{0}) {{to=1}}",
             v, a),
        text("%f{0} = Flatten(%{1})  %{0} = Add(%f{0}, %{2})", v, a, b),
        text("%j{0} = Concat(%{1}, %{2}) {{axis=0}}  %r{0} = Reshape(%j{0}, int64[3]{{2,-1,8}})"
             "  %{0} = ReduceMean(%r{0}, int64[1]{{0}}) {{keepdims=0}}",
             v, a, b),
        text("%j{0} = Concat(%{1}, %{2}) {{axis=1}}  %l{0}, %r{0} = Split(%j{0}, int64[2]{{8,8}}) {{axis=1}}"
             "  %{0} = Mul(%l{0}, %r{0})",
             v, a, b),
        text("%u{0} = Unsqueeze(%{1}, int64[1]{{1}})  %p{0} = Mul(%u{0}, %{2})"
             "  %{0} = ReduceMax(%p{0}, int64[1]{{1}}) {{keepdims=0}}",
             v, a, b)};
    source += motifs.at(random() % motifs.size()) + "\n";
  }
  return source + text("output last = %{}\noutput other = %{}\n", kValues - 1, random() % kValues);
}

/// Follows a run through the arena, in which it notes the root buffer that each word belongs to.
class ShadowArena {
 public:
  explicit ShadowArena(const Binding& binding)
      : binding_(binding), plan_(binding.plan()), owners_(binding.arena_bytes() / kWord, kNoBuffer) {}

  void check() {
    auto group = plan_.groups.begin();
    for (size_t step = 0; step < plan_.steps.size();) {
      const bool starts_group = group != plan_.groups.end() && group->begin == step;
      const target::StepRange together = starts_group ? *group++ : target::StepRange{step, step + 1};
      for (step = together.begin; step < together.end; ++step) check_step(step, together);
    }
  }

 private:
  static constexpr size_t kWord = 4;

  std::span<size_t> words_of(size_t buffer) {
    if (buffer == kNoBuffer) return {};
    while (plan_.buffers[buffer].is_window) buffer = plan_.buffers[buffer].parent;
    const Binding::Place place = binding_.place(buffer);
    if (plan_.buffers[place.root].space != target::MemorySpace::Arena) return {};
    const size_t start = binding_.position(place.root) + place.offset;
    const bool is_inside = start + binding_.bytes(buffer) <= binding_.arena_bytes();
    EXPECT_TRUE(is_inside);
    return is_inside ? std::span(owners_).subspan(start / kWord, binding_.bytes(buffer) / kWord)
                     : std::span<size_t>();
  }

  /// Parts of one buffer are where they are meant to be.
  bool collide(size_t a, size_t b) {
    const std::span<size_t> first = words_of(a);
    const std::span<size_t> second = words_of(b);
    return !first.empty() && !second.empty() && binding_.place(a).root != binding_.place(b).root &&
           first.begin() < second.end() && second.begin() < first.end();
  }

  static std::vector<size_t> written_by(const target::Step& step) {
    std::vector<size_t> written(step.outputs.begin(), step.outputs.end());
    written.push_back(step.scratch);
    return written;
  }

  void check_step(size_t index, target::StepRange together) {
    const target::Step& step = plan_.steps[index];
    if (step.is_view) return;
    for (const size_t input : step.inputs) {
      const std::span<size_t> words = words_of(input);
      EXPECT_TRUE(words.empty() || std::ranges::count(words, binding_.place(input).root) == std::ssize(words))
          << "an input of step " << index << " has been overwritten";
    }
    for (const size_t written : written_by(step)) {
      for (size_t other = together.begin; other < together.end; ++other) check_apart(written, index, other);
      if (written != kNoBuffer) std::ranges::fill(words_of(written), binding_.place(written).root);
    }
  }

  void check_apart(size_t written, size_t writer, size_t other) {
    const target::Step& step = plan_.steps[other];
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const bool may_overwrite = other == writer && written == step.outputs[0] &&
                                 std::ranges::count(step.kernel->info().overwritable_inputs, i) > 0;
      EXPECT_TRUE(may_overwrite || !collide(written, step.inputs[i])) << "steps " << writer << ", " << other;
    }
    for (const size_t buffer : written_by(step))
      EXPECT_FALSE(collide(written, buffer)) << "steps " << writer << ", " << other;
  }

  const Binding& binding_;
  const target::Plan& plan_;
  std::vector<size_t> owners_;
};

runtime::BoundPlan plan_for_shape(const runtime::Program& program, const Shape& shape) {
  return program.model().preview(std::array{&shape}).at(0).plan;
}

SessionOptions with_memory_passes(int threads) {
  return {.threads = threads, .passes = PassSet::none().enable("ConcatInPlace").enable("MemoryReuse")};
}

TEST(Binding, LiveBuffersNeverOverlapAndFillMostOfTheArena) {
  size_t groups = 0;
  size_t aliases = 0;
  size_t arena_bytes = 0;
  size_t live_bytes = 0;
  for (uint32_t seed = 0; seed < 20; ++seed) {
    test::Random random(seed);
    const std::string source = graph_of_motifs(random);
    SessionOptions options = with_memory_passes(seed % 2 == 0 ? 1 : 4);
    options.strict = seed % 5 == 0;  // Its plans are exact.
    const auto program = test::compile(test::parse_graph(source), options);
    for (const int64_t size : {2, 7, 33, 90}) {
      SCOPED_TRACE(text("S = {} in {}", size, source));
      const runtime::BoundPlan bound = plan_for_shape(*program, {size, 8});
      ASSERT_EQ(bound.compiled->plan().sizes.is_empty(), options.strict);
      ShadowArena(*bound.binding).check();
      groups += bound.compiled->plan().groups.size();
      aliases += bound.compiled->plan().aliases().size();

      std::vector<Lifetime> lifetimes;
      for (const ArenaBlock& block : bound.binding->arena_blocks())
        lifetimes.push_back({round_up(block.bytes, kAlignment), block.first_step, block.last_step});
      EXPECT_LE(bound.binding->arena_bytes(), 2 * most_live_bytes(lifetimes));
      arena_bytes += bound.binding->arena_bytes();
      live_bytes += most_live_bytes(lifetimes);
    }
  }
  EXPECT_GT(groups, 0);
  EXPECT_GT(aliases, 0);
  EXPECT_LE(arena_bytes, live_bytes + live_bytes / 10);
}

TEST(Binding, ResultsDoNotDependOnEarlierRuns) {
  for (uint32_t seed = 0; seed < 8; ++seed) {
    test::Random random(seed);
    const std::string source = graph_of_motifs(random);
    const ir::Graph graph = test::parse_graph(source);
    const auto program = test::compile(graph, with_memory_passes(3));
    const auto unplanned = test::compile(graph, {.threads = 3, .passes = PassSet::none()});
    for (const int64_t size : {5, 40, 40, 3, 5}) {
      const NamedTensors inputs = test::random_inputs(graph, {{"S", size}}, random());
      const std::atomic<bool> cancelled = true;
      const NamedTensors others = test::random_inputs(graph, {{"S", size + static_cast<int64_t>(seed % 2)}});
      EXPECT_THAT([&] { program->run(others, {.cancel = &cancelled}); },
                  fails_with(ErrorCode::Cancelled, "cancelled"));
      ASSERT_EQ(test::difference(program->run(inputs), unplanned->run(inputs), 0), "") << source;
    }
    EXPECT_EQ(test::disagreement(*program, graph, test::random_inputs(graph, {{"S", 9}})), "") << source;
  }
}

TEST(Binding, LargeDerivedValuesLieInTheArena) {
  const ir::Graph graph = test::parse_graph(R"(
      input %x: float32[S]
      %shape = Shape(%x)
      %twos = Expand(float32[]{2}, %shape)
      %y = Mul(%x, %twos)
      output %y)");
  const auto program = test::compile(graph, with_memory_passes(1));
  for (const int64_t size : {9, 600'000, 600'000, 9, 9}) {
    const runtime::BoundPlan bound = plan_for_shape(*program, {size});
    EXPECT_EQ(bound.binding->keeps_derived(), size == 9);
    EXPECT_EQ(bound.binding->arena_bytes() >= size * sizeof(float), size != 9);
    std::vector<float> ones(size, 1);
    const Tensor result = program->run({{"x", Tensor::view(ones, {size})}})[0];
    EXPECT_EQ(std::count(result.data<float>(), result.data<float>() + size, 2), size);
  }
}

/// The reference kernels, on two threads and for free sizes. Its Abs asks for scratch memory of twice its
/// input's size.
class ReferenceWithScratch final : public target::Backend {
 public:
  bool takes_free_sizes() const override { return true; }
  int threads() const override { return 2; }
  bool supports_fused(const ir::Node& /*node*/) const override { return true; }
  std::optional<target::LayoutOffer> offer(const ir::Node& /*node*/, ir::Layout /*region*/) const override {
    return std::nullopt;
  }
  double reorder_cost(const ir::Type& /*type*/, ir::Layout /*layout*/) const override { return 0; }
  target::KernelPtr lower(const ir::Node& node) const override {
    return node.op().name() == "Abs" ? std::make_unique<Abs>() : reference::lower(node);
  }

 private:
  struct Abs final : target::Kernel {
    std::optional<target::BoundKernel> bind(const target::Operands& operands) const override {
      std::optional<target::BoundKernel> bound = reference::lower(operands.node())->bind(operands);
      if (bound) bound->scratch_bytes = 2 * operands.input(0).byte_size();
      return bound;
    }
  };
};

TEST(Binding, ScratchOfUnknownSizeTakesTheRoomOfDeadTensors) {
  const ir::Graph graph = test::parse_graph(R"(
      input %x: float32[S,16]
      %wide = Tile(%x, int64[2]{1,4})
      %narrow = Slice(%wide, int64[1]{0}, int64[1]{16}, int64[1]{1})
      %a = Abs(%narrow)
      %y = Neg(%a)
      output %y)");
  const auto program = test::compile(graph, with_memory_passes(2), std::make_unique<ReferenceWithScratch>());
  for (const int64_t size : {3, 1000}) {
    const runtime::BoundPlan bound = plan_for_shape(*program, {size, 16});
    ASSERT_FALSE(bound.compiled->plan().sizes.is_empty());
    EXPECT_EQ(bound.binding->arena_bytes(), size * (64 + 16) * sizeof(float));
    ShadowArena(*bound.binding).check();
  }
}

// Scans of int16 have only their reference kernel, which is one task.
constexpr std::string_view kTwoChains = R"(
    input %x: int16[4096]
    %a = CumSum(%x, int64[]{0})
    %b = CumSum(%a, int64[]{0})
    %c = CumProd(%x, int64[]{0})
    %flat = Flatten(%c) {axis=0}
    %d = CumSum(%flat, int64[]{1})
    %y = Add(%b, %d)
    output %y)";

TEST(StepGroups, IndependentSmallStepsRunSideBySideWithTheSameBits) {
  const ir::Graph graph = test::parse_graph(kTwoChains);
  const auto serial = test::compile(graph, with_memory_passes(1));
  const auto parallel = test::compile(graph, with_memory_passes(2));
  EXPECT_TRUE(plan_for_shape(*serial, {4096}).compiled->plan().groups.empty());
  const runtime::BoundPlan bound = plan_for_shape(*parallel, {4096});
  ASSERT_EQ(bound.compiled->plan().groups.size(), 2);
  EXPECT_TRUE(bound.binding->group_microseconds(0));
  ShadowArena(*bound.binding).check();

  const NamedTensors inputs = test::random_inputs(graph);
  EXPECT_EQ(test::difference(parallel->run(inputs), serial->run(inputs), 0), "");
  const std::vector<StepReport> steps = parallel->profile(inputs, 1).steps;
  EXPECT_EQ(join(steps, " ", [](const StepReport& step) { return step.op; }),
            "CumSum CumProd Flatten CumSum CumSum Add");
  for (const StepReport& step : steps) EXPECT_TRUE(step.kernel == "view" || step.milliseconds > 0) << step.op;
}

TEST(StepGroups, AreSerialAtSizesThatAreNotWorthABarrier) {
  const auto program = test::compile(
      test::parse_graph(R"(input %x: int16[S,128]  %a = CumSum(%x, int64[]{0})  %b = CumProd(%x, int64[]{0})
                           output %a  output %b)"),
      with_memory_passes(2));
  const runtime::BoundPlan small = plan_for_shape(*program, {2, 128});
  ASSERT_EQ(small.compiled->plan().groups.size(), 1);
  EXPECT_FALSE(small.binding->group_microseconds(0));
  EXPECT_TRUE(plan_for_shape(*program, {100, 128}).binding->group_microseconds(0));
}

TEST(StepGroups, TheFirstStepThatFailsIsNamed) {
  const ir::Graph graph = test::parse_graph(R"(
      input %x: float32[4096]
      input %i: int64[1]
      input %j: int64[1]
      %a = GatherElements(%x, %i)
      %b = GatherElements(%x, %j)
      output %a  output %b)");
  const auto program = test::compile(graph, with_memory_passes(2), std::make_unique<ReferenceWithScratch>());
  const Shape data{4096};
  const Shape index{1};
  const runtime::BoundPlan bound = program->model().preview(std::array{&data, &index, &index})[0].plan;
  ASSERT_EQ(bound.compiled->plan().groups.size(), 1);
  ASSERT_TRUE(bound.binding->group_microseconds(0));
  const auto inputs = [&](int64_t i, int64_t j) -> NamedTensors {
    return {test::random_inputs(graph)[0], {"i", make_list({i})}, {"j", make_list({j})}};
  };
  EXPECT_THAT([&] { program->run(inputs(0, 5000)); }, fails_with(ErrorCode::InvalidInput, R"(node "b")"));
  EXPECT_THAT([&] { program->run(inputs(5000, 5000)); }, fails_with(ErrorCode::InvalidInput, R"(node "a")"));
  EXPECT_EQ(test::disagreement(*program, graph, inputs(1, 2)), "");
}

}  // namespace
}  // namespace graphopt::compiler
