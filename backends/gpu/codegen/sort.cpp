#include "gpu/codegen/sort.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "gpu/codegen/group_limits.h"
#include "gpu/codegen/scalars.h"

// A work-group sorts one chunk of a row in local memory, with a bitonic network. Further launches merge the
// sorted runs: each entry counts those before it with a binary search in each of the other runs. Both drop
// what cannot be among the first entries as early as they can.

namespace graphopt::gpu::codegen {
namespace {

constexpr int64_t kLongestChunk = 1024;
static_assert(kLongestChunk * (sizeof(uint64_t) + sizeof(uint32_t)) <= kMinLocalBytes);

/// The most runs that one launch merges.
constexpr int64_t kMostMergedRuns = 16;

/// Each row as sorted runs. The last may be shorter than the others.
struct SortedRuns {
  int64_t span;  ///< The entries that a run stands for.
  Extent size;   ///< Those that it keeps.
  Extent count;  ///< In a row.

  /// Nothing for the last stage, whose one run is the result.
  std::optional<SortEntries> entries;

  SortedRuns(const Sort& sort, int64_t run_span, LaunchSequence& sequence)
      : span(run_span), size(min(sort.kept, span)), count(parts_of(sort.length, span)) {
    if (count.ceiling() > 1) entries.emplace(sequence, sort.key_type, sort.rows * count * size);
  }

  Index slot(const Index& row, const Index& run, const Index& rank) const {
    return (row * count + run) * size + rank;
  }

  void put(Writer& writer, const Sort& sort, const Index& row, const Index& run, const Index& rank,
           const SortEntry& entry) const {
    if (!entries) return sort.emit(writer, row, rank, entry);
    entries->store(writer, slot(row, run, rank), entry);
  }
};

/// A chunk in local memory.
class BitonicSorter {
 public:
  BitonicSorter(Writer& writer, std::string key_type, int64_t chunk, int64_t items)
      : writer_(writer),
        key_type_(std::move(key_type)),
        chunk_(chunk),
        items_(items),
        keys_(writer.shared(key_type_, "keys", chunk)),
        positions_(writer.shared("u32", "positions", chunk)) {}

  void put(const Index& slot, const SortEntry& entry) {
    writer_.line("{}[{}] = {};", keys_, slot, entry.key);
    writer_.line("{}[{}] = {};", positions_, slot, entry.position);
  }

  SortEntry get(const Index& slot) {
    return {writer_.define(key_type_, "key", text("{}[{}]", keys_, slot)),
            number("position", text("{}[{}]", positions_, slot))};
  }

  /// Each round merges pairs of sorted blocks, of which only the first `kept` entries, a power of two, stay
  /// live. One block is mirrored on to the other, which leaves the smaller entries as a bitonic sequence.
  void sort(int64_t kept) {
    writer_.line("BARRIER();");
    const Index block(writer_.fresh_name("block"));
    writer_.block(text("for (u32 {0} = 2; {0} <= {1}; {0} *= 2)", block, Index(chunk_)), [&] {
      const Index before = number("before", text("min({} / 2, {})", block, Index(kept)));
      const Index after = number("after", text("min({}, {})", block, Index(kept)));
      for_each_pair(text("{} / {} * {}", Index(chunk_), block, before), [&](const Index& pair) {
        const Index low = slot_of(pair, before, block);
        order(low, number("high", text("{} ^ ({} / 2 + {} - 1)", low, block, before)));
      });
      const Index stride(writer_.fresh_name("stride"));
      writer_.block(text("for (u32 {0} = {1} / 2; {0} > 0; {0} /= 2)", stride, before), [&] {
        for_each_pair(text("{} / {} * {} / 2", Index(chunk_), block, after), [&](const Index& pair) {
          const Index low =
              slot_of(number("live", text("2 * {0} - ({0} & ({1} - 1))", pair, stride)), after, block);
          order(low, low + stride);
        });
      });
    });
  }

 private:
  Index number(std::string_view stem, std::string_view value) {
    return Index(writer_.define("u32", stem, value));
  }

  /// Of the nth live entry, where each block begins with `live` of them.
  Index slot_of(const Index& nth, const Index& live, const Index& block) {
    return number("low", text("({0} & -{1}) * ({2} / {1}) + ({0} & ({1} - 1))", nth, live, block));
  }

  void for_each_pair(std::string_view count, absl::FunctionRef<void(const Index&)> body) {
    const Index pair(writer_.fresh_name("pair"));
    writer_.block(text("for (u32 {0} = {1}; {0} < {2}; {0} += {3})", pair, item(), count, Index(items_)),
                  [&] { body(pair); });
    writer_.line("BARRIER();");
  }

  void order(const Index& low, const Index& high) {
    const SortEntry a = get(low);
    const SortEntry b = get(high);
    writer_.when(text("{0} < {1} || ({0} == {1} && {2} < {3})", b.key, a.key, b.position, a.position), [&] {
      put(low, b);
      put(high, a);
    });
  }

