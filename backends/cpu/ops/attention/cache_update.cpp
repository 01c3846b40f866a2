#include <algorithm>
#include <cstring>

#include "base/fail.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/layouts.h"
#include "cpu/select/registry.h"
#include "ops/attention/cache.h"
#include "ops/common/axes.h"

namespace graphopt::cpu {
namespace {

using ops::UpdateCache;

class CacheUpdateKernel final : public target::Kernel {
 public:
  CacheUpdateKernel(const Node& node, Workers workers)
      : op_(*node.op().as<UpdateCache>()),
        has_narrow_starts_(node.input(UpdateCache::Starts)->type().element() == ElementType::Int32),
        threads_(workers.threads()) {
    info_.name = "copy:cache";
    info_.prepacked_inputs = {UpdateCache::Length};
  }

  std::optional<BoundKernel> bind(const Operands& operands) const override {
    const auto positions = [&](const ir::Type& type) {
      return static_cast<size_t>(type.dims()[op_.position_axis()].value());
    };
    const ir::Dims& dims = operands.output().dims();
    const size_t batch = dims[op_.batch_axis()].value();
    const size_t heads = dims[op_.batch_axis() + 1].value();
    const size_t head_bytes = storage_bytes(operands.output().element(), dims.back().value());
    // A run is all positions of one head, or with positions first, the whole cache.
    const Sizes sizes{.runs = op_.positions_first ? 1 : batch * heads,
                      .sequences = op_.positions_first ? batch : 1,
                      .heads = heads,
                      .entry_bytes = op_.positions_first ? heads * head_bytes : head_bytes,
                      .past = positions(operands.input(UpdateCache::Past)),
                      .added = positions(operands.input(UpdateCache::Entries)),
                      .all = positions(operands.output())};
    return split(sizes.runs, streaming_microseconds(2 * operands.output().byte_size()), threads_,
                 [=, this](const KernelCall& call, size_t run, size_t end) {
                   for (; run < end; ++run) update(sizes, call, run);
                 });
  }

 private:
  struct Sizes {
    size_t runs;
    size_t sequences;  ///< In a run.
    size_t heads;
    size_t entry_bytes;  ///< Of one position of one sequence.
    size_t past;
    size_t added;
    size_t all;
  };

  void update(const Sizes& sizes, const KernelCall& call, size_t run) const {
    const size_t step = sizes.sequences * sizes.entry_bytes;
    std::byte* to = call.outputs[0] + run * sizes.all * step;
    const std::byte* past = call.inputs[UpdateCache::Past] + run * sizes.past * step;
    const std::byte* entries = call.inputs[UpdateCache::Entries] + run * sizes.added * step;
    if (sizes.past > 0 && past != to) std::memcpy(to, past, sizes.past * step);  // A state's is in place.
    std::fill(to + sizes.past * step, to + sizes.all * step, std::byte{0});
    for (size_t i = 0; i < sizes.sequences; ++i) {
      const size_t sequence = run / sizes.heads + i;
      const int64_t start = has_narrow_starts_ ? call.input<int32_t>(UpdateCache::Starts)[sequence]
                                               : call.input<int64_t>(UpdateCache::Starts)[sequence];
      if (start < 0 || static_cast<size_t>(start) + sizes.added > sizes.all)
        fail(ErrorCode::InvalidInput,
             "sequence {} puts {} new entries at position {}, but the cache has {} positions", sequence,
             sizes.added, start, sizes.all);
      for (size_t j = 0; j < sizes.added; ++j)
        std::memcpy(to + (start + j) * step + i * sizes.entry_bytes,
                    entries + j * step + i * sizes.entry_bytes, sizes.entry_bytes);
      for (size_t j = start + sizes.added; j < sizes.past; ++j)
        std::memset(to + j * step + i * sizes.entry_bytes, 0, sizes.entry_bytes);
    }
  }

  UpdateCache op_;
  bool has_narrow_starts_;
  int threads_;
};

std::optional<LayoutOffer> offer_cache_update(const Node& node, Layout region,
                                              const KernelContext& /*context*/) {
  return node.op().is<UpdateCache>() && region == Layout::Plain ? std::optional(offer_through(node, region))
                                                                : std::nullopt;
}

}  // namespace

const KernelDef kCacheUpdate{
    .offer = offer_cache_update, .make = construct<CacheUpdateKernel>, .takes_free_sizes = true};

}  // namespace graphopt::cpu
