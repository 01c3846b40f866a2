#include "ir/sequence.h"

#include <utility>

namespace graphopt::ir {

struct Sequence::Root {
  Sequence front;
  Element middle;
  Sequence back;
  size_t size;
  size_t bytes;
};

Sequence::Sequence(Sequence front, Element middle, Sequence back) {
  const size_t size = front.size() + 1 + back.size();
  const size_t bytes = front.byte_size() + sizeof(Tensor) + middle->byte_size() + back.byte_size();
  root_ =
      std::make_shared<const Root>(Root{std::move(front), std::move(middle), std::move(back), size, bytes});
}

Sequence::Sequence(std::span<const Tensor> tensors) {
  std::vector copies(tensors.begin(), tensors.end());
  *this = taking(copies);
}

Sequence Sequence::taking(std::span<Tensor> tensors) {
  if (tensors.empty()) return {};
  const size_t half = tensors.size() / 2;
  return {taking(tensors.first(half)), std::make_shared<const Tensor>(std::move(tensors[half])),
          taking(tensors.subspan(half + 1))};
}

size_t Sequence::size() const { return root_ ? root_->size : 0; }

size_t Sequence::byte_size() const { return root_ ? root_->bytes : 0; }

Sequence Sequence::balanced(Sequence front, Element middle, Sequence back) {
  // With these two, one single or double rotation always restores the balance.
  constexpr size_t kMostImbalance = 3;
  constexpr size_t kDoubleRotationRatio = 2;
  const auto weight = [](const Sequence& side) { return side.size() + 1; };
  if (weight(back) > kMostImbalance * weight(front)) {
    const Root& heavy = *back.root_;
    if (weight(heavy.front) < kDoubleRotationRatio * weight(heavy.back))
      return {{std::move(front), std::move(middle), heavy.front}, heavy.middle, heavy.back};
    const Root& inner = *heavy.front.root_;
    return {{std::move(front), std::move(middle), inner.front},
            inner.middle,
            {inner.back, heavy.middle, heavy.back}};
  }
  if (weight(front) > kMostImbalance * weight(back)) {
    const Root& heavy = *front.root_;
    if (weight(heavy.back) < kDoubleRotationRatio * weight(heavy.front))
      return {heavy.front, heavy.middle, {heavy.back, std::move(middle), std::move(back)}};
    const Root& inner = *heavy.back.root_;
    return {{heavy.front, heavy.middle, inner.front},
            inner.middle,
            {inner.back, std::move(middle), std::move(back)}};
  }
  return {std::move(front), std::move(middle), std::move(back)};
}

const Sequence::Element& Sequence::element(size_t position) const {
  const size_t ahead = root_->front.size();
  if (position == ahead) return root_->middle;
  return position < ahead ? root_->front.element(position) : root_->back.element(position - ahead - 1);
}

const Tensor& Sequence::operator[](size_t position) const { return *element(position); }

void Sequence::append_to(std::vector<Tensor>& tensors) const {
  if (!root_) return;
  root_->front.append_to(tensors);
  tensors.push_back(*root_->middle);
  root_->back.append_to(tensors);
}

std::vector<Tensor> Sequence::tensors() const {
  std::vector<Tensor> tensors;
  tensors.reserve(size());
  append_to(tensors);
  return tensors;
}

Sequence Sequence::with(size_t position, Tensor tensor) const {
  if (!root_) return {{}, std::make_shared<const Tensor>(std::move(tensor)), {}};
  const Root& root = *root_;
  const size_t ahead = root.front.size();
  if (position <= ahead)
    return balanced(root.front.with(position, std::move(tensor)), root.middle, root.back);
  return balanced(root.front, root.middle, root.back.with(position - ahead - 1, std::move(tensor)));
}

Sequence Sequence::without(size_t position) const {
  const Root& root = *root_;
  const size_t ahead = root.front.size();
  if (position < ahead) return balanced(root.front.without(position), root.middle, root.back);
  if (position > ahead) return balanced(root.front, root.middle, root.back.without(position - ahead - 1));
  return root.back.root_ ? balanced(root.front, root.back.element(0), root.back.without(0)) : root.front;
}

}  // namespace graphopt::ir