  Writer& writer_;
  std::string key_type_;
  int64_t chunk_;
  int64_t items_;
  std::string keys_;
  std::string positions_;
};

Launch chunk_sort_launch(const Sort& sort, const SortedRuns& runs) {
  const std::string type = value_type(sort.key_type);
  const int64_t items = std::clamp<int64_t>(runs.span / 2, kMinGroupSize, max_group_size());
  Writer writer("sort");
  writer.set_grid(sort.rows * runs.count, items);
  const Index row = writer.let("row", group() / runs.count);
  const Index run = writer.let("run", group() % runs.count);

  BitonicSorter sorter(writer, type, runs.span, items);
  writer.loop(item(), runs.span, items, [&](const Index& slot) {
    // What lies past the row's end sorts last.
    const SortEntry entry{writer.variable(type, "key", text("~({})0", type)),
                          writer.let("position", run * runs.span + slot)};
    writer.when(below(entry.position, sort.length),
                [&] { writer.line("{} = {};", entry.key, sort.key(writer, row, entry.position)); });
    sorter.put(slot, entry);
  });
  sorter.sort(static_cast<int64_t>(std::bit_ceil<uint64_t>(runs.size.ceiling())));
  writer.loop(item(), runs.size, items,
              [&](const Index& rank) { runs.put(writer, sort, row, run, rank, sorter.get(rank)); });
  return writer.finish();
}

Launch run_merge_launch(const Sort& sort, const SortedRuns& from, const SortedRuns& to) {
  const SortEntries& entries = *from.entries;
  const int64_t ways = to.span / from.span;
  Writer writer("merge");
  const Position at = writer.spread(Walk({sort.rows, from.count, from.size}, {0, 1, 2}));
  const Index row = writer.let("row", at.coordinate(0));
  const Index run = writer.let("run", at.coordinate(1));
  const Index place = writer.let("place", at.coordinate(2));
  writer.line("if ({} >= {}) return;", run * from.span + place, Index(sort.length));
  const std::string key = entries.key(writer, from.slot(row, run, place));

  struct Search {
    Index run;
    std::string size;
    Index found;
  };
  std::vector<Search> searches;
  Index rank = place;
  for (int64_t way = 0; way < ways; ++way) {
    const Index other = writer.let("other", run / ways * ways + way);
    const Index first = writer.let("first", other * from.span);
    searches.push_back({other,
                        writer.define("u32", "size",
                                      text("{0} != {1} && {2} < {3} ? min({3} - {2}, {4}) : 0", other, run,
                                           first, Index(sort.length), Index(from.size))),
                        Index(writer.variable("u32", "found", "0"))});
    rank = rank + searches.back().found;
  }
  // The searches go in step, so that their loads overlap. Of equal keys, that of the earlier run comes first.
  const Index step(writer.fresh_name("step"));
  writer.block(
      text("for (u32 {0} = {1}; {0} > 0; {0} /= 2)", step, std::bit_floor<uint64_t>(from.size.ceiling())),
      [&] {
        for (const Search& search : searches) {
          const std::string exists = text("{} <= {}", search.found + step, search.size);
          const std::string rival =
              entries.key(writer, from.slot(row, search.run, search.found + step - 1), exists);
          writer.line("{0} += {1} && ({2} < {3} || ({2} == {3} && {4} < {5})) ? {6} : 0;", search.found,
                      exists, rival, key, search.run, run, step);
        }
      });
  rank = writer.let("rank", rank);
  writer.when(below(rank, to.size), [&] {
    to.put(writer, sort, row, run / ways, rank, {key, entries.position(writer, from.slot(row, run, place))});
  });
  return writer.finish();
}

}  // namespace

SortEntries::SortEntries(LaunchSequence& sequence, ElementType key_type, const Extent& count)
    : keys_{sequence.add_scratch(count.value() * width_of(key_type)), key_type, {count}, {1}},
      positions_{sequence.add_scratch(count.value() * sizeof(uint32_t)), ElementType::UInt32, {count}, {1}} {}

void SortEntries::store(Writer& writer, const Index& slot, const SortEntry& entry) const {
  writer.store(keys_, at(slot), {entry.key});
  writer.store(positions_, at(slot), {to_string(entry.position)});
}

std::string SortEntries::key(Writer& writer, const Index& slot, std::string condition) const {
  return writer.load_one(keys_, at(slot).provided(std::move(condition)));
}

Index SortEntries::position(Writer& writer, const Index& slot) const {
  return Index(writer.load_one(positions_, at(slot)));
}

void Sort::add_launches(LaunchSequence& sequence) const {
  SortedRuns runs(*this,
                  std::min(kLongestChunk, static_cast<int64_t>(std::bit_ceil<uint64_t>(length.ceiling()))),
                  sequence);
  sequence.launches.push_back(chunk_sort_launch(*this, runs));
  while (runs.count.ceiling() > 1) {
    SortedRuns merged(*this, runs.span * std::min(runs.count.ceiling(), kMostMergedRuns), sequence);
    sequence.launches.push_back(run_merge_launch(*this, runs, merged));
    runs = std::move(merged);
  }
}

std::string sort_refusal(int64_t entries) {
  // Whole runs may take twice the room.
  return entries > kMaxIndex / 2 ? "its 32-bit indices do not sort more than 2^30 elements" : "";
}

}  // namespace graphopt::gpu::codegen
