#include "gpu/common/trial.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "base/stopwatch.h"
#include "ir/inference.h"
#include "ops/common/axes.h"
#include "ops/data_movement/movement.h"
#include "target/trials.h"
#include "tensor/elements.h"

namespace graphopt::gpu {
namespace {

// A short kernel is timed in a row of its own kind, as waiting for the device takes longer than it does.
constexpr size_t kRow = 16;
constexpr double kShortMicroseconds = 200;

/// A plain tensor's elements, in the order in which a value of this type holds them.
std::vector<double> in_stored_order(const Tensor& plain, const ir::Type& type) {
  if (type.layout() == ir::Layout::Plain) return read_elements<double>(plain);
  ops::Transpose channels_last;
  channels_last.perm = ops::first_integers(std::ssize(plain.shape()));
  std::ranges::rotate(std::span(channels_last.perm).subspan(1), std::span(channels_last.perm).begin() + 2);
  return read_elements<double>(ir::evaluate(channels_last, {&plain, 1}, 1).front());
}

}  // namespace

Trial::Trial(const ir::Node& node, std::span<const Kernel* const> kernels, const Driver& driver, Lane& lane)
    : result_type_(node.output()->type()), lane_(lane) {
  size_t scratch_bytes = 0;
  for (const Kernel* kernel : kernels) scratch_bytes = std::max(scratch_bytes, kernel->info().scratch_bytes);
  const auto schedule = std::make_shared<Schedule>(scratch_bytes);
  result_ = schedule->add_allocation(result_type_.byte_size());
  Schedule::StepMemory memory{.outputs = {result_}};

  std::mt19937 random(1);
  std::vector<Tensor> arguments;
  for (const ir::Value* input : node.inputs()) {
    const bool varies = input != nullptr && !input->constant();
    arguments.push_back(varies             ? target::trial_input(input->type(), random)
                        : input != nullptr ? input->constant()->tensor()
                                           : Tensor());
    memory.inputs.push_back(varies ? schedule->add_allocation(input->type().byte_size()) : Span());
  }
  expected_ = ir::evaluate(node.op(), arguments, 1).front();

  Playlist playlist{schedule};
  for (const Kernel* kernel : kernels) {
    const size_t begin = schedule->entries().size();
    for (size_t i = 0; i < kRow; ++i) schedule->add_step(0, *kernel, memory, describe(node));
    playlist.segments.push_back({begin, begin + kernel->recipe().launches.size()});
    playlist.segments.push_back({begin, schedule->entries().size()});
  }
  schedule->compile(driver, {});
  playlist_ = std::make_shared<const Playlist>(std::move(playlist));
  replayer_ = &lane.replayer(playlist_);

  for (size_t i = 0; i < arguments.size(); ++i) {
    if (memory.inputs[i].bytes == 0) continue;
    const ir::Type& type = node.input(i)->type();
    const Tensor stored =
        make_tensor(type.stored_element(), type.shape(), in_stored_order(arguments[i], type));
    lane.queue().upload(stored.raw_data(), replayer_->region(memory.inputs[i]));
    lane.queue().finish();
  }
}

double Trial::error(size_t kernel) {
  constexpr double kFloor = 1e-60;
  // Zeros, so that a kernel cannot pass on what the one before it left.
  Tensor stored(result_type_.stored_element(), result_type_.shape());
  lane_.queue().upload(stored.raw_data(), replayer_->region(result_));
  lane_.queue().finish();
  time_segment(2 * kernel);
  lane_.queue().download(replayer_->region(result_), stored.mutable_raw_data());
  lane_.queue().finish();

  return target::trial_error(read_elements<double>(stored), in_stored_order(expected_, result_type_), kFloor);
}

double Trial::time(size_t kernel) {
  const double alone = time_segment(2 * kernel);
  return alone > kShortMicroseconds ? alone : time_segment(2 * kernel + 1) / kRow;
}

double Trial::time_segment(size_t segment) {
  const Stopwatch stopwatch;
  replayer_->replay(segment);
  replayer_->finish();
  return 1000 * stopwatch.milliseconds();
}

}  // namespace graphopt::gpu
