#include "cpu/ops/conv/window_tiles.h"

#include <algorithm>

#include "base/rounding.h"

namespace graphopt::cpu {
namespace {

int64_t place_of(const ops::WindowAxis& axis, size_t position, size_t tap) {
  return static_cast<int64_t>(position) * axis.stride + static_cast<int64_t>(tap) * axis.dilation -
         axis.pad_before;
}

/// The first of `positions` whose tap is not before `place`, or else their end.
size_t first_reaching(const ops::WindowAxis& axis, Share positions, size_t tap, size_t place) {
  const int64_t distance = static_cast<int64_t>(place) - place_of(axis, positions.begin, tap);
  return distance <= 0 ? positions.begin
                       : std::min<size_t>(positions.begin + divide_up(distance, axis.stride), positions.end);
}

/// Those of `positions` whose tap falls on one of `places`.
Share reaching(const ops::WindowAxis& axis, Share positions, size_t tap, Share places) {
  return {first_reaching(axis, positions, tap, places.begin),
          first_reaching(axis, positions, tap, places.end)};
}

}  // namespace

WindowTiles::WindowTiles(const ops::WindowGeometry& geometry, size_t most_positions) {
  for (const ops::WindowAxis& axis : geometry) {
    if (axis.input > 1 || axis.output > 1 || axis.kernel > 1 || axis.pad_before > 0) axes_.push_back(axis);
    taps_ *= axis.kernel;
    pixels_ *= axis.input;
    positions_ *= axis.output;
  }
  if (axes_.size() < 2) {
    band_axis_ = 1;
    axes_.insert(axes_.begin(), 2 - axes_.size(),
                 ops::WindowAxis{.input = 1, .output = 1, .kernel = 1, .stride = 1, .dilation = 1});
  }
  const size_t height = down().output;
  const size_t width = across().output;
  tile_columns_ = std::min(width, round_up(divide_up(width, divide_up(width, most_positions)), kLineFloats));
  tiles_across_ = divide_up(width, tile_columns_);
  tiles_down_ = divide_up(height, std::max<size_t>(most_positions / width, 1));
  tile_rows_ = divide_up(height, tiles_down_);
}

WindowTiles::Tile WindowTiles::tile_at(size_t index) const {
  const size_t row = index / tiles_across_ % tiles_down_ * tile_rows_;
  const size_t column = index % tiles_across_ * tile_columns_;
  return {index / tiles_across_ / tiles_down_,
          {row, std::min<size_t>(row + tile_rows_, down().output)},
          {column, std::min<size_t>(column + tile_columns_, across().output)}};
}

size_t WindowTiles::tile_of(size_t position) const {
  const size_t row = position % slice_positions() / across().output;
  return (position / slice_positions() * tiles_down_ + row / tile_rows_) * tiles_across_ +
         position % across().output / tile_columns_;
}

Share WindowTiles::positions_of(size_t tile) const {
  const auto [slice, rows, columns] = tile_at(tile);
  const size_t first = slice * slice_positions() + rows.begin * across().output + columns.begin;
  return {first, first + rows.size() * columns.size()};
}

size_t WindowTiles::most_bands() const {
  constexpr size_t kFewestPositions = 96;
  constexpr size_t kHalosPerBand = 4;
  const ops::WindowAxis& axis = axes_[band_axis_];
  const size_t halo = (axis.extent() - 1) / axis.stride;
  const size_t by_halo = axis.output / std::max<size_t>(kHalosPerBand * halo, 1);
  return std::clamp<size_t>(std::min(positions_ / kFewestPositions, by_halo), 1, axis.input);
}

WindowTiles::Band WindowTiles::band(size_t bands, size_t index) const {
  const ops::WindowAxis& axis = axes_[band_axis_];
  const Share places(axis.input, bands, index);
  const Share all(0, axis.output);
  const size_t inner_pixels = pixels_ / axis.input;
  const size_t inner_positions = positions_ / axis.output;
  const Share positions(first_reaching(axis, all, axis.kernel - 1, places.begin) * inner_positions,
                        first_reaching(axis, all, 0, places.end) * inner_positions);
  return {
      places,
      {places.begin * inner_pixels, places.end * inner_pixels},
      positions,
      positions.size() > 0 ? Share(tile_of(positions.begin), tile_of(positions.end - 1) + 1) : Share(0, 0)};
}

Share WindowTiles::places_on(size_t axis, const Band& band) const {
  return axis == band_axis_ ? band.places : Share(0, axes_[axis].input);
}

/// Where a slice of positions and a tap on the same axes lead, if that is in the band.
std::optional<size_t> WindowTiles::image_slice(size_t slice, size_t tap, const Band& band) const {
  size_t result = 0;
  size_t step = 1;
  for (size_t a = axes_.size() - 2; a-- > 0;) {
    const ops::WindowAxis& axis = axes_[a];
    const size_t place = place_of(axis, slice % axis.output, tap % axis.kernel);  // It may wrap around.
    const Share places = places_on(a, band);
    if (place < places.begin || place >= places.end) return std::nullopt;
    result += place * step;
    step *= axis.input;
    slice /= axis.output;
    tap /= axis.kernel;
  }
  return result;
}

void WindowTiles::for_each_box(size_t tile, Share taps, size_t most_taps, const Band& band,
                               absl::FunctionRef<void(size_t, TapBox&)> visit) const {
  const Tile whole = tile_at(tile);
  const size_t width = across().kernel;
  const Share places_across = places_on(axes_.size() - 1, band);
  // The windows of one box must not overlap, or merging would reorder a pixel's terms.
  const bool may_merge = across().dilation == 1 && static_cast<size_t>(across().stride) >= most_taps;
  for (size_t line = taps.begin / width; line * width < taps.end; ++line) {
    const size_t tap_down = line % down().kernel;
    const auto slice = image_slice(whole.slice, line / down().kernel, band);
    const Share rows = reaching(down(), whole.rows, tap_down, places_on(axes_.size() - 2, band));
    if (!slice || rows.size() == 0) continue;
    const size_t image_row = *slice * down().input + place_of(down(), rows.begin, tap_down);
    const size_t end = std::min(taps.end, (line + 1) * width);
    for (size_t tap = std::max(taps.begin, line * width), count = 1; tap < end; tap += count) {
      const Share columns = reaching(across(), whole.columns, tap - line * width, places_across);
      const auto has_same_columns = [&](size_t other) {
        const Share own = reaching(across(), whole.columns, other - line * width, places_across);
        return own.begin == columns.begin && own.end == columns.end;
      };
      count = may_merge && tap + most_taps <= end && has_same_columns(tap + most_taps - 1) ? most_taps : 1;
      if (columns.size() == 0) continue;
      const size_t place = place_of(across(), columns.begin, tap - line * width);
      TapBox box{.planes = 1,
                 .rows = rows.size(),
                 .length = columns.size(),
                 .columns = {.offset = (rows.begin - whole.rows.begin) * whole.columns.size() +
                                       columns.begin - whole.columns.begin,
                             .row_step = whole.columns.size()},
                 .image = {.offset = image_row * across().input + place,
                           .plane_step = pixels_,
                           .row_step = static_cast<size_t>(down().stride) * across().input},
                 .stride = static_cast<size_t>(across().stride),
                 .room = places_across.end - place,
                 .taps = count};
      visit(tap, box);
    }
  }
}

}  // namespace graphopt::cpu
