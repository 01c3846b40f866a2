#include "ir/constant.h"

#include <algorithm>

#include "base/fail.h"

namespace graphopt::ir {
namespace {

constexpr size_t kSmallBytes = 1024;

}  // namespace

Tensor Constant::fetch() const {
  if (original_) return original_;
  if (source_) return source_();
  for (const auto& [key, entry] : prepacked_) {
    if (entry.weight.unpack) return entry.weight.unpack();
  }
  fail(ErrorCode::Internal, "a {} constant is read after its original was freed", type_);
}

Tensor Constant::tensor() const {
  const std::scoped_lock lock(mutex_);
  return fetch();
}

Tensor Constant::pinned_tensor() const {
  const std::scoped_lock lock(mutex_);
  original_ = fetch();
  pinned_ = true;
  return original_;
}

bool Constant::is_pinned() const {
  const std::scoped_lock lock(mutex_);
  return pinned_;
}

std::shared_ptr<const std::byte> Constant::prepacked(
    const std::string& key, absl::FunctionRef<PrepackedWeight(const Tensor&)> pack) const {
  const std::scoped_lock lock(mutex_);
  auto found = prepacked_.find(key);
  if (found == prepacked_.end()) {
    PrepackedWeight made = pack(fetch());
    if (made.size == 0 && type_.byte_size() > 0)
      fail(ErrorCode::Internal, "a prepacked weight states no size");
    found = prepacked_.emplace(key, Entry{std::move(made)}).first;
    // The original goes last, because the lines above can throw.
    if (found->second.weight.unpack && !pinned_) original_ = {};
  }
  Entry& entry = found->second;
  if (auto lease = entry.lease.lock()) return lease;
  const auto holder = std::make_shared<std::shared_ptr<const std::byte>>(entry.weight.bytes);
  std::shared_ptr<const std::byte> lease(holder, holder->get());
  entry.lease = lease;
  return lease;
}

std::map<std::string, PrepackedWeight> Constant::prepacked_weights() const {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, PrepackedWeight> weights;
  for (const auto& [key, entry] : prepacked_) weights.emplace(key, entry.weight);
  return weights;
}

void Constant::add_prepacked(const std::string& key, PrepackedWeight weight) const {
  const std::scoped_lock lock(mutex_);
  prepacked_.try_emplace(key, Entry{std::move(weight)});
}

void Constant::drop_unused_prepacked() const {
  const std::scoped_lock lock(mutex_);
  const auto can_unpack = [](const auto& entry) { return entry.second.weight.unpack != nullptr; };
  for (auto entry = prepacked_.begin(); entry != prepacked_.end();) {
    const bool is_only_copy =
        !original_ && !source_ && can_unpack(*entry) && std::ranges::count_if(prepacked_, can_unpack) == 1;
    entry = entry->second.lease.expired() && !is_only_copy ? prepacked_.erase(entry) : std::next(entry);
  }
}

void Constant::release_original() const {
  const std::scoped_lock lock(mutex_);
  if (!pinned_) original_ = type_.byte_size() <= kSmallBytes ? fetch() : Tensor();
}

}  // namespace graphopt::ir
