#include "cpu/microkernels/formula/program.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace graphopt::cpu {
namespace {

/// Consecutive elements of the result.
struct Block {
  size_t row;
  size_t column;
  size_t columns;  ///< Of a whole row.
  size_t count;
  size_t padded;  ///< To whole vectors.
};

/// Fills a vector with one element.
void repeat(const std::byte* element, size_t bytes, std::byte* vector) {
  with_word_of(bytes, [&]<class Word>(Word word) {
    std::memcpy(&word, element, sizeof(word));
    std::fill_n(reinterpret_cast<Word*>(vector), kMostVectorBytes / sizeof(word), word);
  });
}

/// An input's elements for a block: in place if they lie in order, and otherwise gathered in the buffer.
ElementStream staged(ElementRows input, size_t bytes, const Block& block, std::byte* buffer) {
  input.data += block.row * input.row_step * bytes;
  const std::byte* first = input.data + block.column * input.column_step * bytes;
  if (block.column + block.count <= block.columns || input.are_regular(block.columns)) {
    if (input.column_step == 0) {
      repeat(first, bytes, buffer);
      return {buffer, 0};
    }
    if (block.count == block.padded) return {first, 1};
  }
  gather_rows(input, bytes, block.columns, block.column, block.count, buffer);
  // A real element cannot cause an error, or a slow path, that the block does not have anyway.
  const size_t padding = block.padded - block.count;
  if (padding > 0) gather_rows({first, 0, 0}, bytes, padding, 0, padding, buffer + block.count * bytes);
  return {buffer, 1};
}

}  // namespace

double FormulaProgram::fma_cycles_per_element() const {
  double cycles = 0;
  for (const Step& step : steps_) cycles += step.loop.fma_cycles / static_cast<double>(step.loop.lanes);
  return cycles;
}

bool FormulaProgram::is_vectorized() const {
  return std::ranges::all_of(steps_, [](const Step& step) { return step.loop.lanes > 1; });
}

void FormulaProgram::run(std::span<const ElementRows> inputs, std::byte* result, size_t rows,
                         size_t columns) const {
  alignas(kMostVectorBytes) std::array<std::byte, kStackBytes> stack;
  const auto buffer = [&](size_t index) { return &stack[index * buffer_bytes_]; };
  std::array<ElementStream, kMostValues> values;
  for (const Constant& constant : constants_) values[constant.value] = {constant.lanes.data(), 0};
  for (const Step& step : steps_) values[step.value] = {buffer(step.buffer), 1};

  const auto is_regular = [&](const ElementRows& input) { return rows == 1 || input.are_regular(columns); };
  const bool is_one_row = std::ranges::all_of(inputs, is_regular);

  Block block{.row = 0, .column = 0, .columns = columns};
  for (size_t left = rows * columns; left > 0; left -= block.count) {
    // One step that reads its inputs in place needs no buffer, so its block may be the rest of a row.
    const size_t most =
        steps_.size() == 1 ? std::max(is_one_row ? left : columns - block.column, block_) : block_;
    // Only the last few elements are padded.
    block.count = left < lanes_ ? left : std::min(left, most) & ~(lanes_ - 1);
    block.padded = std::max(block.count, lanes_);
    for (size_t i = 0; i < inputs.size(); ++i)
      values[i] = staged(inputs[i], input_bytes_[i], block, buffer(i));

    const bool is_whole = block.count == block.padded;
    for (const Step& step : steps_) {
      const auto [a, b, c, d] = step.operands;
      std::byte* target = is_whole && &step == &steps_.back() ? result : buffer(step.buffer);
      step.loop.run({step.primitive, {values[a], values[b], values[c], values[d]}, target, block.padded});
    }
    if (!is_whole) std::memcpy(result, buffer(steps_.back().buffer), block.count * result_bytes_);

    result += block.count * result_bytes_;
    block.column += block.count;
    if (block.column < columns) continue;
    block.row += block.column / columns;
    block.column %= columns;
  }
}

}  // namespace graphopt::cpu
