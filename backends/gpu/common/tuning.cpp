#include "gpu/common/tuning.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/fail.h"
#include "base/stopwatch.h"
#include "gpu/common/binaries.h"
#include "gpu/common/candidates.h"
#include "ir/inference.h"
#include "ops/common/gemm_like.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

namespace graphopt::gpu {
namespace {

// A short kernel is timed over several launches, as waiting for the device takes longer than one does.
constexpr size_t kRepeats = 16;
constexpr double kShortMicroseconds = 200;

/// Float16 results round too coarsely for the error bound of a float32 session.
bool is_tunable(const ir::Node& node) {
  if (!node.is_on_device()) return false;
  const ElementType result = node.output()->type().element();
  return (result == ElementType::Float32 || !is_floating(result)) && ops::multiply_adds(node) > 0;
}

/// On a GPU the layouts and strides are chosen before timing, so they are part of the problem.
std::string key_with_layouts(const ir::Node& node) {
  const auto strides_of = [](const ir::Value& value) {
    return value.strides.empty() ? std::string() : text(" by {}", join(value.strides, "x"));
  };
  const auto layout_of = [&](const ir::Value* value) {
    return value != nullptr ? text("{}{}", to_string(value->type().layout()), strides_of(*value)) : "_";
  };
  return text("{} {} -> {}{}", target::problem_key(node), join(node.inputs(), ",", layout_of),
              node.output()->type(), strides_of(*node.output()));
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

/// Where each element of a view lies, in the logical order.
std::vector<int64_t> element_offsets(const TensorView& view) {
  std::vector<int64_t> offsets{view.origin.value()};
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    std::vector<int64_t> finer;
    finer.reserve(offsets.size() * view.shape[axis].value());
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < view.shape[axis].value(); ++i)
        finer.push_back(offset + i * view.strides[axis].value());
    }
    offsets = std::move(finer);
  }
  return offsets;
}

/// The shape of all the memory that a view spans.
Shape span_shape(const TensorView& view) {
  return {static_cast<int64_t>(bytes_spanned(view) / storage_bytes(view.element, 1))};
}

/// A plain tensor as the view's memory holds it.
Tensor stored_as(const TensorView& view, const Tensor& plain) {
  std::vector<double> stored(element_count(span_shape(view)));
  const std::vector<double> elements = read_elements<double>(plain);
  const std::vector<int64_t> offsets = element_offsets(view);
  for (size_t i = 0; i < offsets.size(); ++i) stored[offsets[i]] = elements[i];
  return make_tensor(view.element, span_shape(view), stored);
}

/// An integer wider than a byte is a mask, a length or an index, and 1 is a valid one of each.
Tensor trial_argument(const ir::Type& type, std::mt19937& random) {
  if (type.element() != ElementType::Int32 && type.element() != ElementType::Int64)
    return target::trial_input(type, random);
  return make_tensor(type.element(), type.shape(), std::vector<double>(element_count(type.shape()), 1));
}

/// `stored` is the memory of `view`.
double error_of(const Tensor& stored, const TensorView& view, const Tensor& expected) {
  constexpr double kFloor = 1e-60;
  const std::vector<double> memory = read_elements<double>(stored);
  const std::vector<double> exact = read_elements<double>(expected);
  const std::vector<int64_t> offsets = element_offsets(view);
  std::vector<double> actual(exact.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    actual[i] = memory[offsets[i]];
    // A quantized result that lies near a tie may round to either side.
    if (!is_floating(view.element) && std::abs(actual[i] - exact[i]) <= 1) actual[i] = exact[i];
  }
  return target::trial_error(actual, exact, kFloor);
}

/// The candidates that apply, and that the device can launch.
struct Runnable {
  Runnable(const ir::Node& node, const Driver& driver, const WeightStore& weights, const LaunchProbe& probe) {
    std::vector<const Kernel*> all;
    for (const Candidate& candidate : candidates_for(node, driver)) {
      std::optional<LaunchSequence> sequence = candidate.make();
      if (!sequence) continue;
      auto kernel = std::make_unique<Kernel>(node, candidate.name, *std::move(sequence), weights);
      if (probe.failure_of(node, *kernel).empty())
        all.push_back(kernels.emplace_back(std::move(kernel)).get());
    }
    // No plan has this program, so it would only crowd others out of the cache.
    binaries = compile_binaries(driver, all);
    std::erase_if(kernels, [&](const auto& kernel) { return binaries.unfit_group_size(*kernel) > 0; });
  }

  std::vector<std::unique_ptr<Kernel>> kernels;
  Binaries binaries;
};

class GpuTrial final : public target::Trial {
 public:
  GpuTrial(const ir::Node& node, const Runnable& runnable, StreamContext& stream);

