#include "cpu/microkernels/f32/winograd.h"

#include <algorithm>

#include "cpu/microkernels/f32/toom_cook.h"
#include "cpu/microkernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/winograd.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/register_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using winograd::Axis;
using winograd::kFewestPoints;
using winograd::kMostPoints;
using winograd::kMostTaps;
using winograd::point_number;
using winograd::Polynomial;
using winograd::Tiling;
using winograd::Transformed;

/// The transforms along one axis, from read(i) to write(i, value).
template <size_t kSpan>
struct Transform {
  static constexpr winograd::Points kPoints = winograd::points_of(kSpan);
  static constexpr size_t kPairs = kPoints.pair_count();
  static constexpr std::array kWithoutPair{kPoints.vanishing(0, 2), kPoints.vanishing(2, 2),
                                           kPoints.vanishing(4, 2)};
  static constexpr Polynomial kWithoutZero = kPoints.vanishing(2 * kPairs, 1);
  static constexpr Polynomial kWithAll = kPoints.vanishing();
  static constexpr auto kPowers = [] {
    std::array<std::array<float, kSpan>, kSpan> powers{};
    for (size_t i = 0; i < kSpan * kSpan; ++i)
      powers[i / kSpan][i % kSpan] = static_cast<float>(kPoints.power(i / kSpan, i % kSpan));
    return powers;
  }();

  /// The sum of coefficients[i] * values[i]. The highest coefficient is 1, and every second one is 0.
  template <size_t kDegree>
  static HWY_INLINE Register combine(const Polynomial& coefficients, const Register* values) {
    Register sum = values[kDegree];
    unrolled<(kDegree + 1) / 2>([&](size_t step) HWY_ATTR {
      const size_t i = kDegree - 2 * (step + 1);
      if (i < kDegree && coefficients[i] != 0) sum += static_cast<float>(coefficients[i]) * values[i];
    });
    return sum;
  }

  /// A point takes the polynomial that vanishes at all other finite ones.
  static HWY_INLINE void input(const auto& read, const auto& write) {
    Register values[kSpan];
    unrolled<kSpan>([&](size_t i) HWY_ATTR { values[i] = read(i); });
    unrolled<kPairs>([&](size_t pair) HWY_ATTR {
      const Register shared = combine<kSpan - 3>(kWithoutPair[pair], values + 1);
      const Register mirrored = combine<kSpan - 3>(kWithoutPair[pair], values);
      const auto point = static_cast<float>(kPoints.pairs[pair]);
      write(2 * pair, shared + point * mirrored);
      write(2 * pair + 1, shared - point * mirrored);
    });
    if (kPoints.has_zero()) write(2 * kPairs, combine<kSpan - 2>(kWithoutZero, values));
    write(kSpan - 1, combine<kSpan - 1>(kWithAll, values));
  }

  /// Result i is the sum of each point's value times its i-th power.
  template <size_t kSide>
  static HWY_INLINE void output(const auto& read, const auto& write) {
    Register by_parity[2][kPairs];
    unrolled<kPairs>([&](size_t pair) HWY_ATTR {
      by_parity[0][pair] = read(2 * pair) + read(2 * pair + 1);
      by_parity[1][pair] = read(2 * pair) - read(2 * pair + 1);
    });
    unrolled<kSide>([&](size_t i) HWY_ATTR {
      Register sum = kPowers[0][i] * by_parity[i % 2][0];
      unrolled<kPairs - 1>([&](size_t pair)
                               HWY_ATTR { sum += kPowers[2 * pair + 2][i] * by_parity[i % 2][pair + 1]; });
      if (i == 0 && kPoints.has_zero()) sum += read(2 * kPairs);
      write(i, i + 1 == kSide ? sum + read(kSpan - 1) : sum);
    });
  }
};

/// Applies a transform from kSpan to kResults values down the columns, then along the rows.
template <size_t kSpan, size_t kResults>
HWY_INLINE void in_both_directions(const auto& transform, const auto& read, const auto& write) {
  Register half[kResults][kSpan];
  unrolled<kSpan>([&](size_t x) HWY_ATTR {
    transform([&](size_t y) HWY_ATTR { return read(y, x); },
              [&](size_t y, Register value) HWY_ATTR { half[y][x] = value; });
  });
  unrolled<kResults>([&](size_t y) HWY_ATTR {
    transform([&](size_t x) HWY_ATTR { return half[y][x]; },
              [&](size_t x, Register value) HWY_ATTR { write(y, x, value); });
  });
}

