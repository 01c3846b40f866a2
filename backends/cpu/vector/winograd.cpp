#include "cpu/vector/winograd.h"

#include <algorithm>

#include "cpu/vector/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector/winograd.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vector/gemm-inl.h"

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using winograd::Images;
using winograd::Panel;
using winograd::Problem;
using winograd::Task;

/// The one-dimensional transforms, from read(i) to write(i, value). They match the filter transforms in
/// cpu/winograd.cpp.
template <size_t kSide>
struct Transform;

/// At the points 0, 1, -1 and infinity.
template <>
struct Transform<2> {
  static HWY_INLINE void input(const auto& read, const auto& write) {
    const Vector d1 = read(1);
    const Vector d2 = read(2);
    write(0, hn::Sub(read(0), d2));
    write(1, hn::Add(d1, d2));
    write(2, hn::Sub(d2, d1));
    write(3, hn::Sub(read(3), d1));
  }

  static HWY_INLINE void output(const auto& read, const auto& write) {
    const Vector m1 = read(1);
    const Vector m2 = read(2);
    write(0, hn::Add(read(0), hn::Add(m1, m2)));
    write(1, hn::Add(read(3), hn::Sub(m1, m2)));
  }
};

/// At the points 0, 1, -1, 2, -2 and infinity.
template <>
struct Transform<4> {
  static HWY_INLINE void input(const auto& read, const auto& write) {
    const Vector d1 = read(1);
    const Vector d2 = read(2);
    const Vector d3 = read(3);
    const Vector d4 = read(4);
    const Vector even_at_one = hn::NegMulAdd(splat(4), d2, d4);
    const Vector odd_at_one = hn::NegMulAdd(splat(4), d1, d3);
    const Vector even_at_two = hn::Sub(d4, d2);
    const Vector odd_at_two = hn::Sub(d3, d1);
    write(0, hn::MulAdd(splat(4), hn::Sub(read(0), d2), even_at_two));
    write(1, hn::Add(even_at_one, odd_at_one));
    write(2, hn::Sub(even_at_one, odd_at_one));
    write(3, hn::MulAdd(splat(2), odd_at_two, even_at_two));
    write(4, hn::NegMulAdd(splat(2), odd_at_two, even_at_two));
    write(5, hn::NegMulAdd(splat(4), odd_at_two, hn::Sub(read(5), d3)));
  }

  static HWY_INLINE void output(const auto& read, const auto& write) {
    const Vector even_at_one = hn::Add(read(1), read(2));
    const Vector odd_at_one = hn::Sub(read(1), read(2));
    const Vector even_at_two = hn::Add(read(3), read(4));
    const Vector odd_at_two = hn::Sub(read(3), read(4));
    write(0, hn::Add(hn::Add(read(0), even_at_one), even_at_two));
    write(1, hn::MulAdd(splat(2), odd_at_two, odd_at_one));
    write(2, hn::MulAdd(splat(4), even_at_two, even_at_one));
    write(3, hn::MulAdd(splat(8), odd_at_two, hn::Add(odd_at_one, read(5))));
  }
};

/// A task's scratch memory: the transformed input as [point][tile][channel], then one panel's sums as
/// [point][tile][filter]. Each point takes an odd number of cache lines, so that the points of one tile do
/// not compete for a cache set.
struct Workspace {
  Workspace(const Problem& problem, size_t tiles)
      : tile_step(hwy::RoundUpTo(problem.input.channels, kLanes)),
        input_step(odd_lines(tiles * tile_step)),
        sums_step(odd_lines(tiles * kPanelVectors * kLanes)) {}

  static size_t odd_lines(size_t floats) { return (hwy::DivCeil(floats, size_t{16}) | 1U) * 16; }

  size_t tile_step;
  size_t input_step;
  size_t sums_step;
};

struct Tile {
  size_t image;
  int64_t top;
  int64_t left;
};

template <size_t kSide>
class Kernel {
 public:
  Kernel(const Problem& problem, const Task& task)
      : problem_(problem),
        task_(task),
        space_(problem, task.tile_count),
        sums_(task.scratch + kPoints * space_.input_step) {}

