#include "cpu/microkernels/formula/rows.h"

#include <algorithm>

namespace graphopt::cpu {
namespace {

template <class Word>
void gather_words(const ElementRows& rows, size_t columns, size_t column, size_t count, std::byte* to) {
  const auto* row = reinterpret_cast<const Word*>(rows.data);
  auto* words = reinterpret_cast<Word*>(to);
  const size_t period = rows.row_step == 0 ? std::min(columns, count) : count;
  for (size_t done = 0; done < period; row += rows.row_step, column = 0) {
    const size_t length = std::min(period - done, columns - column);
    if (rows.column_step == 0) {
      std::fill_n(words + done, length, *row);
    } else {
      std::copy_n(row + column, length, words + done);
    }
    done += length;
  }
  // A repeated row may be very short, so each copy doubles what is there.
  for (size_t done = period; done < count; done *= 2)
    std::copy_n(words, std::min(done, count - done), words + done);
}

}  // namespace

void gather_rows(const ElementRows& rows, size_t bytes, size_t columns, size_t column, size_t count,
                 std::byte* to) {
  with_word_of(bytes, [&]<class Word>(Word) { gather_words<Word>(rows, columns, column, count, to); });
}

}  // namespace graphopt::cpu
