#include "cpu/microkernels/f32/fft.h"

#include <algorithm>

#include "cpu/microkernels/targets.h"
#include "platform/memory.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/microkernels/f32/fft.cpp"
#include <hwy/foreach_target.h>

#include "cpu/microkernels/common/register_tile-inl.h"
#include "cpu/microkernels/f32/pocketfft-inl.h"

// ONNX's convolution is a correlation, whose spectrum is X * conj(W). Its results are real, so they are also
// the forward transform of conj(X) * W, and no inverse transform is needed.

HWY_BEFORE_NAMESPACE();
namespace graphopt::cpu::HWY_NAMESPACE {
namespace {

using fft::Bundle;
using fft::Problem;

// Two sums for each tile, a weight and a broadcast must fit the registers: 32 with AVX-512 and NEON, else 16.
constexpr size_t kBundleTiles = kLanes == 16 || HWY_ARCH_ARM_A64 ? 12 : 6;
constexpr size_t kPrefetchBytes = 4096;

/// One vector of an image's channels, seen from a corner that may lie in the padding.
struct Patch {
  const float* plane;
  size_t pixel_step;
  size_t lanes;
  int64_t height;
  int64_t width;
  int64_t top = 0;
  int64_t left = 0;

  bool has_row(int64_t y) const { return top + y >= 0 && top + y < height; }

  void read_row(int64_t y, int64_t length, Complex* line, Vector Complex::* part) const {
    const int64_t begin = has_row(y) ? std::clamp<int64_t>(-left, 0, length) : length;
    const int64_t end = std::clamp<int64_t>(width - left, begin, length);
    for (int64_t x = 0; x < begin; ++x) line[x].*part = splat(0);
    for (int64_t x = begin; x < end; ++x)
      line[x].*part = load(plane + ((top + y) * width + left + x) * pixel_step, lanes);
    for (int64_t x = end; x < length; ++x) line[x].*part = splat(0);
  }
};

/// Where a tile's results begin.
struct Corner {
  size_t image;
  size_t top;
  size_t left;
};

/// sum + conj(x) * weight
HWY_INLINE Complex add_product(const Complex& sum, Vector x_real, Vector x_imaginary, const Complex& weight) {
  return {hn::MulAdd(x_imaginary, weight.i, hn::MulAdd(x_real, weight.r, sum.r)),
          hn::NegMulAdd(x_imaginary, weight.r, hn::MulAdd(x_real, weight.i, sum.i))};
}

/// The weights are read once and in order, from main memory.
HWY_INLINE void prefetch_after(const Complex* weight) {
  for (size_t byte = 0; byte < sizeof(Complex); byte += kAlignment)
    prefetch(reinterpret_cast<uintptr_t>(weight) + kPrefetchBytes + byte);
}

/// One column of a bundle's spectra times one of a vector of filters.
struct ColumnProduct {
  const Complex* spectra;
  size_t point_step;
  size_t points;
  ChannelRange channels;
  const Complex* weights;
  Complex* sums;
  size_t sums_step;  ///< From tile to tile.
};

template <size_t kTiles>
HWY_NOINLINE HWY_FLATTEN void multiply_column(const ColumnProduct product) {
  const Complex* weights = product.weights;
  for (size_t point = 0; point < product.points; ++point) {
    Complex sums[kTiles];
    unrolled<kTiles>([&](size_t tile) HWY_ATTR { sums[tile] = {splat(0), splat(0)}; });
    const Complex* spectra = product.spectra + point * product.point_step;
    for (size_t i = 0; i < product.channels.count; ++i, ++weights) {
      const size_t channel = product.channels.first + i;
      const float* x = reinterpret_cast<const float*>(spectra + channel / kLanes * kTiles) + channel % kLanes;
      const Complex weight{weights->r, weights->i};
      prefetch_after(weights);
      unrolled<kTiles>([&](size_t tile) HWY_ATTR {
        sums[tile] =
            add_product(sums[tile], splat(x[2 * tile * kLanes]), splat(x[(2 * tile + 1) * kLanes]), weight);
      });
    }
    unrolled<kTiles>([&](size_t tile) HWY_ATTR {
      product.sums[tile * product.sums_step + point] = {sums[tile].r, sums[tile].i};
    });
  }
}

class VectorConvolver final : public fft::Convolver {
 public:
  explicit VectorConvolver(const Problem& problem)
      : problem_(problem),
        height_(problem.vertical.length),
        width_(problem.horizontal.length),
        column_step_(height_ + 1),
        transform_column_(height_),
        transform_row_(width_) {}

