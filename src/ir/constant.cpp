#include "ir/constant.h"

#include "base/fail.h"

namespace graphopt::ir {
namespace {

constexpr size_t kSmallBytes = 1024;

}  // namespace

Tensor Constant::fetch() const {
  if (plain_) return plain_;
  if (source_) return source_();
  for (const auto& [key, form] : forms_) {
    if (form.contents.unpack) return form.contents.unpack();
  }
  fail(ErrorCode::Internal, "a {} constant is read after its original was freed", type_);
}

Tensor Constant::tensor() const {
  const std::scoped_lock lock(mutex_);
  return fetch();
}

Tensor Constant::pinned_tensor() const {
  const std::scoped_lock lock(mutex_);
  plain_ = fetch();
  pinned_ = true;
  return plain_;
}

std::shared_ptr<const std::byte> Constant::prepacked(
    const std::string& key, absl::FunctionRef<PrepackedWeight(const Tensor&)> pack) const {
  const std::scoped_lock lock(mutex_);
  auto found = forms_.find(key);
  if (found == forms_.end()) {
    PrepackedWeight made = pack(fetch());
    if (made.size == 0 && type_.byte_size() > 0) fail(ErrorCode::Internal, "a packed form states no size");
    found = forms_.emplace(key, Form{std::move(made)}).first;
    // Only now, as the line above may fail.
    if (found->second.contents.unpack && !pinned_) plain_ = {};
  }
  Form& form = found->second;
  if (auto lease = form.lease.lock()) return lease;
  const auto holder = std::make_shared<std::shared_ptr<const std::byte>>(form.contents.bytes);
  std::shared_ptr<const std::byte> lease(holder, holder->get());
  form.lease = lease;
  return lease;
}

std::map<std::string, PrepackedWeight> Constant::forms() const {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, PrepackedWeight> forms;
  for (const auto& [key, form] : forms_) forms.emplace(key, form.contents);
  return forms;
}

void Constant::adopt(const std::string& key, PrepackedWeight form) const {
  const std::scoped_lock lock(mutex_);
  forms_.try_emplace(key, Form{std::move(form)});
}

void Constant::drop_unused_forms() const {
  const std::scoped_lock lock(mutex_);
  std::erase_if(forms_, [](const auto& entry) { return entry.second.lease.expired(); });
}

void Constant::release_original() const {
  const std::scoped_lock lock(mutex_);
  if (!pinned_) plain_ = type_.byte_size() <= kSmallBytes ? fetch() : Tensor();
}

}  // namespace graphopt::ir
