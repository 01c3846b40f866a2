#pragma once

#include <graphopt/options.h>

#include <optional>
#include <string_view>
#include <vector>

#include "cpu/select/algorithm.h"
#include "target/timings.h"

namespace graphopt::cpu {

using target::Timing;
using target::TimingStore;

/// Decides which kernel runs a node: by measured or estimated cost, within what the options force and forbid.
class KernelChooser {
 public:
  struct Choice {
    const Algorithm* algorithm;
    LayoutOffer offer;
    double block_scale = 1;
    std::string_view reason = "estimated";
  };

  /// Refuses an algorithm's name that it does not know. Without timings, it goes by the cost model.
  KernelChooser(const SessionOptions& options, const TimingStore* timings);

  /// The offers of the algorithms that the options allow.
  std::vector<Choice> candidates(const Node& node, Layout region) const;

  /// Nothing unless an algorithm takes the node.
  std::optional<Choice> choose(const Node& node, Layout region) const;

  std::optional<LayoutOffer> offer(const Node& node, Layout region) const;

  /// Null if there is no offer.
  KernelPtr lower(const Node& node, Layout region) const;

 private:
  const TimingStore* timings_;
  Workers workers_;
  bool is_strict_;
  std::string_view forced_;
  std::vector<std::string_view> forbidden_;
};

}  // namespace graphopt::cpu