  double time(size_t kernel) override;

 private:
  void send(const Tensor& stored, Span span);
  double error(size_t kernel, std::span<const Tensor> expected);
  double time_range(size_t range);

  const ir::Node& node_;
  StreamContext& stream_;
  CommandList::StepMemory memory_;
  std::shared_ptr<const CommandGraph> graph_;
  Replayer* replayer_ = nullptr;
};

GpuTrial::GpuTrial(const ir::Node& node, const Runnable& runnable, StreamContext& stream)
    : node_(node), stream_(stream) {
  if (runnable.kernels.empty()) return;
  size_t scratch_bytes = 0;
  for (const auto& kernel : runnable.kernels)
    scratch_bytes = std::max(scratch_bytes, kernel->sequence().scratch_bytes);
  const auto command_list = std::make_shared<CommandList>(scratch_bytes);
  for (size_t i = 0; i < node.outputs().size(); ++i)
    memory_.outputs.push_back(command_list->add_allocation(bytes_spanned(output_view(node, i))));

  std::mt19937 random(1);
  std::vector<Tensor> arguments;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const ir::Value* input = node.input(i);
    const bool varies = input != nullptr && !input->constant();
    arguments.push_back(varies             ? trial_argument(input->type(), random)
                        : input != nullptr ? input->constant()->tensor()
                                           : Tensor());
    memory_.inputs.push_back(varies ? command_list->add_allocation(bytes_spanned(input_view(node, i)))
                                    : Span());
  }
  const std::vector<Tensor> expected = ir::evaluate(node.op(), arguments, node.outputs().size());

  CommandGraph graph{command_list};
  for (const auto& kernel : runnable.kernels) {
    const size_t begin = command_list->entries().size();
    for (size_t i = 0; i < kRepeats; ++i) command_list->add_step(0, *kernel, memory_, describe(node));
    graph.ranges.push_back({begin, begin + kernel->sequence().launches.size()});
    graph.ranges.push_back({begin, command_list->entries().size()});
  }
  command_list->link(runnable.binaries);
  graph_ = std::make_shared<const CommandGraph>(std::move(graph));
  replayer_ = &stream.replayer(graph_);

  for (size_t i = 0; i < arguments.size(); ++i) {
    if (memory_.inputs[i].bytes > 0) send(stored_as(input_view(node, i), arguments[i]), memory_.inputs[i]);
  }
  for (size_t i = 0; i < runnable.kernels.size(); ++i) {
    candidates_.push_back({.algorithm = runnable.kernels[i]->info().name,
                           .layout = output_layout(node),
                           .error = error(i, expected)});
  }
}

void GpuTrial::send(const Tensor& stored, Span span) {
  stream_.queue().upload(stored.raw_data(), replayer_->region(span));
  stream_.queue().finish();
}

double GpuTrial::error(size_t kernel, std::span<const Tensor> expected) {
  // Zeros, so that a kernel cannot pass on what the one before it left.
  std::vector<Tensor> stored;
  for (size_t i = 0; i < expected.size(); ++i) {
    const TensorView view = output_view(node_, i);
    stored.emplace_back(view.element, span_shape(view));
    if (stored[i].size() > 0) send(stored[i], memory_.outputs[i]);
  }
  time_range(2 * kernel);
  double worst = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (stored[i].size() == 0) continue;
    stream_.queue().download(replayer_->region(memory_.outputs[i]), stored[i].mutable_raw_data());
    stream_.queue().finish();
    worst = std::max(worst, error_of(stored[i], output_view(node_, i), expected[i]));
  }
  return worst;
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
  constexpr double kBFloat16Bound = 2e-2;  // It has 8 significant bits, where the others have 11.
  if (precision == Precision::BFloat16) return kBFloat16Bound;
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
  const ScopedGroupLimits scope(driver_.info().group_limits);
  return Problem{key_with_layouts(node), output_layout(node), names_of(candidates_for(node, driver_), node)};
}

std::unique_ptr<target::Trial> Tuning::make_trial(const ir::Node& node) {
  const ScopedGroupLimits scope(driver_.info().group_limits);
  auto trial = std::make_unique<GpuTrial>(node, Runnable(node, driver_, weights_, probe_), stream_);
  const double bound = error_bound(precision_);
  // With nothing to time, the node is lowered as if it were not tuned.
  if (!trial->candidates().empty() &&
      std::ranges::all_of(trial->candidates(),
                          [&](const target::Timing& timing) { return timing.error > bound; }))
    fail(ErrorCode::DeviceError, "on {}, no kernel is within {} of the exact result",
         driver_.info().device_name, bound);
  return trial;
}

}  // namespace graphopt::gpu
