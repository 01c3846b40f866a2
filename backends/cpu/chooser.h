#pragma once

#include <graphopt/options.h>

#include <optional>
#include <vector>

#include "cpu/family.h"

namespace graphopt::cpu {

/// Decides which kernel family runs a node: by cost, within what the options force and forbid.
class KernelChooser {
 public:
  /// Refuses an algorithm's name that it does not know.
  explicit KernelChooser(const SessionOptions& options);

  struct Choice {
    const KernelFamily* family = nullptr;  ///< Null if none has an offer.
    std::optional<LayoutOffer> offer;
  };

  Choice choose(const Node& node, Layout region) const;

 private:
  const KernelFamily* forced_ = nullptr;
  std::vector<const KernelFamily*> allowed_;
};

}  // namespace graphopt::cpu
