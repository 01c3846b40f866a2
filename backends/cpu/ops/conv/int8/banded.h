#pragma once

#include <memory>
#include <vector>

#include "cpu/microkernels/int8/gemm.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/conv/int8/problem.h"
#include "cpu/select/registry.h"

// The base of our int8 convolutions. Each task takes a band of output rows and some of the filters.

namespace graphopt::cpu::int8 {

/// Neighbouring filters of one group, which form one panel of B.
struct Panel {
  size_t first_filter;
  size_t filters;
  size_t vectors;
  size_t first_vector;  ///< Among those of all panels.
};

std::vector<Panel> cut_into_panels(const Problem& problem);

/// The FMA cycles of one 32-bit word of A times one vector of B.
double fma_cycles_per_word(Dot dot);

/// Weights in panels, each with `words` words for every filter, and then the sum of every filter's weights.
class PrepackedWeights {
 public:
  /// `arrange` turns the weights of a filter into its words.
  PrepackedWeights(const Problem& problem, const std::vector<Panel>& panels, std::string_view form,
                   size_t words, absl::FunctionRef<void(const int16_t*, int32_t*)> arrange, Workers workers);

  const int32_t* words_of(const Panel& panel) const { return data() + panel.first_vector * lanes_ * words_; }
  const int32_t* sums_of(const Panel& panel) const {
    return data() + (vectors_ * words_ + panel.first_vector) * lanes_;
  }

 private:
  const int32_t* data() const { return reinterpret_cast<const int32_t*>(bytes_.get()); }

  size_t lanes_;
  size_t vectors_;
  size_t words_;
  std::shared_ptr<const std::byte> bytes_;
};

/// How the work is split into tasks.
struct Bands {
  /// Bands have about `wanted_rows`, in multiples of `grain`.
  Bands(const Problem& problem, size_t panels, size_t wanted_rows, size_t grain, Workers workers);

  size_t tasks() const { return images * per_image * parts; }

  size_t images;
  size_t rows;
  size_t per_image;
  size_t parts = 1;  ///< Of the panels.
};

struct Band {
  size_t image;
  Share rows;
  std::span<const Panel> panels;
};

/// A padded copy of the input that a band reads: as uint8, or as int16 with the zero point subtracted.
struct PaddedBand {
  size_t element_bytes;
  size_t width;  ///< In pixels.
  size_t pixel_bytes;

  PaddedBand(const Problem& problem, size_t bytes, size_t results_across)
      : element_bytes(bytes),
        width(problem.across.reach(results_across)),
        pixel_bytes(problem.input.channels * bytes) {}

  size_t row_bytes() const { return width * pixel_bytes; }

  /// Includes slack for a microkernel that reads past the end.
  size_t bytes_for(const Problem& problem, size_t result_rows) const;

  void fill(const Problem& problem, const uint8_t* image, U8QuantParams params, Share result_rows,
            std::byte* to) const;
};

class BandedKernel : public target::OpaqueKernel {
 public:
  void run(const KernelCall& call) const final;

 protected:
  BandedKernel(Problem problem, std::vector<Panel> panels, Bands bands, Workers workers);

  void reserve_for_each_thread(size_t bytes);

  /// `image` is the band's own.
  virtual void compute(const Band& band, const uint8_t* image, U8QuantParams params,
                       const Requantization& epilogue, std::byte* scratch) const = 0;

  Problem problem_;
  std::vector<Panel> panels_;
  Bands bands_;

 private:
  size_t quantized_bytes() const;
  void apply_int8_steps(const KernelCall& call, const Band& band) const;

  Workers workers_;
  size_t thread_bytes_ = 0;
};

}  // namespace graphopt::cpu::int8
