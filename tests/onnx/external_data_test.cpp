#include <fstream>

#include "common/expectations.h"
#include "onnx/text_models.h"

namespace graphopt {
namespace {

namespace fs = std::filesystem;
using test::load;
using test::onnx_model;
using testing::ElementsAre;

class ExternalData : public TestWithFolder {
 protected:
  ExternalData() {
    const std::vector<float> stored{0, 1.5, -2};
    std::ofstream(path("weights.bin")).write(reinterpret_cast<const char*>(stored.data()), 12);
  }

  static onnx::ModelProto model(const std::map<std::string, std::string>& reference) {
    onnx::ModelProto proto = onnx_model("() => (float[2] y) <float[2] w = {0,0}> { y = Neg(w) }");
    onnx::TensorProto& weights = *proto.mutable_graph()->mutable_initializer(0);
    weights.clear_float_data();
    weights.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] : reference) {
      auto& entry = *weights.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    return proto;
  }

  Session open(const std::map<std::string, std::string>& reference) const {
    std::ofstream(path("model.onnx")) << model(reference).SerializeAsString();
    return Session(path("model.onnx"));
  }
};

TEST_F(ExternalData, IsReadFromBesideTheModel) {
  const Session session = open({{"location", "./weights.bin"}, {"offset", "4"}, {"length", "8"}});
  EXPECT_THAT(elements_of<float>(session.run({})[0]), ElementsAre(-1.5, 2));
}

TEST_F(ExternalData, MustLieInTheModelsFolder) {
  for (const std::string& location :
       std::vector<std::string>{"../weights.bin", "a/../../weights.bin", path("weights.bin"), ""}) {
    EXPECT_THAT([&] { open({{"location", location}}); },
                fails_with(ErrorCode::InvalidModel, "not inside the model's folder"));
  }
}

TEST_F(ExternalData, MustBeThereInFull) {
  const auto opening = [&](const std::string& key, const std::string& value) {
    return [=, this] { open({{key, value}, {"location", "weights.bin"}}); };
  };
  EXPECT_THAT(opening("location", "absent.bin"), fails_with(ErrorCode::FileError, "absent.bin"));
  EXPECT_THAT(opening("offset", "8"), fails_with(ErrorCode::InvalidModel, "has only 12"));
  EXPECT_THAT(opening("offset", "18446744073709551615"), fails_with(ErrorCode::InvalidModel, "has only 12"));
  EXPECT_THAT(opening("offset", "-4"), fails_with(ErrorCode::InvalidModel, "no number"));
  EXPECT_THAT(opening("length", "12"), fails_with(ErrorCode::InvalidModel, "needs 8"));
}

TEST_F(ExternalData, OfAModelInMemoryNeedsAFolder) {
  const onnx::ModelProto proto = model({{"location", "weights.bin"}});
  EXPECT_THAT([&] { load(proto); }, fails_with(ErrorCode::InvalidArgument, "data_folder"));
  EXPECT_THAT(elements_of<float>(load(proto, {.data_folder = folder()}).run({})[0]), ElementsAre(0, -1.5));
}

TEST_F(ExternalData, MayHaveAnyNameAndLieUnalignedPast4GiB) {
  const std::vector<float> stored{3, 4};
  fs::create_directory(path("poids à part"));
  std::ofstream(path("poids à part/é 1"))
      .seekp(5'000'000'001)
      .write(reinterpret_cast<const char*>(stored.data()), 8);
  EXPECT_THAT(
      elements_of<float>(open({{"location", "poids à part/é 1"}, {"offset", "5000000001"}}).run({})[0]),
      ElementsAre(-3, -4));
}

TEST_F(ExternalData, MayLieBehindTheLinksOfAHubCache) {
  const onnx::ModelProto proto = model({{"location", "model.onnx_data"}});
  fs::create_directories(path("snapshots/main/onnx"));
  fs::create_directory(path("blobs"));
  fs::rename(path("weights.bin"), path("blobs/1"));
  std::ofstream(path("blobs/2")) << proto.SerializeAsString();
  fs::create_symlink("../../../blobs/1", path("snapshots/main/onnx/model.onnx_data"));
  fs::create_symlink("../../../blobs/2", path("snapshots/main/onnx/model.onnx"));
  for (const Session& session : {Session(path("snapshots/main/onnx/model.onnx")),
                                 load(proto, {.data_folder = path("snapshots/main/onnx")})})
    EXPECT_THAT(elements_of<float>(session.run({})[0]), ElementsAre(0, -1.5));
}

TEST_F(ExternalData, MayNotLeaveTheFolderThroughALink) {
  const TemporaryFolder elsewhere;
  fs::copy(path("weights.bin"), elsewhere.path());
  fs::create_directory_symlink(elsewhere.path(), path("door"));
  EXPECT_THAT([&] { open({{"location", "door/weights.bin"}}); },
              fails_with(ErrorCode::InvalidModel, "is a link to"));
}

TEST_F(ExternalData, IsNotTakenFromAnLfsPointer) {
  std::ofstream(path("weights.bin")) << "version https://git-lfs.github.com/spec/v1\n";
  EXPECT_THAT([&] { open({{"location", "weights.bin"}}); },
              fails_with(ErrorCode::InvalidModel, "git lfs pull"));
}

}  // namespace
}  // namespace graphopt