  void run() const {
    for (size_t channel = 0; channel < problem_.input.channels; channel += kLanes) transform_inputs(channel);
    const size_t depth = problem_.input.channels;
    for (const Panel& panel : task_.panels) {
      const size_t width = panel.vectors * kLanes;
      const float* weights = task_.weights + panel.first_filter * kPoints * depth;
      for (size_t point = 0; point < kPoints; ++point) {
        multiply_panel({task_.scratch + point * space_.input_step, space_.tile_step,
                        weights + point * depth * width, sums_ + point * space_.sums_step, width,
                        task_.tile_count, depth, panel.vectors});
      }
      for (size_t offset = 0; offset < width; offset += kLanes) {
        transform_outputs(sums_ + offset, width, panel.first_filter + offset);
      }
    }
  }

 private:
  static constexpr int64_t kSpan = kSide + 2;
  static constexpr size_t kPoints = kSpan * kSpan;

  template <class Visit>
  HWY_INLINE void for_each_tile(const Visit& visit) const {
    const size_t within = task_.first_tile % problem_.tiles_per_image();
    Tile tile{task_.first_tile / problem_.tiles_per_image(),
              static_cast<int64_t>(within / problem_.tiles_across() * kSide),
              static_cast<int64_t>(within % problem_.tiles_across() * kSide)};
    for (size_t i = 0; i < task_.tile_count; ++i) {
      visit(i, tile);
      tile.left += kSide;
      if (tile.left >= problem_.output.width) tile = {tile.image, tile.top + int64_t{kSide}, 0};
      if (tile.top >= problem_.output.height) tile = {tile.image + 1, 0, 0};
    }
  }

  /// Applies a one-dimensional transform from kSpan to kResults values down the columns, then along the rows.
  template <int64_t kResults>
  static HWY_INLINE void in_both_directions(const auto& transform, const auto& read, const auto& write) {
    Vector half[kResults][kSpan];
    HWY_UNROLL(8)
    for (int64_t x = 0; x < kSpan; ++x) {
      transform([&](int64_t y) HWY_ATTR { return read(y, x); },
                [&](int64_t y, Vector value) HWY_ATTR { half[y][x] = value; });
    }
    HWY_UNROLL(8)
    for (int64_t y = 0; y < kResults; ++y) {
      transform([&](int64_t x) HWY_ATTR { return half[y][x]; },
                [&](int64_t x, Vector value) HWY_ATTR { write(y, x, value); });
    }
  }

  HWY_FLATTEN void transform_inputs(size_t channel) const {
    const Images in = problem_.input;
    const size_t count = std::min(kLanes, in.channels - channel);
    const size_t point_step = space_.input_step;
    const float* first_plane = task_.input + in.plane_offset(0, channel);
    const size_t image_step = in.plane_offset(1, 0);
    for_each_tile([&](size_t number, const Tile& tile) HWY_ATTR {
      const float* plane = first_plane + tile.image * image_step;
      const int64_t top = tile.top - problem_.pad_top;
      const int64_t left = tile.left - problem_.pad_left;
      float* points = task_.scratch + number * space_.tile_step + channel;
      const auto pixel = [&](int64_t y, int64_t x) {
        return plane + ((top + y) * in.width + left + x) * in.block;
      };
      const auto transform_from = [&](const auto& read) HWY_ATTR {
        in_both_directions<kSpan>(
            [](const auto& from, const auto& to) HWY_ATTR { Transform<kSide>::input(from, to); }, read,
            [&](int64_t y, int64_t x, Vector value)
                HWY_ATTR { hn::Store(value, kFloats, points + (y * kSpan + x) * point_step); });
      };
      if (count == kLanes && top >= 0 && left >= 0 && top + kSpan <= in.height && left + kSpan <= in.width) {
        transform_from([&](int64_t y, int64_t x) HWY_ATTR { return hn::LoadU(kFloats, pixel(y, x)); });
      } else {
        transform_from([&](int64_t y, int64_t x) HWY_ATTR {
          const bool is_inside = top + y >= 0 && top + y < in.height && left + x >= 0 && left + x < in.width;
          return is_inside ? load(pixel(y, x), count) : splat(0);
        });
      }
    });
  }

