#pragma once

#include <cstddef>
#include <memory>

#include "cpu/microkernels/common/geometry.h"
#include "cpu/microkernels/f32/epilogue.h"
#include "ops/common/window.h"

// Convolution by overlap-save. The image is cut into overlapping tiles. A tile's spectrum times a filter's is
// the spectrum of their circular convolution, of which the results that did not wrap around are kept. Each
// lane of a vector is a channel, from the first transform to the last.

namespace graphopt::cpu::fft {

/// No transform is longer.
inline constexpr size_t kLongest = 256;

/// The register tile of the microkernel for this processor.
struct Registers {
  size_t lanes;
  size_t tiles;  ///< The most whose sums are kept at once.
};
Registers registers();

/// How the tiles lie along one axis.
struct Axis {
  ops::WindowAxis window;
  size_t length;   ///< Of the transform: even, or 1 down the columns.
  size_t results;  ///< That a tile gives.

  size_t tiles() const { return (window.output + results - 1) / results; }
};

struct Problem : ConvShape {
  size_t lanes;
  Axis vertical;
  Axis horizontal;

  size_t tiles() const { return output.count * vertical.tiles() * horizontal.tiles(); }
  size_t channel_vectors() const { return (input.channels + lanes - 1) / lanes; }
  size_t filter_vectors() const { return (output.stored_channels() + lanes - 1) / lanes; }

  /// The spectrum of a real image mirrors itself, so about half of its columns are kept.
  size_t columns() const { return horizontal.length / 2 + 1; }
  size_t points() const { return columns() * vertical.length; }

  /// The floats of a vector of spectra while it is transformed. Each column has a spare value: the partner of
  /// a lone row, and a reason for columns not to compete for a cache set.
  size_t spectrum_floats() const { return columns() * (vertical.length + 1) * 2 * lanes; }

  ChannelRange channels_for(size_t filter_vector) const { return channels_of(filter_vector * lanes, lanes); }

  /// The products in each of a filter vector's sums.
  size_t depth_of(size_t filter_vector) const {
    return is_depthwise() ? 1 : channels_for(filter_vector).count;
  }
};

/// Neighbouring tiles that are multiplied together, with their spectra as [point][channel vector][tile].
struct Bundle {
  size_t first_tile;
  size_t tiles;
  float* spectra;
};

/// A problem's parts, each for one thread. Complex values are a vector of real parts and one of imaginary
/// parts. `scratch` is room for a spectrum, or for one of each tile of a bundle.
class Convolver {
 public:
  virtual ~Convolver() = default;

  /// Packs one vector of the plain `weights` as [point][depth].
  virtual void transform_filters(const float* weights, size_t filter_vector, float* packed) const = 0;

  /// Takes one tile of a depthwise convolution all the way.
  virtual void convolve_depthwise(const float* input, size_t tile, size_t vector, const float* packed,
                                  const float* bias, const Epilogue& epilogue, float* scratch) const = 0;

  /// The others take two rounds: this one fills the bundle,
  virtual void transform_tile(const float* input, const Bundle& bundle, size_t tile, size_t channel_vector,
                              float* scratch) const = 0;

  /// and this one makes a vector of its results.
  virtual void convolve_bundle(const Bundle& bundle, size_t filter_vector, const float* packed,
                               const float* bias, const Epilogue& epilogue, float* scratch) const = 0;
};

std::unique_ptr<const Convolver> make_convolver(const Problem& problem);

}  // namespace graphopt::cpu::fft
