#include <graphopt/tensor.h>

#include <array>
#include <memory>
#include <utility>

#include "common/expectations.h"

namespace graphopt {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr ErrorCode kInvalid = ErrorCode::InvalidArgument;

TEST(Tensor, AnEmptyHandleIsFalseAndHasNoData) {
  const Tensor tensor;
  EXPECT_FALSE(tensor);
  EXPECT_FALSE(tensor.clone());
  EXPECT_EQ(tensor.byte_size(), 0);
  EXPECT_THAT([&] { tensor.data<float>(); }, fails_with(kInvalid, "empty handle"));
}

TEST(Tensor, StartsAsAlignedZeros) {
  const Tensor tensor(ElementType::Int32, {2, 3});
  EXPECT_EQ(tensor.size(), 6);
  EXPECT_EQ(tensor.byte_size(), 24);
  EXPECT_THAT(elements_of<int32_t>(tensor), Each(0));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.raw_data()) % 64, 0);
}

TEST(Tensor, RankZeroHasOneElementAndAZeroDimensionNone) {
  EXPECT_EQ(Tensor(ElementType::Float32, {}).size(), 1);
  const Tensor empty(ElementType::Float32, {4, 0});
  EXPECT_TRUE(empty);
  EXPECT_EQ(empty.size(), 0);
  EXPECT_THAT(empty.clone().shape(), ElementsAre(4, 0));
}

TEST(Tensor, PacksSubByteElements) {
  EXPECT_EQ(Tensor(ElementType::Int4, {5}).byte_size(), 3);
  EXPECT_EQ(Tensor(ElementType::UInt2, {5}).byte_size(), 2);
}

TEST(Tensor, CopiesShareMemoryAndClonesDoNot) {
  Tensor original(ElementType::Float32, {2});
  const Tensor copy = original;
  const Tensor clone = original.clone();
  original.data<float>()[1] = 7;
  EXPECT_THAT(elements_of<float>(copy), ElementsAre(0, 7));
  EXPECT_THAT(elements_of<float>(clone), ElementsAre(0, 0));
}

TEST(Tensor, ClonesStringsDeeply) {
  const std::string long_text(100, 'a');
  Tensor strings(ElementType::String, {2});
  strings.data<std::string>()[0] = long_text;
  const Tensor clone = strings.clone();
  strings.data<std::string>()[0][0] = 'b';
  EXPECT_THAT(elements_of<std::string>(clone), ElementsAre(long_text, ""));
}

TEST(Tensor, ViewBorrowsAndCopyOfDoesNot) {
  std::vector<int64_t> values = {1, 2};
  Tensor view = Tensor::view(values, {2});
  const Tensor copy = Tensor::copy_of(values, {2});
  view.data<int64_t>()[0] = 9;
  EXPECT_THAT(values, ElementsAre(9, 2));
  EXPECT_THAT(elements_of<int64_t>(copy), ElementsAre(1, 2));
}

TEST(Tensor, AViewOfConstDataIsReadOnly) {
  const std::array<float, 2> values = {1, 2};
  Tensor view = Tensor::view(values, {2});
  EXPECT_EQ(view.data<const float>(), values.data());
  EXPECT_THAT([&] { view.data<float>(); }, fails_with(kInvalid, "read-only"));
  EXPECT_TRUE(view.reshaped({1, 2}).is_read_only());
  EXPECT_FALSE(view.clone().is_read_only());
}

TEST(Tensor, KeepsTheOwnerOfAViewAlive) {
  auto owner = std::make_shared<float>(1.0F);
  const std::weak_ptr<float> watcher = owner;
  float* const value = owner.get();
  Tensor reshaped = Tensor::view(ElementType::Float32, value, {1}, std::move(owner)).reshaped({});
  EXPECT_FALSE(watcher.expired());
  reshaped = {};
  EXPECT_TRUE(watcher.expired());
}

TEST(Tensor, RefusesAShapeThatDoesNotFitItsElements) {
  std::vector<float> values(5);
  EXPECT_THAT([&] { Tensor::view(values, {2, 3}); },
              fails_with(kInvalid, "[2,3] needs 6 elements, but there are 5"));
  EXPECT_THAT([&] { Tensor::view(values, {5}).reshaped({4}); }, fails_with(kInvalid, "[4] needs 4"));
  EXPECT_THAT([] { Tensor::view(static_cast<float*>(nullptr), {1}); }, fails_with(kInvalid, "null pointer"));
}

TEST(Tensor, RefusesAnotherElementType) {
  const Tensor tensor(ElementType::Float32, {1});
  EXPECT_THAT([&] { tensor.data<int32_t>(); }, fails_with(kInvalid, "holds float32, not int32"));
  EXPECT_THAT([] { return Tensor(ElementType::Undefined, {1}); }, fails_with(kInvalid, "element type"));
}

TEST(Tensor, RefusesImpossibleSizesBeforeAllocating) {
  const auto allocating = [](const Shape& shape) {
    return [=] { return Tensor(ElementType::Float64, shape); };
  };
  constexpr int64_t kHuge = int64_t{1} << 40;
  EXPECT_THAT(allocating({2, -1}), fails_with(kInvalid, "negative"));
  EXPECT_THAT(allocating({kHuge, kHuge}), fails_with(kInvalid, "too large"));
  EXPECT_THAT(allocating({0, kHuge, kHuge}), fails_with(kInvalid, "too large"));
  EXPECT_THAT(allocating({kHuge, 128}), fails_with(ErrorCode::OutOfMemory, "cannot allocate"));
}

}  // namespace
}  // namespace graphopt