template <size_t kSpan>
HWY_FLATTEN void transform_input(const float* pixels, size_t row_step, size_t pixel_step, float* points,
                                 size_t point_step) {
  in_both_directions<kSpan, kSpan>(
      [](const auto& read, const auto& write) HWY_ATTR { Transform<kSpan>::input(read, write); },
      [&](size_t y, size_t x)
          HWY_ATTR { return bare(hn::LoadU(kFloats, pixels + y * row_step + x * pixel_step)); },
      [&](size_t y, size_t x, Register value)
          HWY_ATTR { hn::Store(Vector{value}, kFloats, points + point_number(kSpan, y, x) * point_step); });
}

/// The pixels along one axis of a tile that lie within the image.
struct Within {
  Within(int64_t start, size_t stride, size_t span, size_t size) {
    const auto count_before = [&](int64_t position) {
      const auto distance = static_cast<size_t>(std::max<int64_t>(position - start, 0));
      return std::min(stride == 1 ? distance : hwy::DivCeil(distance, stride), span);
    };
    begin = count_before(0);
    end = count_before(static_cast<int64_t>(size));
  }

  bool has(size_t i) const { return i >= begin && i < end; }

  size_t begin;
  size_t end;
};

/// For a tile that overlaps the padding. `pixels` is its first that exists.
template <size_t kSpan>
HWY_FLATTEN void transform_edge(const float* pixels, size_t row_step, size_t pixel_step, Within rows,
                                Within columns, float* points, size_t point_step) {
  Register half[kSpan][kSpan];
  for (size_t x = 0; x < kSpan; ++x) {
    if (!columns.has(x)) {
      unrolled<kSpan>([&](size_t y) HWY_ATTR { half[y][x] = Register{}; });
      continue;
    }
    Transform<kSpan>::input(
        [&](size_t y) HWY_ATTR {
          return rows.has(y) ? bare(hn::LoadU(kFloats, pixels + (y - rows.begin) * row_step +
                                                           (x - columns.begin) * pixel_step))
                             : Register{};
        },
        [&](size_t y, Register value) HWY_ATTR { half[y][x] = value; });
  }
  unrolled<kSpan>([&](size_t y) HWY_ATTR {
    Transform<kSpan>::input(
        [&](size_t x) HWY_ATTR { return half[y][x]; },
        [&](size_t x, Register value)
            HWY_ATTR { hn::Store(Vector{value}, kFloats, points + point_number(kSpan, y, x) * point_step); });
  });
}

template <size_t kSpan, size_t kSide>
HWY_FLATTEN void transform_output(const float* sums, size_t point_step, Register bias, Register* results) {
  in_both_directions<kSpan, kSide>(
      [](const auto& read, const auto& write)
          HWY_ATTR { Transform<kSpan>::template output<kSide>(read, write); },
      [&](size_t y, size_t x)
          HWY_ATTR { return bare(hn::Load(kFloats, sums + point_number(kSpan, y, x) * point_step)); },
      [&](size_t y, size_t x, Register value) HWY_ATTR { results[y * kSide + x] = value + bias; });
}

/// The first result of one tile after the other, along an axis.
class TileWalk {
 public:
  TileWalk(const Axis& axis, size_t results, size_t tile)
      : dilation_(axis.dilation),
        leap_((axis.side - 1) * axis.dilation),
        results_(results),
        within_(tile % dilation_),
        first_((tile - within_) * axis.side + within_) {}

  size_t first() const { return first_; }

  /// False if it starts over.
  bool advance() {
    ++first_;
    if (++within_ == dilation_) {
      within_ = 0;
      first_ += leap_;
    }
    if (first_ < results_) return true;
    first_ = within_ = 0;
    return false;
  }

 private:
  size_t dilation_;
  size_t leap_;
  size_t results_;
  size_t within_;  // The tiles that interleave.
  size_t first_;
};

