#pragma once

#include <cstdint>
#include <string>

#include "gpu/codegen/writer.h"

// Indices that a tensor holds. One that is out of range raises the Fault and counts as 0, so that the kernel
// keeps within its buffers.

namespace graphopt::gpu::codegen {

/// A negative one counts from the end of an axis of this size.
Index load_index(Writer& writer, const TensorView& indices, const Position& at, const Extent& size);

/// What the Fault means, for indices into axes of these sizes.
std::string index_fault(const Extents& sizes);

/// The indices of GatherND and ScatterND. Their last axis holds a tuple, which picks a slice of the data.
class IndexTuples {
 public:
  /// The first `batch_rank` axes are common to the indices and the data.
  IndexTuples(TensorView indices, const Extents& data, size_t batch_rank = 0);

  /// Of the data's axes that a tuple indexes.
  const Extents& sizes() const { return sizes_; }

  /// The data as a view of `space`, which has the axes of the tuples and then those of a slice. The indexed
  /// axes follow them.
  TensorView slices_of(const TensorView& data, const Extents& space) const;

  /// Through the indexed axes of such a view.
  Walk walk(const TensorView& slices) const;

  /// Whether each `lanes` steps of a walk through `space` have one tuple.
  bool serves_lanes(const Walk& walk, int64_t lanes) const {
    return walk.resting_steps(tuples_.strides) % lanes == 0;
  }

  /// The step of walk() which the tuple at this position names.
  Index load(Writer& writer, const Position& at) const;

 private:
  TensorView tuples_;  // Without the last axis.
  Extent member_stride_;
  size_t batch_rank_;
  Extents sizes_;
};

}  // namespace graphopt::gpu::codegen
