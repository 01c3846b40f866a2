#include "cpu/ops/image/tap_filter.h"

#include <algorithm>
#include <cmath>

#include "base/rounding.h"
#include "platform/memory.h"

namespace graphopt::cpu {

template <class T>
TapFilter<T>::TapFilter(const ops::Resize& op, const ops::Resize::Axis& axis, bool is_cropped_in_runs)
    : op_(op),
      axis_(axis),
      is_cropped_in_runs_(is_cropped_in_runs),
      room_(op.most_taps(axis)),
      block_(axis.output) {
  constexpr size_t kMostKeptTaps = 32768;  // Enough for a cubic filter across a 4K image.
  constexpr size_t kTapsInABlock = 4096;
  if (block_ * room_ > kMostKeptTaps) {
    block_ = std::max<size_t>(kTapsInABlock / room_, 1);
  } else {
    kept_ = allocate_bytes(table_bytes());
  }
  if (!is_cropped_in_runs) update();
}

template <class T>
void TapFilter<T>::crop(double start, double end) {
  axis_.crop(start, end);
  update();
}

template <class T>
void TapFilter<T>::update() {
  if (kept_) table_ = compute(0, block_, kept_.get());
  inside_ = {0, static_cast<size_t>(axis_.output)};
  if (op_.coordinates != ops::Resize::Coordinates::Crop) return;
  while (inside_.size() > 0 && op_.extrapolates(inside_.begin, axis_)) ++inside_.begin;
  while (inside_.size() > 0 && op_.extrapolates(inside_.end - 1, axis_)) --inside_.end;
}

/// No tap is further from its position.
template <class T>
double TapFilter<T>::radius() const {
  return std::max(static_cast<double>(room_ - 1) / 2, 1.0);
}

template <class T>
Share TapFilter<T>::reads(Share positions) const {
  const auto [low, high] =
      std::minmax({op_.locate(positions.begin, axis_), op_.locate(positions.end - 1, axis_)});
  const auto source = [&](double at) {
    return static_cast<size_t>(std::clamp(at, 0.0, static_cast<double>(axis_.input - 1)));
  };
  return {source(std::ceil(low - radius())), source(high + radius()) + 1};
}

template <class T>
size_t TapFilter<T>::most_reads(size_t positions) const {
  if (is_cropped_in_runs_) return axis_.input;
  const double slope =
      std::abs(op_.locate(axis_.output, axis_) - op_.locate(0, axis_)) / static_cast<double>(axis_.output);
  const double most = slope * static_cast<double>(positions) + 2 * radius() + 2;
  return static_cast<size_t>(std::min(most, static_cast<double>(axis_.input)));
}

template <class T>
double TapFilter<T>::taps() const {
  return std::max(static_cast<double>(room_) - 2, 1.0);
}

template <class T>
size_t TapFilter<T>::table_bytes() const {
  return round_up(
      room_ * sizeof(ops::Resize::Tap) + block_ * (room_ * sizeof(filters::Tap<T>) + sizeof(size_t)),
      kAlignment);
}

template <class T>
filters::TapTable<T> TapFilter<T>::compute(size_t first, size_t count, std::byte* memory) const {
  auto* own = reinterpret_cast<ops::Resize::Tap*>(memory);
  auto* taps = reinterpret_cast<filters::Tap<T>*>(own + room_);
  auto* counts = reinterpret_cast<size_t*>(taps + count * room_);
  for (size_t i = 0; i < count; ++i) {
    counts[i] = op_.write_taps(first + i, axis_, own);
    for (size_t tap = 0; tap < counts[i]; ++tap)
      taps[i * room_ + tap] = {static_cast<size_t>(own[tap].source), static_cast<T>(own[tap].weight)};
  }
  return {taps, counts, room_};
}

template <class T>
void TapFilter<T>::apply(const filters::Lines& lines, std::byte* scratch) const {
  const auto blend = filters::microkernels<T>().blend;
  if (kept_) return blend(lines, {table_.taps + lines.first * room_, table_.counts + lines.first, room_});
  for (size_t done = 0; done < lines.positions; done += block_) {
    filters::Lines part = lines;
    part.y += done * lines.inner * sizeof(T);
    part.first += done;
    part.positions = std::min(block_, lines.positions - done);
    blend(part, compute(part.first, part.positions, scratch));
  }
}

template class TapFilter<float>;
template class TapFilter<double>;

}  // namespace graphopt::cpu
