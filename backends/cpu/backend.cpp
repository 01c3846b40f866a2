#include "cpu/backend.h"

#include <mutex>

#include "cpu/onednn/runtime.h"
#include "cpu/select/chains.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/fallback.h"
#include "cpu/select/layouts.h"
#include "cpu/select/peak.h"
#include "cpu/select/selector.h"
#include "cpu/select/tuner.h"
#include "ir/fused.h"
#include "ops/attention/attention.h"
#include "ops/common/gemm_like.h"
#include "ops/data_movement/identity.h"
#include "ops/recurrent/recurrent.h"
#include "reference/backend.h"

namespace graphopt::cpu {
namespace {

/// Trained weights and Softmax make subnormal numbers, which some processors multiply a hundred times more
/// slowly. An epsilon that an epilogue adds before a logarithm must stay.
bool may_flush_subnormals(const Node& node) {
  if (node.op().is<ops::Attention>() || dynamic_cast<const ops::Recurrent*>(&node.op()) != nullptr)
    return true;
  return (is_chain(node) || main_op(node.op()).traits().gemm_like) && node.exactness == ir::Exactness::None;
}

class CpuBackend final : public target::Backend {
 public:
  explicit CpuBackend(const SessionOptions& options)
      : options_(options),
        timings_(options, {describe_processor(), options.threads}),
        chooser_(options, &timings_),
        workers_(options.threads) {}

  bool runs_fused(const Node& node) const override {
    return is_chain(node) ? runs_chain(node, chooser_, workers_) : offer(node, region_of(node)).has_value();
  }

  std::optional<LayoutOffer> offer(const Node& node, Layout region) const override {
    auto offer = chooser_.offer(node, region);
    return offer || region != Layout::Plain ? offer : offer_detour(node, chooser_);
  }

  double reorder_cost(const ir::Type& type, Layout layout) const override {
    return is_plain_in_memory(type, layout) ? 0 : 1 + 2 * traffic_cost(type);
  }

  KernelPtr lower(const Node& node) const override {
    if (node.op().is<ops::Reorder>()) return lower_reorder(node, workers_);
    KernelPtr kernel =
        is_chain(node) ? lower_chain(node, chooser_, workers_) : chooser_.lower(node, region_of(node));
    if (!kernel && !is_chain(node)) kernel = lower_detour(node, chooser_, *this);
    if (!kernel) return reference::lower(node);
    if (may_flush_subnormals(node)) kernel->flush_subnormals();
    return kernel;
  }

  double measure_peak(target::Arithmetic arithmetic) const override {
    return cpu::measure_peak(workers_, arithmetic);
  }

  const TimingStore* timings() const override { return &timings_; }

  TuningReport tune(target::Specializer specialize) const override {
    TuningReport report = timings_.report();
    if (!options_.tune) return report;
    const std::scoped_lock lock(tuning_);
    const CpuBackend untuned({.threads = options_.threads,
                              .forced_algorithm = options_.forced_algorithm,
                              .forbidden_algorithms = options_.forbidden_algorithms});
    Tuner tuner(specialize(untuned), untuned.chooser_);
    tuner.measure(options_, timings_);
    tuner.report(specialize(*this), chooser_, report);
    return report;
  }

 private:
  SessionOptions options_;
  mutable std::mutex tuning_;  // Two measurements at once would disturb each other.
  mutable TimingStore timings_;
  KernelChooser chooser_;
  Workers workers_;
};

}  // namespace

std::unique_ptr<target::Backend> make_backend(const SessionOptions& options) {
  obey_instruction_cap();
  return std::make_unique<CpuBackend>(options);
}

void forget_generated_code() {
  const int capacity = dnnl::get_primitive_cache_capacity();
  dnnl::set_primitive_cache_capacity(0);
  dnnl::set_primitive_cache_capacity(capacity);
}

bool has_bfloat16() { return onednn::may_use(dnnl::cpu_isa::avx512_core_bf16); }

}  // namespace graphopt::cpu
