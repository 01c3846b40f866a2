#pragma once

#include <memory>
#include <optional>
#include <span>

#include "target/backend.h"
#include "threading/workers.h"

namespace graphopt::cpu {

using ir::Layout;
using ir::Node;
using target::KernelCall;
using target::KernelPtr;
using target::LayoutOffer;

/// The way to run a kind of node. Convolutions and products have several: see cpu/select/algorithm.h.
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

extern const KernelFamily kAnyInf;
extern const KernelFamily kAttention;
extern const KernelFamily kBFloat16Cast;
extern const KernelFamily kConcat;
extern const KernelFamily kElementwise;
extern const KernelFamily kEmbedding;
extern const KernelFamily kExtremes;
extern const KernelFamily kFrame;
extern const KernelFamily kInterleave;
extern const KernelFamily kInterpolation;
extern const KernelFamily kLayerNorm;
extern const KernelFamily kLibraryPooling;
extern const KernelFamily kLookup;
extern const KernelFamily kLrn;
extern const KernelFamily kPooling;
extern const KernelFamily kQuantizedElements;
extern const KernelFamily kQuantizedPooling;
extern const KernelFamily kQuantizing;
extern const KernelFamily kRearrangement;
extern const KernelFamily kRecurrent;
extern const KernelFamily kSoftmax;
extern const KernelFamily kSum;
extern const KernelFamily kTranspose;
extern const KernelFamily kTransposeInRegion;
extern const KernelFamily kTypedLoop;

/// The first with an offer for a node runs it.
std::span<const KernelFamily* const> families();

KernelPtr lower_reorder(const Node& node, Workers workers);

}  // namespace graphopt::cpu
