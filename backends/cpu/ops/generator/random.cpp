#include <algorithm>
#include <array>
#include <memory>

#include "cpu/microkernels/common/philox.h"
#include "cpu/ops/common/conversion.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "ops/data_movement/identity.h"
#include "ops/generator/distributions.h"

// The random ops. A task generates the words of its own elements. The op's own code turns them into numbers,
// which are therefore those of the reference kernel.

namespace graphopt::cpu {
namespace {

using ops::RandomStream;

constexpr double kMicrosecondsPerDraw = 0.001;

/// What the tasks of a run share, in scratch memory.
struct RandomState {
  static RandomState& in(const KernelCall& call) { return *reinterpret_cast<RandomState*>(call.scratch); }

  RandomStream stream;
  double dropout_ratio = 0;
};

/// The words of a chunk of elements, with up to a block for each.
class RandomWords {
 public:
  RandomWords(const RandomStream& stream, size_t first, size_t count, size_t words_each)
      : draws_{stream, first, words_each, words_.data()} {
    static_assert(kChunkElements % kPhiloxGranule == 0);
    generate_blocks(stream, first * words_each / RandomStream::kBlockWords,
                    divide_up(count * words_each, RandomStream::kBlockWords), words_.data());
  }

  const ops::Draws& draws() const { return draws_; }

 private:
  alignas(kAlignment) std::array<uint32_t, kChunkElements * RandomStream::kBlockWords> words_;
  ops::Draws draws_;
};

/// Reads an input that has one element.
class ScalarInput {
 public:
  ScalarInput(const Node& node, size_t input, ElementType as) : input_(input) {
    if (node.input(input) != nullptr) read_.emplace(node.input(input)->type().element(), as);
  }

  template <class T>
  T value_or(const KernelCall& call, T value) const {
    if (read_) (*read_)(call.inputs[input_], &value, 1);
    return value;
  }

 private:
  size_t input_;
  std::optional<Conversion> read_;
};

class RandomKernel : public target::Kernel {
 protected:
  RandomKernel(const Node& node, Workers workers) : op_(node.shared_op()), threads_(workers.threads()) {
    info_.name = "vector:philox";
    const auto* random = dynamic_cast<const ops::RandomOp*>(op_.get());
    if (random == nullptr) return;
    seed_ = random->seed;
    for (size_t i = random->first_counter(); i < node.inputs().size(); ++i)
      counters_.emplace_back(node, i, ElementType::Int64);
  }

  const ir::Op& op() const { return *op_; }
  int threads() const { return threads_; }

  /// Chooses the run's stream before the phase, and before its own `begin`.
  BoundKernel with_stream(Phase phase) const {
    phase.begin = [this, begin = std::move(phase.begin)](const KernelCall& call) mutable {
      RandomStream stream(seed_);
      for (const ScalarInput& counter : counters_)
        stream = stream.in_iteration(counter.value_or<int64_t>(call, 0));
      std::construct_at(&RandomState::in(call), RandomState{stream});
      return !begin || begin(call);
    };
    BoundKernel bound(std::move(phase));
    bound.scratch_bytes = sizeof(RandomState);
    return bound;
  }

 private:
  ir::OpPtr op_;
  std::optional<float> seed_;
  std::vector<ScalarInput> counters_;
  int threads_;
};

class DistributionKernel final : public RandomKernel {
 public:
  DistributionKernel(const Node& node, Workers workers)
      : RandomKernel(node, workers), write_(ElementType::Float64, node.output()->type().element()) {}

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const size_t size = product(operands.output().dims()).value();
    const size_t words_each = ops::Distribution::words_for(operands.output().element());
    return with_stream(split_into_chunks(
        size, product_of(size, words_each, kMicrosecondsPerDraw), threads(),
        [this, words_each](const KernelCall& call, size_t first, size_t count) {
          const RandomWords words(RandomState::in(call).stream, first, count, words_each);
          alignas(kAlignment) std::array<double, kChunkElements> values;
          static_cast<const ops::Distribution&>(op()).draw(words.draws(), std::span(values).first(count));
          write_(values.data(), write_.result_at(call.outputs[0], first), count);
        }));
  }

 private:
  Conversion write_;
};

/// Also for Dropout outside training mode, whose ratio is zero.
class DropoutKernel final : public RandomKernel {
 public:
  DropoutKernel(const Node& node, Workers workers)
      : RandomKernel(node, workers),
        ratio_(node, 1, ElementType::Float64),
        is_training_(node, 2, ElementType::Int64),
        copy_(node.output()->type().element(), node.output()->type().element()),
        read_(node.output()->type().element(), ElementType::Float64),
        write_(ElementType::Float64, node.output()->type().element()) {
    if (op().is<ops::Dropout>()) info_.name = "copy:dropout";
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const size_t size = product(operands.output().dims()).value();
    const double drawing = op().is<ops::Dropout>() ? 0 : product_of(size, kMicrosecondsPerDraw);
    Phase phase = split_into_chunks(
        size, drawing + copy_.microseconds(size), threads(),
        [this](const KernelCall& call, size_t first, size_t count) { drop(call, first, count); });
    phase.begin = [this](const KernelCall& call) {
      if (is_training_.value_or<int64_t>(call, 0) != 0) {
        RandomState::in(call).dropout_ratio =
            ops::RandomDropout::checked_ratio(ratio_.value_or(call, ops::RandomDropout::kDefaultRatio));
      }
      return true;
    };
    return with_stream(std::move(phase));
  }

