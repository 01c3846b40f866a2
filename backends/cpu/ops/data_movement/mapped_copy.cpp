#include "cpu/ops/data_movement/mapped_copy.h"

#include <algorithm>

#include "cpu/ops/common/tasks.h"
#include "cpu/select/cost_model.h"

namespace graphopt::cpu {
namespace {

template <class Size>
void copy_listed(const std::byte* from, int64_t offset, std::span<const int64_t> listed, std::byte* to,
                 CopyLoop rows, Size size) {
  for (int64_t row = 0; row < rows.extent; ++row, offset += rows.from) {
    for (size_t i = 0; i < listed.size(); ++i)
      copy_bytes(from + (offset + listed[i]), to + row * rows.to + i * size, size);
  }
}

}  // namespace

std::optional<int64_t> MappedCopy::Axis::offset(int64_t position) const {
  if (position >= begin && position < end) return (position - begin) * stride;
  if (listed.empty()) return std::nullopt;
  return listed[position < begin ? position : position - (end - begin)];
}

MappedCopy::MappedCopy(const AxisMaps& maps, const AxisStrides& strides, const FillValue& fill)
    : fill_(fill), unit_(static_cast<int64_t>(fill.bytes)) {
  for (const AxisMap& map : maps) {
    const int64_t stride = strides[map.axis].value() * unit_;
    const int64_t first = map.first.value();
    Axis axis{map.extent.value(), map.step * stride, map.before, map.extent.value() - map.after, map.listed};
    for (int64_t& position : axis.listed) position = (position - first) * stride;
    start_ += first * stride;
    if (axis.is_affine() && !axes_.empty() && axes_.back().is_affine() &&
        axes_.back().stride == axis.stride * axis.extent) {
      const int64_t extent = axes_.back().extent * axis.extent;
      axes_.back() = {extent, axis.stride, 0, extent};
    } else if (!axis.is_affine() || axis.extent > 1) {
      axes_.push_back(std::move(axis));
    }
  }
  constexpr int64_t kLongEnough = 4096;  // Longer units copy no faster, and give fewer tasks.
  if (const Axis& last = axes_.back();
      last.is_affine() && last.stride == unit_ && last.extent * unit_ <= kLongEnough) {
    unit_ *= last.extent;
    axes_.pop_back();
  }
}

Phase MappedCopy::phase(int threads) && {
  constexpr double kListedPerMicrosecond = 2000;
  constexpr double kRowsPerMicrosecond = 150;
  size_t units = 1;
  for (const Axis& axis : axes_) units *= axis.extent;
  const size_t rows = units / axes_.back().extent;
  const double microseconds = streaming_microseconds(2 * units * unit_) +
                              product_of(rows, axes_.back().listed.size()) / kListedPerMicrosecond +
                              product_of(rows) / kRowsPerMicrosecond;
  return split(units, microseconds, threads,
               [copy = std::move(*this)](const KernelCall& call, size_t begin, size_t end) {
                 copy.run(call, static_cast<int64_t>(begin), static_cast<int64_t>(end));
               });
}

void MappedCopy::run(const KernelCall& call, int64_t unit, int64_t end) const {
  const int64_t columns = axes_.back().extent;
  for (int64_t row = unit / columns, first = unit % columns; unit < end; first = 0) {
    const int64_t count = std::min(end - unit, columns - first);
    const CopyLoop rows = band_from(row, count == columns ? (end - unit) / columns : 1);
    std::byte* to = call.outputs[0] + unit * unit_;
    if (const std::optional<int64_t> offset = row_offset(row)) {
      copy_band(call, *offset, rows, first, first + count, to);
    } else {
      fill_.write(call, to, rows.extent * count * unit_ / fill_.bytes);
    }
    row += rows.extent;
    unit += rows.extent * count;
  }
}

CopyLoop MappedCopy::band_from(int64_t row, int64_t most_rows) const {
  constexpr int64_t kBandBytes = 8192;
  const int64_t row_bytes = axes_.back().extent * unit_;
  if (axes_.size() == 1 || 2 * row_bytes > kBandBytes) return {1, 0, row_bytes};
  const Axis& down = axes_[axes_.size() - 2];
  const int64_t position = row % down.extent;
  if (position < down.begin || position >= down.end) return {1, 0, row_bytes};
  return {std::min({most_rows, down.end - position, kBandBytes / row_bytes}), down.stride, row_bytes};
}

std::optional<int64_t> MappedCopy::row_offset(int64_t row) const {
  int64_t sum = start_;
  for (size_t axis = axes_.size() - 1; axis-- > 0; row /= axes_[axis].extent) {
    const std::optional<int64_t> offset = axes_[axis].offset(row % axes_[axis].extent);
    if (!offset) return std::nullopt;
    sum += *offset;
  }
  return sum;
}

void MappedCopy::copy_band(const KernelCall& call, int64_t offset, CopyLoop rows, int64_t first, int64_t end,
                           std::byte* to) const {
  const Axis& axis = axes_.back();
  const std::byte* input = call.inputs[0];
  const auto copy_margin = [&](int64_t position, int64_t count, int64_t first_listed) {
    if (count <= 0) return;
    std::byte* target = to + (position - first) * unit_;
    if (axis.listed.empty()) return fill(call, target, rows, count);
    with_constant_size(unit_, [&](auto size) {
      copy_listed(input, offset, std::span(&axis.listed[first_listed], count), target, rows, size);
    });
  };
  const int64_t inner = std::max(first, axis.begin);
  const int64_t outer = std::max(first, axis.end);
  copy_margin(first, std::min(end, axis.begin) - first, first);
  if (const int64_t count = std::min(end, axis.end) - inner; count > 0) {
    copy_units(input + (offset + (inner - axis.begin) * axis.stride), to + (inner - first) * unit_, rows,
               {count, axis.stride, unit_}, unit_);
  }
  copy_margin(outer, end - outer, outer - (axis.end - axis.begin));
}

void MappedCopy::fill(const KernelCall& call, std::byte* to, CopyLoop rows, int64_t units) const {
  const auto width = static_cast<int64_t>(fill_.bytes);
  const int64_t count = units * unit_ / width;
  if (rows.extent == 1) return fill_.write(call, to, count);
  copy_units(fill_.in(call), to, {rows.extent, 0, rows.to}, {count, 0, width}, width);
}

}  // namespace graphopt::cpu
