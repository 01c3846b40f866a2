#include <graphopt/quantize.h>
#include <graphopt/tensor_files.h>

#include "common/expectations.h"
#include "platform/file.h"

namespace graphopt {
namespace {

using testing::ElementsAre;

class CalibrationFolder : public TestWithFolder {
 protected:
  void put(const std::string& name, float value) const {
    make_folder(std::filesystem::path(path(name)).parent_path());
    save_npy(path(name), Tensor::copy_of(std::vector{value}, {1}));
  }

  static std::vector<TensorInfo> inputs(std::initializer_list<const char*> names) {
    std::vector<TensorInfo> all;
    for (const char* name : names) all.emplace_back().name = name;
    return all;
  }

  static std::vector<float> values(const Calibration& calibration, const std::vector<TensorInfo>& wanted) {
    std::vector<float> all;
    for (size_t i = 0; i < calibration.names.size(); ++i) {
      for (const auto& [name, tensor] : calibration.load(i, wanted)) all.push_back(*tensor.data<float>());
    }
    return all;
  }
};

TEST_F(CalibrationFolder, AFolderOfNamedArraysIsOneSample) {
  put("deep/first/in_x.npy", 1);
  put("deep/first/z.NPY", 2);
  const std::vector<TensorInfo> both = inputs({"z", "in/x"});
  EXPECT_THAT(values(calibration_from_folder(folder()), both), ElementsAre(2, 1));
  EXPECT_THAT(values(calibration_from_folder(folder(), {}, both), both), ElementsAre(2, 1));

  const Calibration one = calibration_from_folder(folder(), {}, inputs({"z"}));
  EXPECT_THAT(values(one, inputs({"z"})), ElementsAre(2));
  EXPECT_THAT(one.skipped, ElementsAre(testing::Field(&SkippedFile::path, path("deep/first/in_x.npy"))));
}

TEST_F(CalibrationFolder, AFolderOfOtherArraysIsNeverTakenForOneOfThem) {
  put("cats/0.npy", 1);
  put("cats/1.npy", 2);
  const std::vector<TensorInfo> x = inputs({"x"});
  EXPECT_THAT(values(calibration_from_folder(folder(), {}, x), x), ElementsAre(1, 2));
  EXPECT_THAT([&] { values(calibration_from_folder(folder()), x); },
              fails_with(ErrorCode::InvalidInput, "give calibration_from_folder() the inputs"));
}

}  // namespace
}  // namespace graphopt