 private:
  void drop(const KernelCall& call, size_t first, size_t count) const {
    const auto& [stream, ratio] = RandomState::in(call);
    const std::byte* source = copy_.source_at(call.inputs[0], first);
    std::byte* result = copy_.result_at(call.outputs[0], first);
    std::array<uint8_t, kChunkElements> unwanted_mask;
    uint8_t* mask = call.outputs.size() > 1 ? call.output<uint8_t>(1) + first : unwanted_mask.data();
    if (ratio == 0) {
      copy_(source, result, count);
      std::fill_n(mask, count, 1);
      return;
    }
    alignas(kAlignment) std::array<double, kChunkElements> values;
    read_(source, values.data(), count);
    ops::RandomDropout::drop(RandomWords(stream, first, count, 1).draws(), ratio,
                             std::span(values).first(count), mask);
    write_(values.data(), result, count);
  }

  ScalarInput ratio_;
  ScalarInput is_training_;
  Conversion copy_;
  Conversion read_;
  Conversion write_;
};

/// A task takes a range of the samples, and holds the running sums of one row at a time.
class MultinomialKernel final : public RandomKernel {
 public:
  MultinomialKernel(const Node& node, Workers workers)
      : RandomKernel(node, workers),
        read_(node.input(0)->type().element(), ElementType::Float64),
        write_(ElementType::Int64, node.output()->type().element()) {}

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    constexpr double kMicrosecondsPerClass = 0.003;
    constexpr double kMicrosecondsPerSample = 0.02;
    const size_t rows = operands.input(0).dims()[0].value();
    const size_t classes = operands.input(0).dims()[1].value();
    const size_t samples = operands.output().dims()[1].value();
    const double summing = product_of(classes, kMicrosecondsPerClass);
    const double sampling = product_of(samples, kMicrosecondsPerSample);
    const double time = product_of(rows, summing + sampling);
    // Tasks that share a row each sum it.
    const size_t unit = summing > sampling ? samples : 1;
    const size_t units = rows * samples / unit;
    const size_t tasks = target::tasks_for(units, time, threads());
    return with_stream({.tasks = tasks,
                        .microseconds = time,
                        .thread_scratch_bytes = classes * sizeof(double),
                        .run = [=, this](const KernelCall& call, const Task& task) {
                          const Share share(units, tasks, task.index);
                          draw(call, {task.scratch_as<double>(), classes}, samples,
                               {share.begin * unit, share.end * unit});
                        }});
  }

 private:
  void draw(const KernelCall& call, std::span<double> sums, size_t samples, Share share) const {
    for (size_t first = share.begin; first < share.end; first += kChunkElements) {
      const size_t count = std::min(kChunkElements, share.end - first);
      const RandomWords words(RandomState::in(call).stream, first, count, ops::Multinomial::kWordsEach);
      std::array<int64_t, kChunkElements> drawn;
      for (size_t i = 0, row_end = 0; i < count; ++i) {
        if (const size_t sample = first + i; sample >= row_end) {
          row_end = (sample / samples + 1) * samples;
          if (sample == share.begin || sample % samples == 0) {
            read_(read_.source_at(call.inputs[0], sample / samples * sums.size()), sums.data(), sums.size());
            ops::Multinomial::sum_weights(sums);
          }
        }
        drawn[i] = ops::Multinomial::pick(sums, words.draws().fraction(i));
      }
      write_(drawn.data(), write_.result_at(call.outputs[0], first), count);
    }
  }

  Conversion read_;
  Conversion write_;
};

std::optional<LayoutOffer> offer_random(const Node& node, Layout region, const KernelContext& /*context*/) {
  const auto is_scalar = [](const ir::Value* value) {
    return value == nullptr || product(value->dims()) == 1;
  };
  // Outside a loop, a seeded Dropout follows NumPy's generator, which is sequential.
  const auto* dropout = node.op().as<ops::RandomDropout>();
  if (dropout != nullptr && dropout->seed && node.inputs().size() <= dropout->first_counter())
    return std::nullopt;
  const bool fits =
      region == Layout::Plain &&
      (node.op().is<ops::Dropout>() || dynamic_cast<const ops::RandomOp*>(&node.op()) != nullptr) &&
      is_computable(node.output()->type().element()) &&
      std::ranges::all_of(node.inputs().subspan(1), is_scalar);
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

KernelPtr make_random(const Node& node, const KernelContext& context) {
  if (node.op().is<ops::Multinomial>()) return construct<MultinomialKernel>(node, context);
  return node.op().is<ops::Dropout, ops::RandomDropout>() ? construct<DropoutKernel>(node, context)
                                                          : construct<DistributionKernel>(node, context);
}

}  // namespace

const KernelDef kRandom{.offer = offer_random, .make = make_random, .takes_free_sizes = true};

}  // namespace graphopt::cpu