/// Calls visit(the tile's data, its image, its first row, its first column).
template <class Visit>
HWY_INLINE void for_each_tile(const Tiling& tiling, const Transformed tiles, const Visit& visit) {
  const size_t within = tiles.first_tile % tiling.tiles_per_image();
  size_t image = tiles.first_tile / tiling.tiles_per_image();
  TileWalk top(tiling.down, tiling.output.height, within / tiling.tiles_across());
  TileWalk left(tiling.across, tiling.output.width, within % tiling.tiles_across());
  for (size_t i = 0; i < tiles.tiles; ++i) {
    visit(tiles.data + i * kLanes, image, top.first(), left.first());
    if (!left.advance() && !top.advance()) ++image;
  }
}

/// Where a phase's pixels begin, from the start of a window.
struct PhaseOffset {
  PhaseOffset(const Tiling& tiling, size_t phase)
      : down(
            static_cast<int64_t>(tiling.down.first_tap(phase / tiling.across.phases) * tiling.down.dilation)),
        across(static_cast<int64_t>(tiling.across.first_tap(phase % tiling.across.phases) *
                                    tiling.across.dilation)) {}

  int64_t down;
  int64_t across;
};

/// How many of a tile's results exist.
HWY_INLINE size_t results_from(size_t first, const Axis& axis, size_t results) {
  const size_t left = results - first;
  return left > (axis.side - 1) * axis.dilation ? axis.side : hwy::DivCeil(left, axis.dilation);
}

// A line is little work, so these two hold the loop over the tiles.

template <size_t kSpan>
HWY_FLATTEN void transform_input_lines(const Tiling tiling, const float* input, size_t channel, size_t phase,
                                       const Transformed points) {
  const Images& in = tiling.input;
  const size_t stored = Lanes::of(in, channel, kLanes).stored;
  const size_t image_floats = in.image_floats();
  const size_t down = tiling.down.kernel > 1 ? tiling.down.step() : 0;
  const size_t across = tiling.across.kernel > 1 ? tiling.across.step() : 0;
  const size_t step = (down * in.width + across) * in.block;
  const PhaseOffset offset(tiling, phase);
  input += in.offset(0, channel);
  for_each_tile(tiling, points, [&](float* data, size_t image, size_t row, size_t column) HWY_ATTR {
    // A place before the image wraps around to one behind it.
    const auto top = static_cast<size_t>(tiling.down.start(row) + offset.down);
    const auto left = static_cast<size_t>(tiling.across.start(column) + offset.across);
    const size_t first = image * image_floats + (top * in.width + left) * in.block;
    const auto exists = [&](size_t i) { return top + i * down < in.height && left + i * across < in.width; };
    const auto write = [&](size_t i, Register value)
                           HWY_ATTR { hn::Store(Vector{value}, kFloats, data + i * points.point_step); };
    if (HWY_LIKELY(stored == kLanes && exists(0) && exists(kSpan - 1))) {
      Transform<kSpan>::input(
          [&](size_t i) HWY_ATTR { return bare(hn::LoadU(kFloats, input + first + i * step)); }, write);
    } else {
      Transform<kSpan>::input(
          [&](size_t i)
              HWY_ATTR { return exists(i) ? bare(load(input + (first + i * step), stored)) : Register{}; },
          write);
    }
  });
}