  /// Finishes one vector of filters. Lanes past the last filter are a block's padding, and stay zero.
  HWY_FLATTEN void transform_outputs(const float* sums, size_t tile_step, size_t filter) const {
    const Images out = problem_.output;
    const size_t real = std::min(kLanes, out.channels - std::min(filter, out.channels));
    const size_t stored = std::min(kLanes, out.stored_channels() - filter);
    const Vector bias = task_.bias != nullptr && real > 0 ? load(task_.bias + filter, real) : splat(0);
    const auto is_real = hn::FirstN(kFloats, real);
    const size_t point_step = space_.sums_step;
    const size_t first_plane = out.plane_offset(0, filter);
    const size_t image_step = out.plane_offset(1, 0);

    HWY_ALIGN float results[kSide * kSide * kLanes];
    HWY_ALIGN float operands[kSide * kSide * kLanes] = {};
    for_each_tile([&](size_t number, const Tile& tile) HWY_ATTR {
      in_both_directions<kSide>(
          [](const auto& from, const auto& to) HWY_ATTR { Transform<kSide>::output(from, to); },
          [&](int64_t y, int64_t x) HWY_ATTR {
            return hn::Load(kFloats, sums + number * tile_step + (y * kSpan + x) * point_step);
          },
          [&](int64_t y, int64_t x, Vector value)
              HWY_ATTR { hn::Store(hn::Add(value, bias), kFloats, results + (y * kSide + x) * kLanes); });

      const size_t corner =
          first_plane + tile.image * image_step + (tile.top * out.width + tile.left) * out.block;
      const size_t rows = std::min<int64_t>(kSide, out.height - tile.top);
      const size_t columns = std::min<int64_t>(kSide, out.width - tile.left);
      const auto for_each_pixel = [&](const auto& visit) HWY_ATTR {
        for (size_t y = 0; y < rows; ++y) {
          for (size_t x = 0; x < columns; ++x)
            visit((y * kSide + x) * kLanes, corner + (y * out.width + x) * out.block);
        }
      };
      for (const winograd::Step& step : task_.epilogue) {
        if (step.operand != nullptr) {
          for_each_pixel([&](size_t here, size_t there) HWY_ATTR {
            hn::Store(load(step.operand + there, stored), kFloats, operands + here);
          });
        }
        apply(step.function, {results, 0, 1}, {operands, 0, 1}, results, 1, rows * kSide * kLanes);
      }
      for_each_pixel([&](size_t here, size_t there) HWY_ATTR {
        store(hn::IfThenElseZero(is_real, hn::Load(kFloats, results + here)), task_.output + there, stored);
      });
    });
  }

  const Problem& problem_;
  const Task& task_;
  Workspace space_;
  float* sums_;
};

winograd::VectorShape shape_of_vectors() { return {kLanes, kPanelVectors, kTileRows}; }

size_t floats_of_scratch(const Problem& problem, size_t tile_count) {
  const Workspace space(problem, tile_count);
  return problem.points() * (space.input_step + space.sums_step);
}

void run_task(const Problem& problem, const Task& task) {
  if (problem.tile_side == 2) return Kernel<2>(problem, task).run();
  Kernel<4>(problem, task).run();
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(shape_of_vectors);
HWY_EXPORT(floats_of_scratch);
HWY_EXPORT(run_task);

winograd::VectorShape winograd::vector_shape() { return HWY_DYNAMIC_DISPATCH(shape_of_vectors)(); }

size_t winograd::scratch_floats(const Problem& problem, size_t tile_count) {
  return HWY_DYNAMIC_DISPATCH(floats_of_scratch)(problem, tile_count);
}

void winograd::run(const Problem& problem, const Task& task) {
  HWY_DYNAMIC_DISPATCH(run_task)(problem, task);
}

}  // namespace graphopt::cpu
#endif
