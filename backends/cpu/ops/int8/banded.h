#pragma once

#include <memory>
#include <vector>

#include "cpu/microkernels/int8/gemm.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/int8/problem.h"
#include "cpu/select/algorithm.h"

// What our integer convolutions share: each task takes a band of the result's rows and some of the filters.

namespace graphopt::cpu::integer {

/// Neighbouring filters of one group, which the matrix product takes together.
struct Panel {
  size_t first_filter;
  size_t filters;
  size_t vectors;
  size_t first_vector;  ///< Among those of all panels.
};

std::vector<Panel> cut_into_panels(const Problem& problem);

/// The slots of one word of a row with one vector.
double slots_per_word(Dot dot);

/// Weights in panels, each with `words` words for every filter, and then the sum of every filter's weights.
class PackedWeights {
 public:
  /// `arrange` turns the weights of a filter into its words.
  PackedWeights(const Problem& problem, const std::vector<Panel>& panels, std::string_view form, size_t words,
                absl::FunctionRef<void(const int16_t*, int32_t*)> arrange, Workers workers);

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

/// How the work is cut up.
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

/// A copy of the input that a band reads, with its padding, as unsigned bytes or as 16-bit steps.
struct Staging {
  size_t element_bytes;
  size_t width;  ///< In pixels.
  size_t pixel_bytes;

  Staging(const Problem& problem, size_t bytes, size_t results_across)
      : element_bytes(bytes),
        width(problem.across.reach(results_across)),
        pixel_bytes(problem.input.channels * bytes) {}

  size_t row_bytes() const { return width * pixel_bytes; }

  /// With room for a kernel to read too far.
  size_t bytes_for(const Problem& problem, size_t result_rows) const;

  void fill(const Problem& problem, const uint8_t* image, Code code, Share result_rows, std::byte* to) const;
};

class BandedKernel : public target::Kernel {
 public:
  void run(const KernelCall& call) const final;

 protected:
  BandedKernel(Problem problem, std::vector<Panel> panels, Bands bands, Workers workers);

  void reserve_for_each_thread(size_t bytes);

  /// `image` is the band's own.
  virtual void compute(const Band& band, const uint8_t* image, Code code, const Finish& finish,
                       std::byte* scratch) const = 0;

  Problem problem_;
  std::vector<Panel> panels_;
  Bands bands_;

 private:
  size_t quantized_bytes() const;
  void apply_byte_steps(const KernelCall& call, const Band& band) const;

  Workers workers_;
  size_t thread_bytes_ = 0;
};

}  // namespace graphopt::cpu::integer
