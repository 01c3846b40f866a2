#include "cpu/backend.h"

#include <algorithm>

#include "cpu/onednn/runtime.h"
#include "cpu/select/layouts.h"
#include "cpu/select/peak.h"
#include "cpu/select/processor.h"
#include "cpu/select/selector.h"
#include "cpu/select/self_sizing.h"
#include "cpu/select/tuning.h"
#include "ir/fused.h"
#include "ops/data_movement/batch_loop.h"

namespace graphopt::cpu {
namespace {

/// An image is contiguous in every layout. A graph output is better reordered within the loop, in cache.
std::optional<LayoutOffer> offer_to_put_images(const Node& node, Layout region) {
  const bool fits = fills_layout(node.output()->type(), region) && !node.output()->uses().empty();
  return fits ? std::optional(offer_through(node, region)) : std::nullopt;
}

class CpuBackend final : public target::Backend {
 public:
  explicit CpuBackend(const SessionOptions& options)
      : options_(options),
        tuner_(options, {describe_processor(), options.threads}),
        selector_(options, tuner_) {}

  // Timings are for exact sizes.
  bool takes_free_sizes() const override { return !options_.tune; }
  int threads() const override { return options_.threads; }

  bool supports_fused(const Node& node) const override {
    std::vector<Candidate> candidates = selector_.candidates(node, region_of(node));
    // A convolution with free sizes has no plain kernel, so the layout passes will move it to a region.
    if (candidates.empty() && node.has_free_sizes() && region_of(node) == Layout::Plain &&
        main_op(node.op()).traits().layout_sensitive)
      candidates = selector_.candidates(node, Layout::ChannelsLast);
    if (candidates.empty()) return false;
    const auto is_profitable = candidates.front().kernel->is_profitable;
    return is_profitable == nullptr || is_profitable(node, selector_.context());
  }

  std::optional<LayoutOffer> offer(const Node& node, Layout region) const override {
    return node.op().is<ops::PutImages>() ? offer_to_put_images(node, region) : selector_.offer(node, region);
  }

  double reorder_cost(const ir::Type& type, Layout layout) const override {
    return is_plain_in_memory(type, layout) ? 0 : 1 + 2 * traffic_cost(type);
  }

  KernelPtr lower(const Node& node) const override {
    return target::is_self_sizing(node) ? select_self_sizing(node, selector_.context())
                                        : selector_.lower(node);
  }

  double measure_peak(target::Arithmetic arithmetic) const override {
    return cpu::measure_peak(selector_.context().workers, arithmetic);
  }

  const target::TimingStore* timings() const override { return &tuner_.timings(); }

  TuningReport tune(target::Specializer specialize) const override {
    if (!options_.tune) return timings()->report();
    const CpuBackend untuned({.threads = options_.threads,
                              .forced_algorithm = options_.forced_algorithm,
                              .forbidden_algorithms = options_.forbidden_algorithms});
    Tuning tuning(selector_);
    return tuner_.tune(tuning, specialize(untuned), [&] { return specialize(*this); });
  }

 private:
  SessionOptions options_;
  target::Tuner tuner_;
  Selector selector_;
};

}  // namespace

std::unique_ptr<target::Backend> make_backend(const SessionOptions& options) {
  apply_isa_cap();
  return std::make_unique<CpuBackend>(options);
}

std::vector<std::string> algorithm_names() {
  std::vector<std::string> names;
  for (const KernelDef* kernel : all_kernels()) {
    if (!kernel->algorithm.empty() && std::ranges::count(names, kernel->algorithm) == 0)
      names.emplace_back(kernel->algorithm);
  }
  return names;
}

void forget_generated_code() {
  const int capacity = dnnl::get_primitive_cache_capacity();
  dnnl::set_primitive_cache_capacity(0);
  dnnl::set_primitive_cache_capacity(capacity);
}

bool has_bfloat16() { return onednn::may_use(dnnl::cpu_isa::avx512_core_bf16); }

}  // namespace graphopt::cpu
