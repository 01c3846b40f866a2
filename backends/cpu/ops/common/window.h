#pragma once

#include <memory>
#include <optional>

#include "cpu/microkernels/common/geometry.h"
#include "cpu/select/registry.h"
#include "ops/common/window.h"

namespace graphopt::cpu {

/// Whether this layout keeps a whole vector of channels together, as our convolution and pooling microkernels
/// need.
bool suits_vectors(Layout layout);

/// A static tensor of rank 3 or 4; a signal is an image of one row.
Images images_of(const ir::Type& type, Layout layout);

/// A static tensor in its own layout, with all spatial axes as one row.
Images flat_images(const ir::Type& type);

/// The channels and layout of `images`, with the batch, height and width of a static type.
Images resized(const Images& images, const ir::Type& type);

/// Of a MaxPool, an AveragePool, an LpPool or a QuantizedAveragePool.
const ops::Window& pooling_attributes(const Node& node);

/// Whether its stride, dilation and padding are small enough for the kernels' 32-bit offsets.
bool is_modest(const ops::WindowAxis& axis);

/// Whether some window lies wholly in the padding.
bool misses_input(const ops::WindowAxis& axis);

/// How many taps of the window that begins at `start` lie before a position.
int64_t taps_before(const ops::WindowAxis& axis, int64_t start, int64_t position);

/// Nothing for other ranks, or beyond the sizes that the kernels' offsets can hold.
std::optional<Sliding> sliding_of(const ir::Type& input, const ir::Type& output,
                                  const ops::WindowGeometry& window, Layout layout);

/// The window of a convolution or a pooling, for images of any batch, height and width.
class SlidingWindow {
 public:
  /// Over the node's first input, with `attributes` from its op. Nothing if the channels are free, or where
  /// sliding_of() would refuse every size that the input may have.
  static std::optional<SlidingWindow> of(const Node& node, const ops::Window& attributes,
                                         const ops::Ints& kernel, Layout layout);

  /// With the typical value of each free size.
  const Sliding& typical() const { return typical_; }

  // These two take an input that has passed the op's shape rule.
  ops::WindowGeometry geometry_over(const Images& input) const;
  /// Nothing beyond the sizes that the kernels' offsets can hold.
  std::optional<Sliding> over(const Images& input) const;

  /// How many tiles of so many results cover the typical output. Along a free axis it is the mean over the
  /// sizes near the typical one, however that one happens to divide.
  size_t expected_tiles(size_t height, size_t width) const;

  bool has_free_height() const { return has_free_height_; }
  bool has_free_width() const { return has_free_width_; }

 private:
  SlidingWindow() = default;

  std::shared_ptr<const ops::Window> attributes_;
  Sliding typical_{};
  bool has_rows_ = false;  // A signal has none.
  bool has_free_height_ = false;
  bool has_free_width_ = false;
};

}  // namespace graphopt::cpu
