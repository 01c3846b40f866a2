#include <graphopt/extension.h>

#include "common/expectations.h"
#include "onnx/text_models.h"

namespace graphopt {
namespace {

using test::load;
using test::onnx_model;
using testing::ElementsAre;

/// Keeps the elements above a threshold.
CustomOp make_filter(const std::map<std::string, AttributeValue>& attributes) {
  const float threshold = std::get<float>(attributes.at("above"));
  return {.run = [=](const std::vector<Tensor>& inputs) {
    std::vector<float> kept = elements_of<float>(inputs[0]);
    std::erase_if(kept, [&](float value) { return value <= threshold; });
    if (kept.empty()) throw std::runtime_error("nothing is left");
    return std::vector{Tensor::copy_of(kept, {std::ssize(kept)})};
  }};
}

TEST(CustomOps, RunBetweenPlansWithShapesOfTheirOwn) {
  const auto model =
      onnx_model("(float[3] x) => (float[] y) { n = Neg(x)  f = shop.Filter<above=1.5>(n)  y = Add(f, f) }");
  EXPECT_THAT([&] { load(model); }, fails_with(ErrorCode::Unsupported, "shop.Filter"));
  register_op("shop", "Filter", make_filter);
  const Session session = load(model);
  const auto run = [&](const std::vector<float>& x) {
    return elements_of<float>(session.run({{"x", Tensor::view(x, {3})}})[0]);
  };
  EXPECT_THAT([&] { run({0, 0, 0}); }, fails_with(ErrorCode::Internal, "on float32[3]: nothing is left"));
  EXPECT_THAT(run({-1, -2, -3}), ElementsAre(4, 6));
  EXPECT_THAT([] { register_op("shop", "Filter", make_filter); },
              fails_with(ErrorCode::InvalidArgument, "registered already"));
  EXPECT_THAT([] { register_op("", "Filter", make_filter); },
              fails_with(ErrorCode::InvalidArgument, "domain"));
}

TEST(CustomOps, AreHeldToTheTypesThatTheyState) {
  register_op("shop", "Liar", [](const auto& /*attributes*/) {
    return CustomOp{[](const auto& /*types*/) { return std::vector{ElementType::Int64}; },
                    [](const auto& inputs) { return inputs; }};
  });
  const Session session = load(onnx_model("(float x) => (int64 y) { y = shop.Liar(x) }"));
  EXPECT_THAT([&] { session.run({{"x", Tensor(ElementType::Float32, {})}}); },
              fails_with(ErrorCode::Internal, "gave float32 for output 0, not int64"));
}

}  // namespace
}  // namespace graphopt
