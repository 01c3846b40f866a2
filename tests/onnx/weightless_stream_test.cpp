#include "onnx/import/weightless_stream.h"

#include <cstring>
#include <numeric>
#include <random>

#include "common/expectations.h"
#include "onnx/text_models.h"

namespace graphopt::test {
namespace {

std::vector<float> counting(size_t count, float first) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

/// Its outputs are its initializers, of which the second is too small to be left out.
onnx::ModelProto three_weights() {
  onnx::ModelProto model = onnx_model("() => (float[?] a, float[?] b, float[?] c) {}");
  for (const auto& [name, count] : {std::pair("a", 5000), {"b", 7}, {"c", 150'000}}) {
    onnx::TensorProto& weight = *model.mutable_graph()->add_initializer();
    weight.set_name(name);
    weight.set_data_type(onnx::TensorProto::FLOAT);
    weight.add_dims(count);
    weight.set_raw_data(counting(count, static_cast<float>(count)).data(), count * sizeof(float));
  }
  return model;
}

std::string stream(const std::string& bytes, int piece = 1000) {
  const auto read = [&](uint64_t offset, void* destination, size_t count) {
    ASSERT_LE(offset + count, bytes.size());
    std::memcpy(destination, bytes.data() + offset, count);
  };
  importer::WeightlessStream file({bytes.size(), read});
  std::string result;
  std::string buffer(piece, '\0');
  while (const int count = file.Read(buffer.data(), piece)) result.append(buffer, 0, count);
  return result;
}

std::string without_large_weights(onnx::ModelProto model) {
  for (onnx::TensorProto& weight : *model.mutable_graph()->mutable_initializer()) {
    if (weight.raw_data().size() >= 16 << 10) weight.clear_raw_data();
  }
  return model.SerializeAsString();
}

TEST(WeightlessStream, LeavesOutTheLargeWeightsAndNothingElse) {
  for (const int piece : {1, 2, 4096}) {
    onnx::ModelProto parsed;
    ASSERT_TRUE(parsed.ParseFromString(stream(three_weights().SerializeAsString(), piece)));
    EXPECT_EQ(parsed.SerializeAsString(), without_large_weights(three_weights()));
  }
}

TEST(WeightlessStream, TheWeightsReachTheSession) {
  for (const Tensor& output : load(three_weights(), {.threads = 2}).run({}))
    EXPECT_EQ(elements_of<float>(output), counting(output.size(), static_cast<float>(output.size())));
}

// Protobuf merges messages that follow each other.
TEST(WeightlessStream, CountsInitializersAcrossTheGraphsParts) {
  onnx::ModelProto first = three_weights();
  onnx::ModelProto second;
  second.mutable_graph()->mutable_initializer()->AddAllocated(
      first.mutable_graph()->mutable_initializer()->ReleaseLast());
  const Tensor last = load(first.SerializeAsString() + second.SerializeAsString()).run({}).back();
  EXPECT_EQ(elements_of<float>(last), counting(150'000, 150'000));
}

TEST(WeightlessStream, AWeightOfTheWrongSizeIsRefusedByName) {
  onnx::ModelProto model = three_weights();
  model.mutable_graph()->mutable_initializer(2)->set_dims(0, 150'001);
  EXPECT_THAT([&] { load(model); }, fails_with(ErrorCode::InvalidModel, "\"c\""));
}

TEST(WeightlessStream, AgreesWithProtobufOnDamagedFiles) {
  const std::string whole = three_weights().SerializeAsString();
  std::mt19937 random(1);
  for (int i = 0; i < 300; ++i) {
    std::string bytes = whole;
    const size_t around = i % 2 == 0 ? 0 : 20'000;  // The headers of the first and of the later weights.
    bytes[around + random() % 100] = static_cast<char>(random());
    if (i % 10 == 0) bytes.resize(random() % bytes.size());
    onnx::ModelProto direct;
    onnx::ModelProto parsed;
    const bool is_valid = direct.ParseFromString(bytes);
    ASSERT_EQ(parsed.ParseFromString(stream(bytes)), is_valid) << i;
    if (!is_valid) continue;
    EXPECT_EQ(without_large_weights(parsed), without_large_weights(direct)) << i;
  }
}

}  // namespace
}  // namespace graphopt::test
