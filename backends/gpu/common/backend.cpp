#include "gpu/common/backend.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>

#include "base/fail.h"
#include "gpu/common/candidates.h"
#include "gpu/common/executable.h"
#include "gpu/common/kernel.h"
#include "gpu/common/layouts.h"
#include "gpu/common/tuning.h"
#include "ir/composite.h"
#include "ir/decompose.h"
#include "ir/fused.h"
#include "ops/common/gemm_like.h"

namespace graphopt::gpu {
namespace {

class Transfer final : public target::Kernel {
 public:
  explicit Transfer(const ir::Node& node) { info_.name = node.is_on_device() ? "upload" : "download"; }

  /// The executable makes the copy.
  std::optional<target::BoundKernel> bind(const target::Operands& /*operands*/) const override {
    return target::BoundKernel();
  }
};

/// For a node that reads only the shape of its input, which may thus stay on the device.
class KnownResult final : public target::Kernel {
 public:
  explicit KnownResult(const ir::Node& node) : result_(node.output()->fact().known_tensor()) {
    info_ = {.name = "shape", .prepacked_inputs = {0}};
  }

  std::optional<target::BoundKernel> bind(const target::Operands& /*operands*/) const override {
    return target::opaque_phase([this](const target::KernelCall& call) {
      std::memcpy(call.outputs[0], result_.raw_data(), result_.byte_size());
    });
  }

