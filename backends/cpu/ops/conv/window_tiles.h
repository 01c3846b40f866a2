#pragma once

#include <optional>

#include <absl/functional/function_ref.h>
#include "cpu/microkernels/f32/col2im.h"
#include "cpu/ops/common/tasks.h"
#include "ops/common/window.h"

namespace graphopt::cpu {

/// The geometry of im2col and col2im, in any number of dimensions. A window's positions are cut into tiles,
/// each some whole rows or a part of one. The image is cut into bands, which threads fill apart. Tiles do not
/// depend on bands, so neither does the order of a pixel's terms.
class WindowTiles {
 public:
  WindowTiles(const ops::WindowGeometry& geometry, size_t most_positions);

  struct Band {
    Share places;  ///< On the outermost axis.
    Share pixels;
    Share positions;  ///< All whose window may reach it.
    Share tiles;      ///< Those that hold them.
  };

  size_t taps() const { return taps_; }
  size_t pixels() const { return pixels_; }
  size_t positions() const { return positions_; }

  size_t count() const { return positions_ / slice_positions() * tiles_down_ * tiles_across_; }
  size_t largest() const { return tile_rows_ * tile_columns_; }
  Share positions_of(size_t tile) const;

  /// With more bands, too many positions would be needed by two of them.
  size_t most_bands() const;
  Band band(size_t bands, size_t index) const;

  /// Calls visit(tap, box) for those of `taps` that lead from the tile into the band. A box has one plane,
  /// and its columns count from the tile's first position. It may have `most_taps`, from that one on.
  void for_each_box(size_t tile, Share taps, size_t most_taps, const Band& band,
                    absl::FunctionRef<void(size_t, TapBox&)> visit) const;

 private:
  struct Tile {
    size_t slice;  ///< Its index on all axes but the last two.
    Share rows;
    Share columns;
  };

  const ops::WindowAxis& down() const { return axes_.rbegin()[1]; }
  const ops::WindowAxis& across() const { return axes_.back(); }
  size_t slice_positions() const { return down().output * across().output; }
  Tile tile_at(size_t index) const;
  size_t tile_of(size_t position) const;
  Share places_on(size_t axis, const Band& band) const;
  std::optional<size_t> image_slice(size_t slice, size_t tap, const Band& band) const;

  ops::WindowGeometry axes_;  // At least two.
  size_t band_axis_ = 0;
  size_t taps_ = 1;
  size_t pixels_ = 1;
  size_t positions_ = 1;
  size_t tile_rows_;
  size_t tile_columns_;
  size_t tiles_down_;
  size_t tiles_across_;
};

}  // namespace graphopt::cpu
