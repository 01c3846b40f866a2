#pragma once

#include <vector>

#include "cpu/microkernels/f32/depthwise_pooling.h"
#include "cpu/ops/common/tiled_op.h"

// What depthwise convolution and pooling share: their windows keep channels apart.

namespace graphopt::cpu {

/// Computes a tile one vector of channels at a time.
class ChannelwiseOp : public TiledOp {
 public:
  Tile reads(const Tile& tile) const final {
    return {tile.image, rows_read(sliding_, tile.rows), tile.channels};
  }

  void compute(const TileCall& args) const final;

 protected:
  explicit ChannelwiseOp(const Sliding& sliding) : sliding_(sliding), lanes_(processor().lanes) {}

  const Sliding& sliding() const { return sliding_; }

  /// The microkernel's task for the tile's first vector, without its input and lanes.
  virtual channelwise::Task first_task(const TileCall& args) const = 0;

 private:
  Sliding sliding_;
  size_t lanes_;
};

/// One for each cache line of channels.
std::vector<ChannelRange> channelwise_tiles(size_t channels);

Work channelwise_work(const Sliding& sliding);

/// The tasks of such an op on its own. Each is a band of rows of some vectors of channels.
struct ChannelwiseTasks {
  ChannelwiseTasks(const Sliding& sizes, size_t threads);

  size_t count() const { return sliding.output.count * bands * parts; }

  /// It reads the call's first input.
  Phase phase_of(const Tileable& op) const;

  Sliding sliding;
  size_t lanes;
  size_t vectors;
  size_t bands;
  size_t parts;  ///< Of the vectors.
};

}  // namespace graphopt::cpu
