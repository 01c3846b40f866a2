#pragma once

#include <graphopt/options.h>

#include <optional>
#include <string_view>
#include <vector>

#include "cpu/algorithm.h"

namespace graphopt::cpu {

/// Decides which kernel runs a node: by cost, within what the options force and forbid.
class KernelChooser {
 public:
  /// Refuses an algorithm's name that it does not know.
  explicit KernelChooser(const SessionOptions& options);

  std::optional<LayoutOffer> offer(const Node& node, Layout region) const;

  /// Null if there is no offer.
  KernelPtr lower(const Node& node, Layout region) const;

 private:
  struct Choice {
    const Algorithm* algorithm;
    LayoutOffer offer;
  };

  std::optional<Choice> choose(const Node& node, Layout region) const;

  Workers workers_;
  std::string_view forced_;
  std::vector<std::string_view> forbidden_;
};

}  // namespace graphopt::cpu
