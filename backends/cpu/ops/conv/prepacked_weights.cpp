#include "cpu/ops/conv/prepacked_weights.h"

#include <algorithm>

#include "base/format.h"
#include "cpu/microkernels/f32/matrix_copy.h"
#include "cpu/ops/common/copied_blocks.h"
#include "platform/memory.h"
#include "platform/weight_memory.h"

namespace graphopt::cpu {
namespace {

/// Weights of one tap and one group, as a matrix of channels by filters.
struct Block {
  size_t packed;  // Where it begins in the panel,
  size_t plain;   // and in the plain weights.
  size_t channels;
  size_t filters;
};

/// In the order of PrepackedPanels::for_each_column().
template <class Visit>
void for_each_block(const Convolution& convolution, const Panel& panel, size_t width, const Visit& visit) {
  const size_t panel_end = std::min(panel.first_filter + width, convolution.output.channels);
  const size_t taps = convolution.taps();
  for (size_t line = panel.channels.first; line < panel.channels.end(); line += kLineFloats) {
    const size_t line_end = std::min(line + kLineFloats, panel.channels.end());
    for (size_t channel = line, next = 0; channel < line_end; channel = next) {
      const size_t group = channel / convolution.group_channels();
      next = std::min(line_end, (group + 1) * convolution.group_channels());
      const size_t first = std::max(panel.first_filter, group * convolution.group_filters());
      const size_t end = std::min(panel_end, (group + 1) * convolution.group_filters());
      for (size_t tap = 0; first < end && tap < taps; ++tap) {
        const size_t column = (line - panel.channels.first) * taps + tap * (line_end - line) + channel - line;
        visit(Block{column * width + first - panel.first_filter, *convolution.taps_of(first, channel) + tap,
                    next - channel, end - first});
      }
    }
  }
}

template <class Element>
Strided<Element> in_plain(Element* weights, const Block& block, WeightSteps steps) {
  return {weights + block.plain, static_cast<int64_t>(steps.channel), static_cast<int64_t>(steps.filter)};
}

template <class Element>
Strided<Element> in_panel(Element* panel, const Block& block, size_t width) {
  return {panel + block.packed, static_cast<int64_t>(width), 1};
}

}  // namespace

std::string PrepackedPanels::key_for(const Convolution& convolution, size_t panels) {
  return convolution.key_for(text("{} panels", panels));
}

PrepackedPanels::PrepackedPanels(const Convolution& convolution, const std::vector<Panel>& panels,
                                 Workers workers) {
  const size_t lanes = processor().lanes;
  for (const Panel& panel : panels)
    starts_.push_back(starts_.back() + panel.vectors * lanes * panel.channels.count * convolution.taps());

  bytes_ = convolution.weights->prepacked(key_for(convolution, panels.size()), [&](const Tensor& plain) {
    const size_t size = starts_.back() * sizeof(float);
    const std::shared_ptr<std::byte> bytes = allocate_weight_bytes(size);
    auto* packed = reinterpret_cast<float*>(bytes.get());
    workers.split(panels.size(), 1, [&, from = plain.data<float>()](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        float* to = packed + starts_[i];
        const size_t width = panels[i].vectors * lanes;
        if (convolution.groups > 1 || panels[i].first_filter + width > convolution.output.channels)
          std::fill(to, packed + starts_[i + 1], 0);
        for_each_block(convolution, panels[i], width, [&](const Block& block) {
          copy_matrix(in_plain(from, block, convolution.weight_steps), in_panel(to, block, width),
                      block.channels, block.filters);
        });
      }
    });

    Convolution sizes = convolution;
    sizes.weights = sizes.bias = nullptr;  // The constant will own this function.
    const auto blocks = [=, starts = starts_] {
      std::vector<ir::CopiedBlock> all;
      for (size_t i = 0; i < panels.size(); ++i) {
        const size_t width = panels[i].vectors * lanes;
        for_each_block(sizes, panels[i], width, [&](const Block& block) {
          all.push_back({block.channels, block.filters, starts[i] + block.packed, width, block.plain,
                         sizes.weight_steps.channel, sizes.weight_steps.filter});
        });
      }
      return all;
    };
    const auto unpack = [=, shape = plain.shape()] { return copy_back(blocks(), bytes.get(), shape); };
    return ir::PrepackedWeight{bytes, size, unpack, blocks};
  });
}

}  // namespace graphopt::cpu
