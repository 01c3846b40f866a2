#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include "base/rounding.h"
#include "cpu/ops/common/tasks.h"
#include "threading/synchronization_cost.h"

namespace graphopt::cpu {

/// Some rows and columns of one result in a batch of GEMMs.
struct GemmBlock {
  size_t matrix;
  Share rows;
  Share columns;
};

/// Cuts the results of a batch of GEMMs into blocks, each of which packs its own operands.
class GemmBlocks {
 public:
  /// The rows or the columns. A block begins at a multiple of `grain`.
  struct Axis {
    Axis(size_t extent, size_t longest, size_t step)
        : length(extent),
          grain(step),
          grains(divide_up(extent, step)),
          parts(divide_up(grains, std::max<size_t>(longest / step, 1))) {}

    size_t longest() const { return std::min(divide_up(grains, parts) * grain, length); }
    bool can_be_cut() const { return parts < grains; }
    Share part(size_t index) const {
      const Share share(grains, parts, index);
      return {share.begin * grain, std::min(share.end * grain, length)};
    }

    size_t length;
    size_t grain;
    size_t grains;
    size_t parts;
  };

  /// Makes the blocks smaller until the threads get about equally many.
  GemmBlocks(size_t count, Axis rows, Axis columns, double microseconds, int threads)
      : count_(count), rows_(rows), columns_(columns), microseconds_(microseconds), threads_(threads) {
    constexpr size_t kEnoughPerThread = 8;
    const size_t used = threads_worth(microseconds, threads);
    while (size() % used != 0 && size() < kEnoughPerThread * used &&
           (rows_.can_be_cut() || columns_.can_be_cut())) {
      const bool cuts_rows =
          rows_.can_be_cut() && (!columns_.can_be_cut() || rows_.longest() > columns_.longest());
      ++(cuts_rows ? rows_ : columns_).parts;
    }
  }

  size_t most_rows() const { return rows_.longest(); }
  size_t most_columns() const { return columns_.longest(); }

  /// Calls body(call, block, scratch) for each block. Its results must not depend on the blocks.
  template <class Body>
  target::Phase phase(size_t scratch_bytes, Body body) const {
    const size_t tasks = target::tasks_for(size(), microseconds_, threads_);
    return {.tasks = tasks,
            .microseconds = microseconds_,
            .thread_scratch_bytes = scratch_bytes,
            .run = [blocks = *this, tasks, body = std::move(body)](const target::KernelCall& call,
                                                                   const target::Task& task) {
              const Share share(blocks.size(), tasks, task.index);
              for (size_t i = share.begin; i < share.end; ++i) body(call, blocks.at(i), task.scratch);
            }};
  }

 private:
  size_t size() const { return count_ * rows_.parts * columns_.parts; }

  GemmBlock at(size_t index) const {
    if (size() == count_) return {index, {0, rows_.length}, {0, columns_.length}};
    const size_t band = index / columns_.parts;
    return {band / rows_.parts, rows_.part(band % rows_.parts), columns_.part(index % columns_.parts)};
  }

  size_t count_;
  Axis rows_;
  Axis columns_;
  double microseconds_;
  int threads_;
};

}  // namespace graphopt::cpu
