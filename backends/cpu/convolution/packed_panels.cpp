#include "cpu/convolution/packed_panels.h"

#include <algorithm>

#include "support/memory.h"

namespace graphopt::cpu {
namespace {

/// Calls visit(offset in the packed panel, offset in the plain weights) for each weight of a panel.
template <class Visit>
void for_each_weight(const Convolution& convolution, const Panel& panel, size_t lanes, const Visit& visit) {
  const size_t width = panel.vectors * lanes;
  const size_t panel_end = std::min(panel.first_filter + width, convolution.output.channels);
  const auto [filter_step, channel_step] = convolution.weight_steps;
  size_t row = 0;
  PackedPanels::for_each_column(panel.channels, convolution.taps(), [&](size_t channel, size_t tap) {
    const size_t group = convolution.groups == 1 ? 0 : channel / convolution.group_channels();
    const size_t first = std::max(panel.first_filter, group * convolution.group_filters());
    const size_t end = std::min(panel_end, (group + 1) * convolution.group_filters());
    const size_t start = (channel - group * convolution.group_channels()) * channel_step + tap;
    for (size_t filter = first; filter < end; ++filter)
      visit(row + filter - panel.first_filter, filter * filter_step + start);
    row += width;
  });
}

}  // namespace

PackedPanels::PackedPanels(const Convolution& convolution, const std::vector<Panel>& panels,
                           Workers workers) {
  const size_t lanes = machine().lanes;
  for (const Panel& panel : panels)
    starts_.push_back(starts_.back() + panel.vectors * lanes * panel.channels.count * convolution.taps());

  bytes_ = convolution.weights->packed(convolution.key_for("panels"), [&](const Tensor& plain) {
    const size_t size = starts_.back() * sizeof(float);
    const std::shared_ptr<std::byte> bytes = allocate_lasting_bytes(size);
    auto* packed = reinterpret_cast<float*>(bytes.get());
    workers.run(panels.size(), [&, from = plain.data<float>()](size_t i) {
      float* to = packed + starts_[i];
      std::fill(to, packed + starts_[i + 1], 0);
      for_each_weight(convolution, panels[i], lanes,
                      [=](size_t here, size_t there) { to[here] = from[there]; });
    });

    Convolution sizes = convolution;
    sizes.weights = sizes.bias = nullptr;  // The constant will own this function.
    return ir::PackedForm{bytes, size, [=, starts = starts_, shape = plain.shape()] {
                            Tensor restored = Tensor::uninitialized(ElementType::Float32, shape);
                            for (size_t i = 0; i < panels.size(); ++i) {
                              const float* from = reinterpret_cast<const float*>(bytes.get()) + starts[i];
                              for_each_weight(sizes, panels[i], lanes,
                                              [from, to = restored.data<float>()](size_t here, size_t there) {
                                                to[there] = from[here];
                                              });
                            }
                            return restored;
                          }};
  });
}

}  // namespace graphopt::cpu
