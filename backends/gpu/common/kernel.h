#pragma once

#include <map>
#include <string>

#include "gpu/common/driver.h"
#include "gpu/common/weights.h"
#include "target/kernel.h"

namespace graphopt::gpu {

/// A node's launch sequence with its weights on the device. It is never called: a CommandList takes its
/// launches.
class Kernel final : public target::Kernel {
 public:
  Kernel(const ir::Node& node, std::string name, LaunchSequence sequence, const WeightStore& store);

  const LaunchSequence& sequence() const { return sequence_; }

  /// For a parameter that is a Weight.
  const UploadedWeight& weight(const Parameter& parameter) const { return weights_.at(&parameter); }

  /// Why the candidates before it were passed over; empty for a node's first choice.
  const std::string& fallback_reason() const { return fallback_reason_; }
  void set_fallback_reason(std::string reason);

  /// It has no tasks, and states only its scratch memory.
  std::optional<target::BoundKernel> bind(const target::Operands& operands) const override;

 private:
  LaunchSequence sequence_;
  std::map<const Parameter*, UploadedWeight> weights_;
  std::string fallback_reason_;
};

}  // namespace graphopt::gpu
