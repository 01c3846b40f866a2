#include "compile/step_groups.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "target/serial_time.h"

namespace graphopt::compiler {
namespace {

// Steps change places only within a stretch whose results fit the cache. That keeps their locality, and
// bounds what the arena can grow by.
constexpr size_t kMostStretchSteps = 64;
constexpr size_t kMostStretchBytes = size_t{256} << 10;

// A cancellation is seen only between tasks.
constexpr double kLongestMemberMicroseconds = 1000;

bool is_small_step(const target::Step& step) {
  return step.serial_microseconds && *step.serial_microseconds <= kLongestMemberMicroseconds;
}

size_t bytes_written_by(const target::Plan& plan, const target::Step& step) {
  if (step.is_view) return 0;
  size_t bytes = step.scratch != target::kNoBuffer ? plan.buffers[step.scratch].bytes : 0;
  for (const size_t output : step.outputs) bytes += plan.buffers[output].bytes;
  return bytes;
}

/// The longest stretch of small steps and views from `begin` on. It may be empty.
target::StepRange stretch_from(const target::Plan& plan, size_t begin) {
  target::StepRange stretch{begin, begin};
  for (size_t bytes = 0; stretch.end < plan.steps.size() && stretch.size() < kMostStretchSteps;
       ++stretch.end) {
    const target::Step& step = plan.steps[stretch.end];
    bytes += bytes_written_by(plan, step);
    const bool crosses_loop =
        plan.loop && plan.loop->steps.contains(stretch.end) != plan.loop->steps.contains(begin);
    if (crosses_loop || bytes > kMostStretchBytes || !(step.is_view || is_small_step(step))) break;
  }
  return stretch;
}

/// Steps that wait for equally long chains of others, and so not for each other.
struct Wavefront {
  std::vector<size_t> views;  ///< They come first, in their order.
  std::vector<size_t> steps;
  double microseconds = 0;
};

std::map<size_t, Wavefront> wavefronts_of(const target::Plan& plan, target::StepRange stretch) {
  std::map<size_t, Wavefront> wavefronts;
  std::unordered_map<const ir::Node*, size_t> ready_in;
  for (size_t i = stretch.begin; i < stretch.end; ++i) {
    const target::Step& step = plan.steps[i];
    size_t depth = 0;
    for (const ir::Value* input : step.node->inputs()) {
      const auto found = input != nullptr ? ready_in.find(input->producer()) : ready_in.end();
      if (found != ready_in.end()) depth = std::max(depth, found->second);
    }
    ready_in[step.node] = step.is_view ? depth : depth + 1;
    Wavefront& wavefront = wavefronts[depth];
    (step.is_view ? wavefront.views : wavefront.steps).push_back(i);
    if (!step.is_view) wavefront.microseconds += step.serial_microseconds.value_or(0);
  }
  return wavefronts;
}

void group_stretch(target::Plan& plan, target::StepRange stretch) {
  const size_t groups = plan.groups.size();
  std::vector<size_t> order;
  for (const auto& [depth, wavefront] : wavefronts_of(plan, stretch)) {
    order.insert(order.end(), wavefront.views.begin(), wavefront.views.end());
    const size_t begin = stretch.begin + order.size();
    order.insert(order.end(), wavefront.steps.begin(), wavefront.steps.end());
    if (target::is_worth_a_barrier(wavefront.steps.size(), wavefront.microseconds, plan.threads))
      plan.groups.push_back({begin, begin + wavefront.steps.size()});
  }
  if (plan.groups.size() == groups) return;
  std::vector<target::Step> steps;
  steps.reserve(order.size());
  for (const size_t step : order) steps.push_back(std::move(plan.steps[step]));
  std::ranges::move(steps, plan.steps.begin() + static_cast<int64_t>(stretch.begin));
}

}  // namespace

std::optional<double> typical_serial_microseconds(const target::Step& step) {
  const double microseconds = target::rough_microseconds(*step.kernel, target::Operands(*step.node));
  // A kernel of ours that would take longer has threads of its own.
  const bool is_serial = step.kernel->info().is_reference || !target::is_worth_a_barrier(2, microseconds, 2);
  return is_serial ? std::optional(microseconds) : std::nullopt;
}

void group_small_steps(target::Plan& plan) {
  if (plan.threads == 1) return;
  for (size_t begin = 0; begin < plan.steps.size();) {
    const target::StepRange stretch = stretch_from(plan, begin);
    if (stretch.size() > 1) group_stretch(plan, stretch);
    begin += std::max<size_t>(stretch.size(), 1);
  }
}

}  // namespace graphopt::compiler
