#include "gpu/common/tuning.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "base/fail.h"
#include "base/stopwatch.h"
#include "gpu/common/candidates.h"
#include "ir/inference.h"
#include "ops/common/axes.h"
#include "ops/common/gemm_like.h"
#include "ops/data_movement/movement.h"
#include "tensor/elements.h"

namespace graphopt::gpu {
namespace {

// A short kernel is timed over several launches, as waiting for the device takes longer than one does.
constexpr size_t kRepeats = 16;
constexpr double kShortMicroseconds = 200;

/// A plain tensor's elements, in the order in which a value of this type holds them.
std::vector<double> in_stored_order(const Tensor& plain, const ir::Type& type) {
  if (type.layout() == ir::Layout::Plain) return read_elements<double>(plain);
  ops::Transpose channels_last;
  channels_last.perm = ops::first_integers(std::ssize(plain.shape()));
  std::ranges::rotate(std::span(channels_last.perm).subspan(1), std::span(channels_last.perm).begin() + 2);
  return read_elements<double>(ir::evaluate(channels_last, {&plain, 1}, 1).front());
}

bool is_tunable(const ir::Node& node) {
  return node.is_on_device() && node.output()->type().element() == ElementType::Float32 &&
         ops::multiply_adds(node) > 0;
}

/// On a GPU the layouts are chosen before timing, so they are part of the problem.
std::string key_with_layouts(const ir::Node& node) {
  const auto layout_of = [](const ir::Value* value) {
    return std::string(value != nullptr ? to_string(value->type().layout()) : "_");
  };
  return text("{} {} -> {}", target::problem_key(node), join(node.inputs(), ",", layout_of),
              node.output()->type());
}

std::string output_layout(const ir::Node& node) {
  return std::string(to_string(node.output()->type().layout()));
}

std::vector<target::Candidate> names_of(std::span<const Candidate> candidates, const ir::Node& node) {
  std::vector<target::Candidate> names;
  names.reserve(candidates.size());
  for (const Candidate& candidate : candidates)
    names.push_back({.algorithm = candidate.name, .layout = output_layout(node), .may_not_apply = true});
  return names;
}

class GpuTrial final : public target::Trial {
 public:
  GpuTrial(const ir::Node& node, const Driver& driver, const WeightStore& weights, StreamContext& stream);

  double time(size_t kernel) override;

 private:
  double error(size_t kernel);
  double time_range(size_t range);

