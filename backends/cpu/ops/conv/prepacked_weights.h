#pragma once

#include <memory>
#include <vector>

#include "cpu/ops/conv/panels.h"
#include "platform/memory.h"

namespace graphopt::cpu {

/// A convolution's weights, prepacked as matrix B of the implicit GEMM: panel after panel, each as
/// [column][filter].
class PrepackedPanels {
 public:
  PrepackedPanels(const Convolution& convolution, const std::vector<Panel>& panels, Workers workers);

  static std::string key_for(const Convolution& convolution, size_t panels);

  const float* of(size_t panel) const {
    return reinterpret_cast<const float*>(bytes_.get()) + starts_[panel];
  }

  /// Calls visit(channel, tap) in the order of the columns. A cache line of channels is finished before the
  /// next is begun, in any layout.
  template <class Visit>
  static void for_each_column(ChannelRange channels, size_t taps, const Visit& visit) {
    for (size_t first = channels.first; first < channels.end(); first += kLineFloats) {
      for (size_t tap = 0; tap < taps; ++tap) {
        for (size_t channel = first; channel < std::min(first + kLineFloats, channels.end()); ++channel)
          visit(channel, tap);
      }
    }
  }

 private:
  std::vector<size_t> starts_{0};
  std::shared_ptr<const std::byte> bytes_;
};

}  // namespace graphopt::cpu
