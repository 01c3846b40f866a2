#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "cpu/microkernels/common/geometry.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/select/cost_model.h"
#include "cpu/select/registry.h"

// The tiling interface: an op computes a tile of its result into a view, and says which tile of its input
// that reads. tile_fusion.h joins two such ops.

namespace graphopt::cpu {

/// Whole rows and whole vectors of channels of one image.
struct Tile {
  size_t image;
  Share rows;
  ChannelRange channels;
};

/// Where a tile lies, in its tensor or in scratch memory. Its pixels are evenly spaced, row after row.
template <class Float>
struct TileView {
  Float* data;
  size_t pixel_step;
  size_t vector_step;
};

template <class Float>
TileView<Float> view_of(Float* tensor, const Images& images, const Tile& tile, size_t lanes) {
  return {tensor + images.offset(tile.image, tile.channels.first, tile.rows.begin * images.width),
          images.block, images.offset(0, lanes)};
}

/// The input rows under some output rows. There are none if their windows see only padding.
inline Share rows_read(const Sliding& sliding, Share rows) {
  const auto within = [&](int64_t row) {
    return static_cast<size_t>(std::clamp<int64_t>(row, 0, static_cast<int64_t>(sliding.input.height)));
  };
  const int64_t top = sliding.down.start(rows.begin);
  return {within(top), within(top + static_cast<int64_t>(sliding.down.reach(rows.size())))};
}

struct TileCall {
  const KernelCall& call;
  Tile tile;
  TileView<const float> input;  ///< Of the tile that it reads. One that mixes channels reads the tensor.
  TileView<float> result;       ///< In the output tensor, if the op has a residual or PRelu slopes.
  float* scratch = nullptr;

  /// False if the last call with this scratch memory was for other channels of the same rows.
  bool has_new_rows = true;
};

/// An op that is bound to its sizes. Many threads may use it at once.
class TiledOp {
 public:
  virtual ~TiledOp() = default;

  /// The tile of the input that a tile of the result reads.
  virtual Tile reads(const Tile& tile) const = 0;

  /// For one thread, in whole cache lines.
  virtual size_t scratch_floats() const { return 0; }

  virtual void compute(const TileCall& args) const = 0;
};

/// An op for a class of sizes. It is cheap to make, so it serves for estimates too.
class Tileable {
 public:
  struct Description {
    std::string_view name;
    Sliding typical;

    /// The channels that a tile may have, unless the op keeps channels apart: then any whole vectors will do.
    std::vector<ChannelRange> channel_tiles;
    std::vector<size_t> prepacked_inputs;
  };

  virtual ~Tileable() = default;

  const Description& description() const { return description_; }

  /// It must have been called before a tile is computed.
  virtual void prepack(Workers /*workers*/) {}

  /// Nothing if it declines that input.
  virtual std::optional<Sliding> sliding_over(const Images& input) const = 0;

  /// A quick estimate, for the whole result.
  virtual Work work(const Sliding& sliding) const = 0;

  /// For tiles of up to `most_rows` rows. The result borrows from this.
  virtual std::unique_ptr<TiledOp> bind(const Sliding& sliding, size_t most_rows) const = 0;

 protected:
  explicit Tileable(Description description) : description_(std::move(description)) {}

  Description description_;
};

}  // namespace graphopt::cpu