  void transform_filters(const float* weights, size_t filter_vector, float* packed) const override {
    const ops::WindowAxis& down = problem_.vertical.window;
    const ops::WindowAxis& across = problem_.horizontal.window;
    const size_t depth = problem_.depth_of(filter_vector);
    // Untangling its rows doubles a spectrum, here and for the tile.
    const float scale = 1.0F / static_cast<float>(4 * height_ * width_);
    const auto memory = allocate_bytes(problem_.spectrum_floats() * sizeof(float));
    auto* spectrum = reinterpret_cast<Complex*>(memory.get());
    std::vector<float> taps(down.extent() * across.extent() * kLanes);
    for (size_t i = 0; i < depth; ++i) {
      gather_taps(weights, filter_vector, i, taps);
      transform_rows({taps.data(), kLanes, kLanes, down.extent(), across.extent()}, spectrum);
      for (size_t column = 0; column < problem_.columns(); ++column) {
        Complex* values = spectrum + column * column_step_;
        transform_column_(values);
        for (size_t y = 0; y < height_; ++y)
          reinterpret_cast<Complex*>(packed)[(column * height_ + y) * depth + i] = values[y] * scale;
      }
    }
  }

  void convolve_depthwise(const float* input, size_t tile, size_t vector, const float* packed,
                          const float* bias, const Epilogue& epilogue, float* scratch) const override {
    auto* spectrum = reinterpret_cast<Complex*>(scratch);
    const auto* weight = reinterpret_cast<const Complex*>(packed);
    transform_rows(patch_of(input, tile, vector), spectrum);
    for (size_t column = 0; column < problem_.columns(); ++column) {
      Complex* values = spectrum + column * column_step_;
      transform_column_(values);
      for (size_t y = 0; y < height_; ++y, ++weight) {
        prefetch_after(weight);
        values[y] = add_product({splat(0), splat(0)}, values[y].r, values[y].i, *weight);
      }
      transform_column_(values);
    }
    finish_tile(spectrum, tile, vector, bias, epilogue);
  }

  void transform_tile(const float* input, const Bundle& bundle, size_t tile, size_t channel_vector,
                      float* scratch) const override {
    auto* spectrum = reinterpret_cast<Complex*>(scratch);
    Complex* points = reinterpret_cast<Complex*>(bundle.spectra) + channel_vector * bundle.tiles + tile;
    const size_t point_step = problem_.channel_vectors() * bundle.tiles;
    transform_rows(patch_of(input, bundle.first_tile + tile, channel_vector), spectrum);
    for (size_t column = 0; column < problem_.columns(); ++column) {
      Complex* values = spectrum + column * column_step_;
      transform_column_(values);
      for (size_t y = 0; y < height_; ++y)
        points[(column * height_ + y) * point_step] = {values[y].r, values[y].i};
    }
  }

  void convolve_bundle(const Bundle& bundle, size_t filter_vector, const float* packed, const float* bias,
                       const Epilogue& epilogue, float* scratch) const override {
    auto* sums = reinterpret_cast<Complex*>(scratch);
    const size_t sums_step = problem_.columns() * column_step_;
    const size_t point_step = problem_.channel_vectors() * bundle.tiles;
    const ChannelRange channels = problem_.channels_for(filter_vector);
    for (size_t column = 0; column < problem_.columns(); ++column) {
      const ColumnProduct product{
          .spectra = reinterpret_cast<const Complex*>(bundle.spectra) + column * height_ * point_step,
          .point_step = point_step,
          .points = height_,
          .channels = channels,
          .weights = reinterpret_cast<const Complex*>(packed) + column * height_ * channels.count,
          .sums = sums + column * column_step_,
          .sums_step = sums_step};
      with_constant<1, kBundleTiles>(bundle.tiles, [&](auto tiles) { multiply_column<tiles>(product); });
      for (size_t tile = 0; tile < bundle.tiles; ++tile) transform_column_(product.sums + tile * sums_step);
    }
    for (size_t tile = 0; tile < bundle.tiles; ++tile)
      finish_tile(sums + tile * sums_step, bundle.first_tile + tile, filter_vector, bias, epilogue);
  }

 private:
  /// The dilated filters' taps for one of their products, as [y][x][filter]. A filter of another group has
  /// zeros.
  void gather_taps(const float* weights, size_t filter_vector, size_t product, std::span<float> taps) const {
    const ops::WindowAxis& down = problem_.vertical.window;
    const ops::WindowAxis& across = problem_.horizontal.window;
    const size_t group_channels = problem_.input.channels / problem_.groups;
    const size_t group_filters = problem_.output.channels / problem_.groups;
    const size_t first_channel = problem_.channels_for(filter_vector).first;
    std::ranges::fill(taps, 0);
    for (size_t lane = 0; lane < kLanes; ++lane) {
      const size_t filter = filter_vector * kLanes + lane;
      const size_t channel = problem_.is_depthwise() ? filter : first_channel + product;
      if (filter >= problem_.output.channels || channel / group_channels != filter / group_filters) continue;
      const float* tap =
          weights + (filter * group_channels + channel % group_channels) * down.kernel * across.kernel;
      for (int64_t y = 0; y < down.kernel; ++y) {
        for (int64_t x = 0; x < across.kernel; ++x)
          taps[(y * down.dilation * across.extent() + x * across.dilation) * kLanes + lane] = *tap++;
      }
    }
  }

