#include "cpu/ops/image/axis_taps.h"

#include <algorithm>

#include "platform/memory.h"
#include "tensor/sizes.h"

namespace graphopt::cpu {

void TapTable::apply(const float* x, size_t first, size_t count, size_t length, float* y) const {
  const size_t start = (first - first_position) * per_position;
  if (exact_weights == nullptr) return blend(x, taps + start, per_position, count, length, y);
  for (size_t own = start; own < start + count * per_position; own += per_position) {
    for (size_t i = 0; i < length; ++i) {
      double sum = 0;
      for (size_t tap = own; tap < own + per_position && exact_weights[tap] != 0; ++tap)
        sum += x[taps[tap].offset + i] * exact_weights[tap];
      *y++ = static_cast<float>(sum);
    }
  }
}

AxisTaps::AxisTaps(const ops::Resize& op, const ops::Resize::Axis* changed, size_t positions, size_t step,
                   bool is_exact)
    : op_(&op),
      axis_(changed != nullptr ? std::optional(*changed) : std::nullopt),
      step_(step),
      is_exact_(is_exact),
      most_(changed != nullptr ? op.most_taps(*changed) : 2),
      block_(positions) {
  constexpr size_t kMostKeptTaps = 32768;  // Enough for a cubic filter across a 4K image.
  constexpr size_t kTapsInABlock = 4096;
  if (positions * most_ > kMostKeptTaps) {
    block_ = std::max<size_t>(kTapsInABlock / most_, 1);
    return;
  }
  memory_ = allocate_bytes(table_bytes());
  kept_ = compute(0, positions, memory_.get());
}

size_t AxisTaps::table_bytes() const {
  return round_up(
      most_ * (sizeof(ops::Resize::Tap) + block_ * (sizeof(Tap) + (is_exact_ ? sizeof(double) : 0))),
      kAlignment);
}

TapTable AxisTaps::compute(size_t first, size_t count, std::byte* memory) const {
  auto* own = reinterpret_cast<ops::Resize::Tap*>(memory);
  auto* taps = reinterpret_cast<Tap*>(own + most_);
  double* exact_weights = is_exact_ ? reinterpret_cast<double*>(taps + count * most_) : nullptr;
  TapTable table{.first_position = first, .taps = taps, .exact_weights = exact_weights};

  // A position with more taps than those before it is rare, and starts the table again.
  for (size_t i = 0; i < count;) {
    const auto position = static_cast<int64_t>(first + i);
    own[0] = {position, 1};
    const size_t found = axis_ ? op_->write_taps(position, *axis_, own) : 1;
    if (found > table.per_position) {
      table.per_position = found;
      i = 0;
      continue;
    }
    for (size_t tap = 0, place = i++ * table.per_position; tap < table.per_position; ++tap, ++place) {
      const size_t offset = found == 0 ? 0 : own[std::min(tap, found - 1)].source * step_;
      const double weight = tap < found ? own[tap].weight : 0;
      taps[place] = {offset, static_cast<float>(weight)};
      if (is_exact_) exact_weights[place] = weight;
      table.lowest = std::min(table.lowest, offset);
      table.highest = std::max(table.highest, offset);
    }
  }
  return table;
}

}  // namespace graphopt::cpu
