#include "ir/constant.h"

namespace graphopt::ir {

Tensor Constant::tensor() const {
  const std::scoped_lock lock(mutex_);
  return plain_or_unpacked();
}

Tensor Constant::pinned_tensor() const {
  const std::scoped_lock lock(mutex_);
  plain_ = plain_or_unpacked();
  pinned_ = true;
  return plain_;
}

std::shared_ptr<const std::byte> Constant::packed(const std::string& key,
                                                  FunctionRef<PackedForm(const Tensor&)> pack) const {
  const std::scoped_lock lock(mutex_);
  if (const auto found = forms_.find(key); found != forms_.end()) return found->second;

  PackedForm form = pack(plain_or_unpacked());
  if (form.unpack && !pinned_) {
    unpack_ = std::move(form.unpack);
    plain_ = {};
  }
  return forms_[key] = std::move(form.bytes);
}

}  // namespace graphopt::ir
