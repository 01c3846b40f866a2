#include "cpu/ops/conv/weight_scales.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/format.h"
#include "platform/memory.h"

namespace graphopt::cpu {

WeightScales::WeightScales(const ImplicitGemm& gemm, Workers workers)
    : depth_(gemm.panels().depth_of(gemm.panels().list.front())) {
  for (const Panel& panel : gemm.panels().list)
    starts_.push_back(starts_.back() + panel.vectors * gemm.panels().lanes);
  const ir::Constant& weights = *gemm.convolution().weights;
  const std::string key = gemm.convolution().key_for(text("scales of {} panels", gemm.panels().list.size()));
  // They come from the panels, so prepacked() must not unpack the original for them.
  if (!weights.prepacked_weights().contains(key)) weights.add_prepacked(key, measure(gemm, workers));
  bytes_ = weights.prepacked(key, [&](const Tensor& /*plain*/) { return measure(gemm, workers); });
}

ir::PrepackedWeight WeightScales::measure(const ImplicitGemm& gemm, Workers workers) const {
  constexpr size_t kParts = 4;  // Fixed, so that the sums do not depend on the threads.
  constexpr float kLargestColumn = 0x1p60F;
  constexpr float kSmallestRow = 0x1p-60F;
  constexpr float kUnusedRow = 0x1p-8F;
  const size_t columns = starts_.back();
  const size_t size = (2 * (depth_ + columns) + 1) * sizeof(float);
  const std::shared_ptr<std::byte> bytes = allocate_bytes(size);
  auto* of_depth = reinterpret_cast<float*>(bytes.get());
  float* of_columns = of_depth + 2 * depth_;

  const GemmPanels& panels = gemm.panels();
  std::vector<float> tiny_weights(columns);
  std::vector<float> row_totals(kParts * depth_ * panels.lanes);
  workers.run(kParts, [&](size_t part) {
    const Share share(panels.list.size(), kParts, part);
    Tensor room =
        Tensor::uninitialized(ElementType::Float32, {static_cast<int64_t>(gemm.room_floats(depth_))});
    for (size_t i = share.begin; i < share.end; ++i) {
      paired::survey({{gemm.weights(i, room.data<float>()), panels.list[i].vectors},
                      depth_,
                      of_columns + starts_[i],
                      of_columns + columns + starts_[i],
                      &tiny_weights[starts_[i]],
                      &row_totals[part * depth_ * panels.lanes]});
    }
  });

  const auto used_columns = static_cast<float>(
      std::count_if(of_columns, of_columns + columns, [](float each) { return each != 0; }));
  size_t unused_rows = 0;
  for (size_t k = 0; k < depth_; ++k) {
    float total = 0;
    for (size_t part = 0; part < kParts; ++part) {
      const float* lanes = &row_totals[(part * depth_ + k) * panels.lanes];
      total = std::accumulate(lanes, lanes + panels.lanes, total);
    }
    const float mean = std::max(total / used_columns, kSmallestRow);
    of_depth[k] = total > 0 ? std::exp2(std::round(std::log2(mean))) : 0;
    of_depth[depth_ + k] = total > 0 ? 1 / of_depth[k] : 0;
    unused_rows += of_depth[k] < kUnusedRow ? 1 : 0;
  }
  const size_t most_tiny = unused_rows + paired::kFewestTerms - 1;
  bool suits = true;
  for (size_t j = 0; j < columns; ++j)
    suits &= of_columns[j] == 0 ||
             (of_columns[j] <= kLargestColumn && tiny_weights[j] <= static_cast<float>(most_tiny));
  of_columns[2 * columns] = suits ? 1 : 0;
  return {bytes, size};
}

}  // namespace graphopt::cpu
