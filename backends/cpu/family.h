#pragma once

#include <memory>
#include <optional>

#include "support/workers.h"
#include "target/backend.h"

namespace graphopt::cpu {

using ir::Layout;
using ir::Node;
using target::KernelCall;
using target::KernelPtr;
using target::LayoutOffer;

/// One way to run a kind of node. Of the families with an offer for a node, the cheapest runs it.
struct KernelFamily {
  /// Looks at the node's op, dimensions and constants, never at the layouts that it has so far.
  std::optional<LayoutOffer> (*offer)(const Node& node, Layout region);

  /// The node's layouts are those of one of the offers.
  KernelPtr (*lower)(const Node& node, Workers workers);
};

template <class Kernel>
KernelPtr construct(const Node& node, Workers workers) {
  return std::make_unique<Kernel>(node, workers);
}

extern const KernelFamily kConcat;
extern const KernelFamily kDirectConvolution;
extern const KernelFamily kElementwise;
extern const KernelFamily kMatrixProduct;
extern const KernelFamily kPooling;
extern const KernelFamily kRearrangement;
extern const KernelFamily kSoftmax;
extern const KernelFamily kSum;
extern const KernelFamily kWinograd2x2;
extern const KernelFamily kWinograd4x4;

KernelPtr lower_reorder(const Node& node, Workers workers);

}  // namespace graphopt::cpu