 private:
  Tensor result_;
};

/// Null for a step that launches nothing.
const Kernel* launched_kernel(const target::Step& step) {
  return step.is_view ? nullptr : dynamic_cast<const Kernel*>(step.kernel.get());
}

size_t largest_group_of(const Kernel& kernel) {
  size_t largest = 0;
  for (const Launch& launch : kernel.sequence().launches) {
    if (const auto* generated = std::get_if<GeneratedKernel>(&launch.kernel))
      largest = std::max(largest, generated->grid.group_size[0]);
  }
  return largest;
}

/// Whether memory that was planned for one kernel suits the other.
bool aliases_alike(const target::KernelInfo& a, const target::KernelInfo& b) {
  return a.overwritable_inputs == b.overwritable_inputs && a.input_offsets == b.input_offsets &&
         a.output_offsets == b.output_offsets;
}

/// Reports take a step's reason from its node.
void report_fallbacks(target::Plan& plan) {
  std::map<const ir::Node*, std::string> reasons;
  for (const target::Step& step : plan.steps) {
    const Kernel* kernel = launched_kernel(step);
    if (kernel != nullptr && !kernel->fallback_reason().empty())
      reasons[step.node] = kernel->fallback_reason();
  }
  for (ir::Node* node = plan.graph.first(); node != nullptr; node = plan.graph.after(*node)) {
    if (const auto found = reasons.find(node); found != reasons.end()) node->reason = found->second;
  }
}

}  // namespace

Backend::Backend(std::unique_ptr<Driver> driver, std::unique_ptr<target::Backend> host,
                 const SessionOptions& options)
    : options_(options),
      driver_(std::move(driver)),
      host_(std::move(host)),
      device_api_(*driver_),
      policy_(options.precision, *driver_),
      weights_(*driver_),
      modules_(*driver_),
      probe_(*driver_),
      tuner_(options, {text("{}, {}", driver_->info().environment, options.precision), 0},
             error_bound(options.precision)) {}

// It is asked before placement. A fusion is decomposed if that gets its main op onto the device.
bool Backend::supports_fused(const ir::Node& node) const {
  if (policy_.refusal(node).empty()) return true;
  if (ir::has_chained_op(node.op()) || has_parts(main_op(node.op()))) return false;
  return !policy_.refusal(*ir::decompose(node).first()).empty() && host_->supports_fused(node);
}

std::optional<target::LayoutOffer> Backend::offer(const ir::Node& node, ir::Layout region) const {
  const ir::Traits& traits = node.op().traits();
  if (traits.crosses_devices || traits.reads_shape_only) return std::nullopt;
  return node.is_on_device() ? layout_offer(node, region, driver_->libraries()) : host_->offer(node, region);
}

double Backend::reorder_cost(const ir::Type& type, ir::Layout layout) const {
  return type.is_on_device() ? gpu::reorder_cost(type) : host_->reorder_cost(type, layout);
}

target::KernelPtr Backend::lower(const ir::Node& node) const {
  if (node.op().traits().crosses_devices) return std::make_unique<Transfer>(node);
  if (node.op().traits().reads_shape_only) return std::make_unique<KnownResult>(node);
  if (!node.is_on_device()) return host_->lower(node);
  return select(node, driver_->info().group_limits);
}

std::unique_ptr<Kernel> Backend::select(const ir::Node& node, GroupLimits limits) const {
  const ScopedGroupLimits scope(limits);
  std::vector<Candidate> candidates = candidates_for(node, *driver_);
  const bool is_tuned = put_tuned_first(tuner_, node, candidates);
  std::vector<std::string> failures;
  for (Candidate& candidate : candidates) {
    std::optional<LaunchSequence> sequence = candidate.make();
    if (!sequence) continue;
    auto kernel = std::make_unique<Kernel>(node, std::move(candidate.name), *std::move(sequence), weights_);
    if (std::string failure = probe_.failure_of(node, *kernel); !failure.empty()) {
      failures.push_back(std::move(failure));
      continue;
    }
    if (ops::multiply_adds(node) > 0) kernel->label({}, is_tuned ? "tuned" : "estimated");
    if (!failures.empty()) kernel->set_fallback_reason(join(failures, "; "));
    return kernel;
  }
  if (!failures.empty()) fail(ErrorCode::DeviceError, "no candidate is left: {}", join(failures, "; "));
  fail(ErrorCode::Internal, "none of its {} candidates applies", candidates.size());
}

std::unique_ptr<Kernel> Backend::shrink(const ir::Node& node, const Kernel& kernel, size_t unfit_size) const {
  const std::string reason = text("{} cannot run {} in work-groups of {}", driver_->info().device_name,
                                  kernel.info().name, unfit_size);
  const size_t items = std::bit_ceil(unfit_size) / 2;
  if (items >= kMinGroupSize) {
    auto smaller = select(node, {static_cast<int64_t>(items), kMinLocalBytes});
    if (largest_group_of(*smaller) <= items && aliases_alike(smaller->info(), kernel.info())) {
      smaller->set_fallback_reason(reason);
      return smaller;
    }
  }
  fail(ErrorCode::Unsupported, "{}, and it has no smaller form", reason);
}

// A kernel's own limit is known only once it is compiled. Most devices need one round.
Binaries Backend::build_program(target::Plan& plan) const {
  for (;;) {
    std::vector<const Kernel*> kernels;
    for (const target::Step& step : plan.steps) {
      if (const Kernel* kernel = launched_kernel(step)) kernels.push_back(kernel);
    }
    Binaries program = modules_.binaries_for(kernels);
    bool do_all_fit = true;
    for (target::Step& step : plan.steps) {
      const Kernel* kernel = launched_kernel(step);
      const size_t unfit_size = kernel != nullptr ? program.unfit_group_size(*kernel) : 0;
      if (unfit_size == 0) continue;
      step.kernel = guarded([&] { return describe(*step.node); },
                            [&] { return shrink(*step.node, *kernel, unfit_size); });
      do_all_fit = false;
    }
    if (do_all_fit) return program;
  }
}

std::unique_ptr<target::Executable> Backend::compile(target::Plan plan) const {
  const Binaries program = build_program(plan);
  probe_.release();
  report_fallbacks(plan);
  return std::make_unique<Executable>(std::move(plan), program);
}

std::vector<std::string> Backend::warnings() const {
  if (!policy_.is_for_gemms_only()) return {};
  return {
      text("{} flushes subnormal numbers, so it runs only convolutions and products; float16 "
           "precision lets it run the rest",
           driver_->info().device_name)};
}

TuningReport Backend::tune(target::Specializer specialize) const {
  if (!options_.tune) return timings()->report();
  Tuning tuning(*driver_, weights_, probe_, options_.precision);
  return tuner_.tune(tuning, specialize(*this));
}

std::unique_ptr<target::Backend> make_backend(std::unique_ptr<Driver> driver,
                                              std::unique_ptr<target::Backend> host,
                                              const SessionOptions& options) {
  return std::make_unique<Backend>(std::move(driver), std::move(host), options);
}

}  // namespace graphopt::gpu