  Corner corner_of(size_t tile) const {
    const size_t row = tile / problem_.horizontal.tiles();
    return {row / problem_.vertical.tiles(), row % problem_.vertical.tiles() * problem_.vertical.results,
            tile % problem_.horizontal.tiles() * problem_.horizontal.results};
  }

  Patch patch_of(const float* input, size_t tile, size_t vector) const {
    const Images& in = problem_.input;
    const ops::WindowAxis& down = problem_.vertical.window;
    const ops::WindowAxis& across = problem_.horizontal.window;
    const Corner corner = corner_of(tile);
    return {.plane = input + in.offset(corner.image, vector * kLanes),
            .pixel_step = in.block,
            .lanes = std::min(kLanes, in.stored_channels() - vector * kLanes),
            .height = down.input,
            .width = across.input,
            .top = static_cast<int64_t>(corner.top) * down.stride - down.pad_before,
            .left = static_cast<int64_t>(corner.left) * across.stride - across.pad_before};
  }

  /// Two real rows go through one transform as its real and imaginary parts, and their symmetry untangles
  /// them.
  void transform_rows(const Patch patch, Complex* spectrum) const {
    Line line;
    for (size_t y = 0; y < height_; y += 2) {
      patch.read_row(y, width_, line.values, &Complex::r);
      patch.read_row(y + 1, width_, line.values, &Complex::i);
      if (patch.has_row(y) || patch.has_row(y + 1)) transform_row_(line.values);
      for (size_t column = 0; column <= width_ / 2; ++column) {
        const Complex& value = line.values[column];
        const Complex& mirrored = line.values[column == 0 ? 0 : width_ - column];
        Complex* pair = spectrum + column * column_step_ + y;
        pair[0] = {hn::Add(value.r, mirrored.r), hn::Sub(value.i, mirrored.i)};
        pair[1] = {hn::Add(value.i, mirrored.i), hn::Sub(mirrored.r, value.r)};
      }
    }
  }

  /// Transforms the rows that are wanted, again two at a time, from a spectrum whose columns are done.
  void finish_tile(const Complex* spectrum, size_t tile, size_t vector, const float* bias,
                   const Epilogue& epilogue) const {
    const Images& out = problem_.output;
    const Corner corner = corner_of(tile);
    const size_t rows = std::min(problem_.vertical.results, out.height - corner.top);
    const size_t columns = std::min(problem_.horizontal.results, out.width - corner.left);
    const size_t stride = problem_.vertical.window.stride;
    Line line;
    for (size_t y = 0; y < rows; y += 2) {
      const size_t partner = std::min(y + 1, rows - 1);
      for (size_t column = 0; column <= width_ / 2; ++column) {
        const Complex& a = spectrum[column * column_step_ + y * stride];
        const Complex& b = spectrum[column * column_step_ + partner * stride];
        line.values[column == 0 ? 0 : width_ - column] = {hn::Add(a.r, b.i), hn::Sub(b.r, a.i)};
        line.values[column] = {hn::Sub(a.r, b.i), hn::Add(a.i, b.r)};
      }
      transform_row_(line.values);
      for (size_t row = y; row <= partner; ++row) {
        const size_t start =
            out.offset(corner.image, vector * kLanes, (corner.top + row) * out.width + corner.left);
        const auto part = row == y ? &Complex::r : &Complex::i;
        Register results[fft::kLongest];
        for (size_t x = 0; x < columns; ++x)
          results[x] = bare(hn::Add(line.values[x * problem_.across.stride].*part,
                                    hn::LoadU(kFloats, bias + vector * kLanes)));
        apply_epilogue(results, 0, epilogue, {start, 1, columns, 0, out.block},
                       Lanes::of(out, vector * kLanes, kLanes));
      }
    }
  }

  Problem problem_;
  size_t height_;
  size_t width_;
  size_t column_step_;
  LineTransform transform_column_;
  LineTransform transform_row_;
};

fft::Registers registers_of_target() { return {kLanes, kBundleTiles}; }

std::unique_ptr<const fft::Convolver> convolver_of_target(const Problem& problem) {
  return std::make_unique<VectorConvolver>(problem);
}

}  // namespace
}  // namespace graphopt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphopt::cpu {

HWY_EXPORT(registers_of_target);
HWY_EXPORT(convolver_of_target);

fft::Registers fft::registers() { return HWY_DYNAMIC_DISPATCH(registers_of_target)(); }

std::unique_ptr<const fft::Convolver> fft::make_convolver(const Problem& problem) {
  return HWY_DYNAMIC_DISPATCH(convolver_of_target)(problem);
}

}  // namespace graphopt::cpu
#endif
