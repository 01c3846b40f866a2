#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cpu/microkernels/narrow/gemm.h"
#include "cpu/ops/conv/panels.h"

namespace graphopt::cpu {

/// The weights of a GEMM, prepacked in fewer than 32 bits: codes in blocks, or float32 weights that all fit
/// 16 bits exactly, as those of a float16 model or a bfloat16 checkpoint do.
class NarrowPanels {
 public:
  /// Nothing if the weights are neither.
  static std::optional<NarrowPanels> of(const Convolution& gemm, const std::vector<Panel>& panels,
                                        Workers workers);

  narrow::Panel operator[](size_t panel) const;

  /// Where a row of a panel lies, for prefetching.
  const std::byte* address(size_t panel, size_t row) const;

  size_t bytes() const { return first_columns_.back() * column_bytes_; }
  std::string_view name() const;

 private:
  NarrowPanels(const Convolution& gemm, const std::vector<Panel>& panels, narrow::Format format);

  void pack_halves(const Convolution& gemm, const std::vector<Panel>& panels, Workers workers);
  void pack_codes(const Convolution& gemm, const std::vector<Panel>& panels, Workers workers);

  narrow::Format format_;
  size_t lanes_;
  size_t bits_;
  size_t column_bytes_;
  size_t block_rows_ = 0;
  size_t blocks_ = 0;
  std::vector<size_t> first_columns_{0};  // Counted with their padding.
  std::shared_ptr<const std::byte> data_;
  std::shared_ptr<const std::byte> scales_;
  std::shared_ptr<const std::byte> zeros_;
};

}  // namespace graphopt::cpu