template <size_t kSpan, size_t kSide>
HWY_FLATTEN void transform_output_lines(const Tiling tiling, const Transformed sums, size_t filter,
                                        const float* bias, const Epilogue& epilogue) {
  constexpr size_t kMostLines = 16;
  const Images& out = tiling.output;
  const bool is_across = tiling.across.kernel > 1;
  const Axis& axis = tiling.along();
  const Lanes lanes = Lanes::of(out, filter, kLanes);
  const size_t plane = out.offset(0, filter);
  const size_t image_floats = out.image_floats();
  const Register start = bare(hn::LoadU(kFloats, bias));

  // Lines of one length at equal distances share a call of the epilogue.
  Register results[kMostLines * kSide];
  TileOffsets lines{.pixel_step = axis.dilation * (is_across ? out.block : out.row_floats())};
  for_each_tile(tiling, sums, [&](const float* data, size_t image, size_t top, size_t left) HWY_ATTR {
    const size_t offset = plane + image * image_floats + (top * out.width + left) * out.block;
    const size_t length = results_from(is_across ? left : top, axis, is_across ? out.width : out.height);
    if (lines.rows == 1) lines.row_step = offset - lines.offset;
    if (lines.rows == kMostLines || length != lines.length ||
        offset != lines.offset + lines.rows * lines.row_step) {
      if (lines.rows > 0) apply_epilogue(results, kSide, epilogue, lines, lanes);
      lines = {offset, 0, length, 0, lines.pixel_step};
    }
    Register* line = results + kSide * lines.rows++;
    Transform<kSpan>::template output<kSide>(
        [&](size_t i) HWY_ATTR { return bare(hn::Load(kFloats, data + i * sums.point_step)); },
        [&](size_t i, Register value) HWY_ATTR { line[i] = value + start; });
  });
  apply_epilogue(results, kSide, epilogue, lines, lanes);
}

void transform_all_inputs(const Tiling& tiling, const float* input, size_t channel, size_t phase,
                          const Transformed& points) {
  const size_t span = tiling.along().span();
  if (tiling.is_line()) {
    return with_constant<kFewestPoints, kMostPoints>(
        span, [&](auto count) { transform_input_lines<count>(tiling, input, channel, phase, points); });
  }
  decltype(&transform_input<kFewestPoints>) transform = nullptr;
  decltype(&transform_edge<kFewestPoints>) edge = nullptr;
  with_constant<kFewestPoints, kMostPoints>(span, [&](auto count) {
    transform = transform_input<count>;
    edge = transform_edge<count>;
  });

  const Images in = tiling.input;
  const size_t down = tiling.down.step();
  const size_t across = tiling.across.step();
  const size_t stored = Lanes::of(in, channel, kLanes).stored;
  const size_t image_floats = in.image_floats();
  const size_t row_step = down * in.row_floats();
  const size_t pixel_step = across * in.block;
  const PhaseOffset offset(tiling, phase);
  input += in.offset(0, channel);
  for_each_tile(tiling, points, [&](float* data, size_t image, size_t row, size_t column) HWY_ATTR {
    const int64_t top = tiling.down.start(row) + offset.down;
    const int64_t left = tiling.across.start(column) + offset.across;
    const Within rows(top, down, span, in.height);
    const Within columns(left, across, span, in.width);
    const size_t height = rows.end - rows.begin;
    const size_t width = columns.end - columns.begin;
    if (height == 0 || width == 0)
      return edge(input, 0, 0, rows, Within(0, 1, span, 0), data, points.point_step);

    const float* pixels = input + image * image_floats +
                          ((top + rows.begin * down) * in.width + left + columns.begin * across) * in.block;
    if (stored < kLanes) {
      HWY_ALIGN float whole[kMostPoints * kMostPoints * kLanes];
      for (size_t y = 0; y < height; ++y) {
        for (size_t x = 0; x < width; ++x)
          hn::Store(load(pixels + y * row_step + x * pixel_step, stored), kFloats,
                    whole + (y * width + x) * kLanes);
      }
      return edge(whole, width * kLanes, kLanes, rows, columns, data, points.point_step);
    }
    if (height < span || width < span)
      return edge(pixels, row_step, pixel_step, rows, columns, data, points.point_step);
    transform(pixels, row_step, pixel_step, data, points.point_step);
  });
}

