#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "cpu/select/registry.h"
#include "target/tuner.h"

namespace graphopt::cpu {

/// A cost that keeps a region out of a layout.
inline constexpr double kDeterrent = 1e6;

/// The choice of a kernel for one node. The layout passes record it in Node::selection.
struct Selection {
  const KernelDef* kernel;
  double block_scale = 1;
  std::string_view reason = "estimated";  ///< As StepReport::choice.
};

/// A kernel that can run a node, with its offer.
struct Candidate : Selection {
  LayoutOffer offer;
};

/// As the tuner knows them. Kernels that name no algorithm are left out.
std::vector<target::Candidate> tunable(std::span<const Candidate> candidates, Layout region);

/// Kernel selection: by measured or estimated cost, within what the options force and forbid.
class Selector {
 public:
  /// Throws if the options name an unknown algorithm. `tuner` must outlive it.
  Selector(const SessionOptions& options, const target::Tuner& tuner);
  Selector(const Selector&) = delete;
  Selector& operator=(const Selector&) = delete;

  const KernelContext& context() const { return context_; }

  /// The kernels that compete for the node in a region of this layout.
  std::vector<Candidate> candidates(const Node& node, Layout region) const;

  /// The best of them, if there is one.
  std::optional<Candidate> select(const Node& node, Layout region) const;

  /// The best one's offer, which carries the selection.
  std::optional<LayoutOffer> offer(const Node& node, Layout region) const;

  /// Builds the node's recorded selection. A node that is in no region has none, and is selected here. With
  /// no candidate it gets its reference kernel.
  KernelPtr lower(const Node& node) const;

 private:
  bool is_forbidden(const KernelDef& kernel) const;

  const target::Tuner& tuner_;
  KernelContext context_;
  std::string_view forced_;
  std::vector<std::string_view> forbidden_;
};

}  // namespace graphopt::cpu
