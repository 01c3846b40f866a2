#include "gpu/codegen/indices.h"

#include <algorithm>

namespace graphopt::gpu::codegen {

Index load_index(Writer& writer, const TensorView& indices, const Position& at, const Extent& size) {
  const std::string given = writer.load_one(indices, at);
  const std::string index = writer.variable("i64", "index", text("{0} < 0 ? {0} + {1} : {0}", given, size));
  writer.when(text("{0} < 0 || {0} >= {1}", index, size), [&] {
    writer.raise_fault();
    writer.line("{} = 0;", index);
  });
  return Index("(u32)" + index);
}

std::string index_fault(const Extents& sizes) {
  return text("an index is out of range for the size{} {}", sizes.size() > 1 ? "s" : "",
              join(values_of(sizes), ", "));
}

IndexTuples::IndexTuples(TensorView indices, const Extents& data, size_t batch_rank)
    : tuples_(std::move(indices)),
      member_stride_(tuples_.strides.back()),
      batch_rank_(batch_rank),
      sizes_(data.begin() + batch_rank, data.begin() + batch_rank + tuples_.shape.back().value()) {
  tuples_.shape.pop_back();
  tuples_.strides.pop_back();
}

TensorView IndexTuples::slices_of(const TensorView& data, const Extents& space) const {
  TensorView slices = data;
  slices.shape = space;
  slices.strides.assign(space.size(), 0);
  std::copy_n(data.strides.begin(), batch_rank_, slices.strides.begin());
  std::copy(data.strides.begin() + batch_rank_ + sizes_.size(), data.strides.end(),
            slices.strides.begin() + tuples_.shape.size());
  for (size_t i = 0; i < sizes_.size(); ++i) add_axis(slices, sizes_[i], data.strides[batch_rank_ + i]);
  return slices;
}

Walk IndexTuples::walk(const TensorView& slices) const {
  return {slices.shape, axes_between(slices.shape.size() - sizes_.size(), slices.shape.size())};
}

Index IndexTuples::load(Writer& writer, const Position& at) const {
  Index step;
  TensorView member = tuples_;
  for (const Extent& size : sizes_) {
    step = step * size + load_index(writer, member, at, size);
    member.origin += member_stride_;
  }
  return writer.let("slice", step);
}

}  // namespace graphopt::gpu::codegen
