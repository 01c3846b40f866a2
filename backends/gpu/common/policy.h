#pragma once

#include <graphopt/options.h>

#include <optional>
#include <string>

#include "target/backend.h"

namespace graphopt::gpu {

/// What the passes are told of any GPU: the device runs what the generator accepts, convolutions draw their
/// neighbours into channels-last regions, and in float16 precision those regions hold halves.
class Policy final : public target::Placement {
 public:
  Policy(Precision precision, bool keeps_subnormals)
      : precision_(precision), is_for_gemms_only_(!keeps_subnormals && precision == Precision::Float32) {}

  /// Whether all work on floats but convolutions and GEMMs stays on the host, as the device would flush its
  /// subnormal numbers.
  bool is_for_gemms_only() const { return is_for_gemms_only_; }

  std::string refusal(const ir::Node& node) const override;
  ir::Storage storage(const ir::Type& type) const override;

  static std::optional<target::LayoutOffer> offer(const ir::Node& node, ir::Layout region);
  static double reorder_cost(const ir::Type& type);

 private:
  Precision precision_;
  bool is_for_gemms_only_;
};

}  // namespace graphopt::gpu