void transform_all_outputs(const Tiling& tiling, const Transformed& sums, size_t filter, const float* bias,
                           const Epilogue& epilogue) {
  const size_t side = tiling.along().side;
  decltype(&transform_output<kFewestPoints, 2>) transform = nullptr;
  decltype(&transform_output_lines<kFewestPoints, 2>) lines = nullptr;
  with_constant<winograd::kSmallestTile, winograd::kLargestTile>(side, [&](auto count) {
    constexpr size_t kSide = decltype(count)::value;
    with_constant<std::max(kFewestPoints, kSide + 1), std::min(kMostPoints, kSide + kMostTaps - 1)>(
        tiling.along().span(), [&](auto span) {
          transform = transform_output<span, kSide>;
          lines = transform_output_lines<span, kSide>;
        });
  });
  if (tiling.is_line()) return lines(tiling, sums, filter, bias, epilogue);

  const Images out = tiling.output;
  const Lanes lanes = Lanes::of(out, filter, kLanes);
  const size_t plane = out.offset(0, filter);
  const size_t image_floats = out.image_floats();
  for_each_tile(tiling, sums, [&](const float* data, size_t image, size_t top, size_t left) HWY_ATTR {
    Register results[winograd::kLargestTile * winograd::kLargestTile];
    transform(data, sums.point_step, bare(hn::LoadU(kFloats, bias)), results);
    apply_epilogue(results, side, epilogue,
                   {plane + image * image_floats + (top * out.width + left) * out.block,
                    results_from(top, tiling.down, out.height), results_from(left, tiling.across, out.width),
                    tiling.down.dilation * out.row_floats(), tiling.across.dilation * out.block},
                   lanes);
  });
}

template <size_t kSpan, size_t kTaps>
HWY_FLATTEN void transform_filter(const winograd::FilterTaps& taps, bool is_line, float* const* points,
                                  size_t offset) {
  static constexpr auto kFactors = [] {
    std::array<std::array<float, kTaps>, kSpan> factors{};
    for (size_t i = 0; i < kSpan * kTaps; ++i)
      factors[i / kTaps][i % kTaps] =
          static_cast<float>(winograd::points_of(kSpan).filter_factor(i / kTaps, i % kTaps, kTaps));
    return factors;
  }();
  const auto at_point = [](size_t point, const auto& read) HWY_ATTR {
    Vector sum = splat(0);
    unrolled<kTaps>([&](size_t tap)
                        HWY_ATTR { sum = hn::MulAdd(splat(kFactors[point][tap]), read(tap), sum); });
    return sum;
  };
  for (size_t filter = 0; filter < taps.filters; filter += kLanes) {
    const auto tap_at = [&](size_t tap)
                            HWY_ATTR { return hn::LoadU(kFloats, taps.data + tap * taps.filters + filter); };
    for (size_t y = 0; y < (is_line ? 1 : kSpan); ++y) {
      Vector row[kTaps];
      unrolled<kTaps>([&](size_t x) HWY_ATTR {
        row[x] =
            is_line ? tap_at(x) : at_point(y, [&](size_t tap) HWY_ATTR { return tap_at(tap * kTaps + x); });
      });
      for (size_t x = 0; x < kSpan; ++x) {
        if (float* point = points[is_line ? x : point_number(kSpan, y, x)])
          hn::Store(at_point(x, [&](size_t tap) HWY_ATTR { return row[tap]; }), kFloats,
                    point + offset + filter);
      }
    }
  }
}

void transform_any_filters(const Tiling& tiling, const winograd::FilterTaps& taps, float* const* points,
                           size_t offset) {
  with_constant<2, kMostTaps>(tiling.along().taps, [&](auto count) {
    constexpr size_t kTaps = decltype(count)::value;
    with_constant<std::max(kFewestPoints, kTaps + 1), kMostPoints>(tiling.along().span(), [&](auto span) {
      transform_filter<span, kTaps>(taps, tiling.is_line(), points, offset);
    });
  });
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(transform_all_inputs);
HWY_EXPORT(transform_all_outputs);
HWY_EXPORT(transform_any_filters);

void winograd::transform_inputs(const Tiling& tiling, const float* input, size_t channel, size_t phase,
                                const Transformed& points) {
  HWY_DYNAMIC_DISPATCH(transform_all_inputs)(tiling, input, channel, phase, points);
}

void winograd::transform_outputs(const Tiling& tiling, const Transformed& sums, size_t filter,
                                 const float* bias, const Epilogue& epilogue) {
  HWY_DYNAMIC_DISPATCH(transform_all_outputs)(tiling, sums, filter, bias, epilogue);
}

void winograd::transform_filters(const Tiling& tiling, const FilterTaps& taps, float* const* points,
                                 size_t offset) {
  HWY_DYNAMIC_DISPATCH(transform_any_filters)(tiling, taps, points, offset);
}

}  // namespace graphopt::cpu
#endif
