#include "platform/weight_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "base/rounding.h"
#include "platform/mapping.h"
#include "platform/memory.h"

namespace graphopt {
namespace {

constexpr size_t kPagesInARun = 16;
constexpr size_t kRunBytes = kPagesInARun * kHugePage;
constexpr size_t kSmallestShare = size_t{32} << 10;
constexpr size_t kLargestShare = kRunBytes / 4;

thread_local ScopedWeightPages* current_pages = nullptr;

}  // namespace

/// Consecutive huge pages, handed out from the front in whole small pages.
class ScopedWeightPages::Run {
 public:
  bool has_room_for(size_t count) const { return taken_ + count <= kRunBytes; }

  std::byte* take(size_t count) {
    const std::scoped_lock lock(mutex_);
    holes_.reserve(++shares_);  // So that give_back() never allocates.
    return memory_.data() + std::exchange(taken_, taken_ + count);
  }

  void give_back(const std::byte* share, size_t count) noexcept {
    const std::scoped_lock lock(mutex_);
    const size_t begin = share - memory_.data();
    if (is_closed_) return discard(begin, count);
    holes_.emplace_back(begin, count);
    for (size_t page = begin / kHugePage; page * kHugePage < begin + count; ++page) {
      freed_[page] += std::min(begin + count, (page + 1) * kHugePage) - std::max(begin, page * kHugePage);
      if (freed_[page] == kHugePage) discard(page * kHugePage, kHugePage);
    }
  }

  void close() noexcept {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    memory_.shrink(taken_);
    // The kernel would otherwise fill the holes again, to make huge pages of what is left.
    ::madvise(memory_.data(), memory_.size(), MADV_NOHUGEPAGE);
    for (const auto& [begin, count] : holes_) discard(begin, count);
  }

 private:
  void discard(size_t begin, size_t count) const { ::madvise(memory_.data() + begin, count, MADV_DONTNEED); }

  std::mutex mutex_;
  Mapping memory_{kRunBytes};
  size_t taken_ = 0;
  size_t shares_ = 0;
  std::array<size_t, kPagesInARun> freed_{};
  std::vector<std::pair<size_t, size_t>> holes_;
  bool is_closed_ = false;
};

ScopedWeightPages::ScopedWeightPages() : outer_(std::exchange(current_pages, this)) {}

ScopedWeightPages::~ScopedWeightPages() {
  current_pages = outer_;
  for (const auto& run : runs_) run->close();
}

std::shared_ptr<std::byte> ScopedWeightPages::take(size_t count) {
  check_memory_limit(count);
  count = round_up<size_t>(count, ::getpagesize());
  auto run = std::ranges::find_if(runs_, [&](const auto& each) { return each->has_room_for(count); });
  if (run == runs_.end()) run = runs_.insert(run, std::make_shared<Run>());
  return {(*run)->take(count), [run = *run, count](const std::byte* share) { run->give_back(share, count); }};
}

std::shared_ptr<std::byte> allocate_weight_bytes(size_t count) {
  const bool shares_pages =
      current_pages != nullptr && !kIsMemoryWatched && count >= kSmallestShare && count <= kLargestShare;
  return shares_pages ? current_pages->take(count) : allocate_lasting_bytes(count);
}

}  // namespace graphopt