  const ir::Type& result_type_;
  StreamContext& stream_;
  std::vector<std::unique_ptr<Kernel>> kernels_;
  Span result_;
  Tensor expected_;
  std::shared_ptr<const CommandGraph> graph_;
  Replayer* replayer_;
};

GpuTrial::GpuTrial(const ir::Node& node, const Driver& driver, const WeightStore& weights,
                   StreamContext& stream)
    : result_type_(node.output()->type()), stream_(stream) {
  size_t scratch_bytes = 0;
  for (const Candidate& candidate : candidates_for(node, driver)) {
    std::optional<LaunchSequence> sequence = candidate.make();
    if (!sequence) continue;
    kernels_.push_back(std::make_unique<Kernel>(node, candidate.name, *std::move(sequence), weights));
    scratch_bytes = std::max(scratch_bytes, kernels_.back()->info().scratch_bytes);
  }
  const auto command_list = std::make_shared<CommandList>(scratch_bytes);
  result_ = command_list->add_allocation(result_type_.byte_size());
  CommandList::StepMemory memory{.outputs = {result_}};

  std::mt19937 random(1);
  std::vector<Tensor> arguments;
  for (const ir::Value* input : node.inputs()) {
    const bool varies = input != nullptr && !input->constant();
    arguments.push_back(varies             ? target::trial_input(input->type(), random)
                        : input != nullptr ? input->constant()->tensor()
                                           : Tensor());
    memory.inputs.push_back(varies ? command_list->add_allocation(input->type().byte_size()) : Span());
  }
  expected_ = ir::evaluate(node.op(), arguments, 1).front();

  CommandGraph graph{command_list};
  for (const auto& kernel : kernels_) {
    const size_t begin = command_list->entries().size();
    for (size_t i = 0; i < kRepeats; ++i) command_list->add_step(0, *kernel, memory, describe(node));
    graph.ranges.push_back({begin, begin + kernel->sequence().launches.size()});
    graph.ranges.push_back({begin, command_list->entries().size()});
  }
  command_list->compile(driver, {});
  graph_ = std::make_shared<const CommandGraph>(std::move(graph));
  replayer_ = &stream.replayer(graph_);

  for (size_t i = 0; i < arguments.size(); ++i) {
    if (memory.inputs[i].bytes == 0) continue;
    const ir::Type& type = node.input(i)->type();
    const Tensor stored =
        make_tensor(type.stored_element(), type.shape(), in_stored_order(arguments[i], type));
    stream.queue().upload(stored.raw_data(), replayer_->region(memory.inputs[i]));
    stream.queue().finish();
  }

  for (size_t i = 0; i < kernels_.size(); ++i)
    candidates_.push_back(
        {.algorithm = kernels_[i]->info().name, .layout = output_layout(node), .error = error(i)});
}

double GpuTrial::error(size_t kernel) {
  constexpr double kFloor = 1e-60;
  // Zeros, so that a kernel cannot pass on what the one before it left.
  Tensor stored(result_type_.stored_element(), result_type_.shape());
  stream_.queue().upload(stored.raw_data(), replayer_->region(result_));
  stream_.queue().finish();
  time_range(2 * kernel);
  stream_.queue().download(replayer_->region(result_), stored.mutable_raw_data());
  stream_.queue().finish();

  return target::trial_error(read_elements<double>(stored), in_stored_order(expected_, result_type_), kFloor);
}

double GpuTrial::time(size_t kernel) {
  const double alone = time_range(2 * kernel);
  return alone > kShortMicroseconds ? alone : time_range(2 * kernel + 1) / kRepeats;
}

double GpuTrial::time_range(size_t range) {
  const Stopwatch stopwatch;
  replayer_->replay(range);
  replayer_->finish();
  return 1000 * stopwatch.milliseconds();
}

}  // namespace

double error_bound(Precision precision) {
  constexpr double kReducedPrecisionBound = 1e-2;
  return precision == Precision::Float32 ? target::kErrorBound : kReducedPrecisionBound;
}

bool put_tuned_first(const target::Tuner& tuner, const ir::Node& node, std::vector<Candidate>& candidates) {
  if (!is_tunable(node)) return false;
  const std::vector<target::Timing> timings = tuner.timings().of(key_with_layouts(node));
  const target::Timing* best = tuner.fastest(timings, names_of(candidates, node));
  if (best == nullptr) return false;
  const auto chosen = std::ranges::find(candidates, best->algorithm, &Candidate::name);
  std::rotate(candidates.begin(), chosen, chosen + 1);
  return true;
}

std::optional<target::Tunable::Problem> Tuning::problem_of(const ir::Node& node) const {
  if (!is_tunable(node)) return std::nullopt;
  return Problem{key_with_layouts(node), output_layout(node), names_of(candidates_for(node, driver_), node)};
}

std::unique_ptr<target::Trial> Tuning::make_trial(const ir::Node& node) {
  auto trial = std::make_unique<GpuTrial>(node, driver_, weights_, stream_);
  const double bound = error_bound(precision_);
  if (std::ranges::all_of(trial->candidates(),
                          [&](const target::Timing& timing) { return timing.error > bound; }))
    fail(ErrorCode::DeviceError, "on {}, no kernel is within {} of the exact result",
         driver_.info().device_name, bound);
  return trial;
}

}  // namespace graphopt::gpu
