#include "cpu/ops/conv/int8/weights.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "base/rounding.h"
#include "cpu/ops/common/tasks.h"
#include "cpu/ops/conv/int8/word_groups.h"
#include "platform/memory.h"
#include "platform/weight_memory.h"

namespace graphopt::cpu::int8 {
namespace {

void pack_panel(const Problem& problem, const Tensor& plain, const Panel& panel, const Packing& packing,
                int32_t* to, int32_t* sums) {
  const size_t width = panel.vectors * registers().lanes;
  const size_t words = packing.words;
  std::vector<int16_t> filter(problem.filters.size());
  std::vector<int32_t> arranged(width * words);
  std::fill_n(sums, width, 0);
  for (size_t lane = 0; lane < panel.filters; ++lane) {
    problem.filters.read(plain, panel.first_filter + lane, filter.data());
    packing.arrange(filter.data(), &arranged[lane * words]);
    sums[lane] = std::reduce(filter.begin(), filter.end(), int32_t{0}, std::plus<int32_t>());
  }
  for (size_t word = 0; word < words; ++word) {
    for (size_t lane = 0; lane < width; ++lane) *to++ = arranged[lane * words + word];
  }
}

/// Puts a panel's words in the order of their groups, and fills the table with those.
void sort_into_groups(std::span<int32_t> panel, size_t width, std::span<WordGroup> table) {
  const std::vector<int32_t> unsorted(panel.begin(), panel.end());
  const std::vector<WordGroup> groups = group_words(unsorted, width);
  int32_t* to = panel.data();
  for (const WordGroup group : groups)
    to = std::copy_n(&unsorted[group.first * width], size_of(group) * width, to);
  std::fill(std::ranges::copy(groups, table.begin()).out, table.end(), WordGroup{});
}

}  // namespace

std::vector<Panel> cut_into_panels(const Problem& problem) {
  const Registers core = registers();
  const size_t filters = problem.is_depthwise() ? problem.output.channels : problem.group_filters();
  const size_t vectors = divide_up(filters, core.lanes);
  const size_t count = divide_up(vectors, core.panel_vectors);
  std::vector<Panel> panels;
  for (size_t first = 0, done = 0; first < problem.output.channels; first += filters) {
    for (size_t i = 0; i < count; ++i) {
      const Share share(vectors, count, i);
      const size_t begin = share.begin * core.lanes;
      panels.push_back({panels.size(), first + begin, std::min(share.end * core.lanes, filters) - begin,
                        share.size(), done});
      done += share.size();
    }
  }
  return panels;
}

std::shared_ptr<const bool> gains_from_pmaddubsw(const Problem& problem, std::span<const Panel> panels,
                                                 const Packing& packing) {
  constexpr size_t kSamples = 3;
  constexpr double kClearGain = 0.95;
  const auto verdict = problem.weights->prepacked(problem.key_for("groups"), [&](const Tensor& plain) {
    const size_t samples = std::min(kSamples, panels.size());
    double time = 0;
    for (size_t i = 0; i < samples; ++i) {
      const Panel& panel = panels[i * panels.size() / samples];
      const size_t width = panel.vectors * registers().lanes;
      std::vector<int32_t> words(width * packing.words);
      std::vector<int32_t> sums(width);
      pack_panel(problem, plain, panel, packing, words.data(), sums.data());
      time += relative_time_of(group_words(words, width));
    }
    const std::shared_ptr<std::byte> answer = allocate_bytes(1);
    *answer = static_cast<std::byte>(time <= product_of(kClearGain, samples, packing.words));
    return ir::PrepackedWeight{answer, 1};
  });
  static constexpr bool kYes = true;
  static constexpr bool kNo = false;
  return {verdict, *verdict != std::byte{0} ? &kYes : &kNo};
}

PrepackedWeights::PrepackedWeights(const Problem& problem, std::span<const Panel> panels,
                                   const Packing& packing, Workers workers)
    : lanes_(registers().lanes),
      vectors_(count_vectors(panels)),
      words_(packing.words),
      has_groups_(packing.has_groups) {
  const size_t table_entries = has_groups_ ? panels.size() * words_ : 0;
  bytes_ = problem.weights->prepacked(problem.key_for(packing.name), [&](const Tensor& plain) {
    const size_t size = tables_offset() * kWordBytes + table_entries * sizeof(WordGroup);
    const std::shared_ptr<std::byte> bytes = allocate_weight_bytes(size);
    auto* packed = reinterpret_cast<int32_t*>(bytes.get());
    auto* tables = reinterpret_cast<WordGroup*>(packed + tables_offset());
    workers.run(panels.size(), [&](size_t index) {
      const Panel& panel = panels[index];
      const size_t width = panel.vectors * lanes_;
      int32_t* to = packed + words_offset(panel);
      pack_panel(problem, plain, panel, packing, to, packed + sums_offset(panel));
      if (has_groups_) sort_into_groups({to, width * words_}, width, {tables + index * words_, words_});
    });
    bytes_ = bytes;
    return ir::PrepackedWeight{bytes, size, packing.restore ? unpacker(problem, panels, packing) : nullptr};
  });
  // The tables may come from a file.
  for (const Panel& panel : panels) {
    if (has_groups_ && !are_in_bounds({groups_of(panel), words_}))
      fail(ErrorCode::InvalidModel, "its prepacked weights are damaged");
  }
}

std::vector<int32_t> PrepackedWeights::arranged(const Panel& panel) const {
  const size_t width = panel.vectors * lanes_;
  std::vector<int32_t> filters(width * words_);
  const int32_t* from = words_of(panel);
  const auto take = [&](size_t first, size_t count) {
    for (size_t word = first; word < first + count; ++word) {
      for (size_t lane = 0; lane < width; ++lane) filters[lane * words_ + word] = *from++;
    }
    return count;
  };
  for (size_t done = 0, i = 0; done < words_; ++i)
    done += has_groups_ ? take(groups_of(panel)[i].first, size_of(groups_of(panel)[i])) : take(0, words_);
  return filters;
}

std::function<Tensor()> PrepackedWeights::unpacker(const Problem& problem, std::span<const Panel> panels,
                                                   const Packing& packing) const {
  return [packed = *this, type = problem.weights->type(), filters = problem.filters,
          all = std::vector(panels.begin(), panels.end()), restore = packing.restore] {
    Tensor plain(type.element(), type.shape());
    std::vector<int16_t> filter(filters.size());
    for (const Panel& panel : all) {
      const std::vector<int32_t> words = packed.arranged(panel);
      for (size_t lane = 0; lane < panel.filters; ++lane) {
        restore(&words[lane * packed.words_], filter.data());
        filters.write(filter.data(), panel.first_filter + lane, plain);
      }
    }
    return plain;
  };
}

}  // namespace graphopt::cpu::int8
