#include "cpu/ops/elementwise/broadcasting.h"

#include <array>

#include "cpu/select/layouts.h"

namespace graphopt::cpu {
namespace {

/// A plain operand serves in any region if its channels are neighbours, or if it has just one.
bool may_stay_plain(const ir::Type& operand, const ir::Type& result) {
  const ir::Dims& dims = operand.dims();
  const size_t spatial = result.rank() - 2;
  if (dims.size() <= spatial) return true;
  const auto channels = dims.end() - spatial - 1;
  return *channels == 1 || product(channels + 1, dims.end()) == 1;
}

/// Some of a nest's loops, from `first` on, through which one operand moves by equal steps.
struct EvenLoops {
  EvenLoops(const LoopNest& nest, size_t operand, size_t first) : end(first) {
    for (; end < nest.depth(); extent *= nest.extent(end++)) {
      if (extent == 1) step = nest.step(operand, end);
      if (nest.extent(end) > 1 && nest.step(operand, end) != step * extent) break;
    }
  }

  size_t end;
  size_t extent = 1;
  size_t step = 0;
};

/// A table has the offsets within the innermost loops, and within some iterations of the last of those.
template <class Word>
void gather_by_table(const LoopNest& nest, size_t operand, const std::byte* data, size_t position,
                     size_t count, std::byte* buffer) {
  constexpr size_t kMostOffsets = 256;
  std::array<size_t, kMostOffsets> offsets{};
  size_t known = 1;
  size_t iteration = 1;  // The elements in one iteration of the last loop,
  size_t whole = 1;      // and in all.
  for (size_t loop = 0; loop < nest.depth() && whole <= kMostOffsets / 2; ++loop) {
    iteration = whole;
    whole *= nest.extent(loop);
    const size_t step = nest.step(operand, loop);
    for (; known < std::min(whole, kMostOffsets); ++known) offsets[known] = offsets[known - iteration] + step;
  }
  auto* to = reinterpret_cast<Word*>(buffer);
  for (const size_t end = position + count; position < end;) {
    const size_t first = position % iteration;
    const size_t length = std::min({end - position, known - first, whole - position % whole});
    const Word* from = reinterpret_cast<const Word*>(data) + nest.offset(operand, position - first);
    for (const size_t offset : std::span(offsets).subspan(first, length)) *to++ = from[offset];
    position += length;
  }
}

}  // namespace

bool gains_from_strides(const ir::Type& result) {
  constexpr int64_t kShortestRow = 16;
  return result.layout() == Layout::Plain && result.rank() > 0 &&
         (!result.dims().back().is_static() || result.dims().back().at_least(kShortestRow));
}

std::optional<LayoutOffer> offer_broadcasting(const Node& node, Layout region,
                                              std::span<const size_t> inputs) {
  const ir::Type& result = node.output()->type();
  LayoutOffer offer = offer_through(node, region);
  if (region == Layout::Plain) return offer;
  for (const size_t i : inputs) {
    const ir::Value& operand = *node.input(i);
    const bool can_join = operand.type().rank() == result.rank() && operand.dims()[1] == result.dims()[1] &&
                          fills_layout(operand.type(), region);
    const bool stays = may_stay_plain(operand.type(), result) && (operand.constant() || !can_join);
    if (!stays && !can_join) return std::nullopt;
    offer.inputs[i] = stays ? Layout::Plain : region;
  }
  return offer;
}

PerAxis plain_strides_within(std::span<const int64_t> extents, std::span<const int64_t> own_strides,
                             const ir::Type& result) {
  PerAxis strides = broadcasting_strides(extents, result.rank(), own_strides);
  if (result.layout() == Layout::ChannelsLast) {
    std::rotate(strides.begin() + 1, strides.begin() + 2, strides.end());
  } else if (result.layout() != Layout::Plain) {
    const int64_t channel = strides[1];
    strides.push_back(channel);
    strides[1] *= block_size(result.layout());
  }
  return strides;
}

PerAxis input_strides_within(const Operands& operands, size_t input) {
  const ir::Type& type = operands.input(input);
  if (type.layout() == Layout::Plain)
    return plain_strides_within(logical_extents(type), operands.strides(input), operands.output());
  const PerAxis extents = physical_extents(type);
  return broadcasting_strides(extents, extents.size());
}

ElementRows joined_rows(const LoopNest& nest, size_t operand, const std::byte* data, size_t bytes,
                        size_t position, size_t count, std::byte* buffer) {
  constexpr size_t kShortestCopy = 64;
  const EvenLoops row(nest, operand, 0);
  const EvenLoops rows(nest, operand, row.end);
  if (row.step <= 1 && row.end == nest.depth()) return {data + position * row.step * bytes, 0, row.step};
  // Seen by itself, an operand often has long rows, or repeats a short one.
  const size_t plane = row.extent * rows.extent;
  if (row.step <= 1 && (rows.step == 0 ? plane : row.extent) >= kShortestCopy) {
    for (size_t done = 0, length = 0; done < count; done += length, position += length) {
      const size_t column = position % row.extent;
      length = std::min(count - done, plane - position % plane);
      gather_rows({data + nest.offset(operand, position - column) * bytes, rows.step, row.step}, bytes,
                  row.extent, column, length, buffer + done * bytes);
    }
    return {buffer, 0, 1};
  }
  with_word_of(
      bytes, [&]<class Word>(Word) { gather_by_table<Word>(nest, operand, data, position, count, buffer); });
  return {buffer, 0, 1};
}

}  // namespace graphopt::cpu
