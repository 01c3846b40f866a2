#pragma once

#include <map>
#include <string>

#include "gpu/common/driver.h"
#include "gpu/common/weights.h"
#include "target/kernel.h"

namespace graphopt::gpu {

/// A node's recipe with its weights on the device. It is never called: a Schedule takes its launches.
class Kernel final : public target::Kernel {
 public:
  Kernel(const ir::Node& node, std::string name, Recipe recipe, const WeightStore& store);

  const Recipe& recipe() const { return recipe_; }

  /// For a parameter that is a Weight.
  const UploadedWeight& weight(const Parameter& parameter) const { return weights_.at(&parameter); }

  void run(const target::KernelCall& call) const override;

 private:
  Recipe recipe_;
  std::map<const Parameter*, UploadedWeight> weights_;
};

}  // namespace graphopt::gpu
