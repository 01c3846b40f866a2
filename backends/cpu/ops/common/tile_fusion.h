#pragma once

#include <memory>

#include "cpu/ops/common/tiled_op.h"

namespace graphopt::cpu {

/// Runs two ops tile by tile, so that the tensor between them is never written: a thread keeps one tile of it
/// in the L2 cache. The consumer must keep channels apart. Neither may have a residual, nor the producer
/// PRelu slopes.
KernelPtr fuse_tiles(std::unique_ptr<Tileable> producer, std::unique_ptr<Tileable> consumer,
                     const KernelContext& context);

/// Whether the traffic saved outweighs recomputing the rows that neighbouring tiles share.
bool tile_fusion_pays(const Tileable& producer, const Tileable& consumer, size_t threads);

}  // namespace graphopt::cpu
