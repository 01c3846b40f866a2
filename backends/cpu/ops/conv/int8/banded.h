#pragma once

#include <span>
#include <vector>

#include "cpu/ops/common/tasks.h"
#include "cpu/ops/conv/int8/weights.h"
#include "cpu/select/registry.h"

// The base of our int8 convolutions. Each task takes a band of output rows and some of the filters.

namespace graphopt::cpu::int8 {

/// The FMA cycles of one 32-bit word of A times one vector of B.
double fma_cycles_per_word(Dot dot);

/// How the work is split into tasks.
struct Bands {
  struct Wish {
    size_t rows;
    size_t grain;         ///< A band's rows are a multiple of it.
    double microseconds;  ///< Of all the work.
  };

  Bands(const ConvShape& shape, size_t panels, const Wish& wish, size_t threads);

  size_t tasks() const { return images * per_image * parts; }

  size_t images;
  size_t rows = 0;
  size_t per_image = 0;
  size_t parts = 1;  ///< Of the panels.
};

/// One task, and the memory of its call.
struct Band {
  size_t image;
  Share rows;
  std::span<const Panel> panels;
  const uint8_t* input;  ///< The band's own image.
  U8QuantParams params;
  Requantization epilogue;
};

/// A padded copy of the input that a band reads: as uint8, or as int16 with the zero point subtracted.
struct PaddedBand {
  size_t element_bytes;
  size_t width;  ///< In pixels.
  size_t pixel_bytes;

  PaddedBand(const ConvShape& shape, size_t bytes, size_t results_across)
      : element_bytes(bytes),
        width(shape.across.reach(results_across)),
        pixel_bytes(shape.input.channels * bytes) {}

  size_t row_bytes() const { return width * pixel_bytes; }

  /// Includes slack for a microkernel that reads past the end.
  size_t bytes_for(const ConvShape& shape, size_t result_rows) const;

  void fill(const ConvShape& shape, const uint8_t* image, U8QuantParams params, Share result_rows,
            std::byte* to) const;
};

class BandedKernel : public target::Kernel {
 protected:
  BandedKernel(Problem problem, const KernelContext& context);

  /// Each task calls compute(tiling, band, scratch). The tiling has a `shape` and its `bands`.
  template <class Tiling, class Compute>
  BoundKernel bind_bands(const Tiling& tiling, const Work& work, size_t thread_bytes, Compute compute) const {
    BoundKernel bound = quantize_input(tiling.shape);
    bound.phases.push_back(
        {.tasks = tiling.bands.tasks(),
         .microseconds = microseconds(work, 1, 1),
         .thread_scratch_bytes = thread_bytes,
         .run = [this, tiling, compute = std::move(compute)](const KernelCall& call, const Task& task) {
           const Band band = band_of(call, tiling.shape, tiling.bands, task.index);
           compute(tiling, band, task.scratch);
           if (problem_.int8_steps.size() > 0) apply_int8_steps(call, tiling.shape.output, band);
         }});
    return bound;
  }

  Problem problem_;
  std::vector<Panel> panels_;
  KernelContext context_;

 private:
  /// No phases unless the input is float32.
  BoundKernel quantize_input(const ConvShape& shape) const;
  Band band_of(const KernelCall& call, const ConvShape& shape, const Bands& bands, size_t task) const;
  void apply_int8_steps(const KernelCall& call, const Images& output, const Band& band) const;
};

}  // namespace graphopt::cpu::int8
