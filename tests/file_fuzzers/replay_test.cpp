#include <gmock/gmock.h>

#include <algorithm>

#include "file_fuzzers/mutator.h"
#include "file_fuzzers/target.h"

namespace graphopt::fuzz {
namespace {

using Replay = testing::TestWithParam<const Target*>;

TEST_P(Replay, MostSeedsAreTakenAndNoneIsAFind) {
  const std::vector<std::string> seeds = GetParam()->seeds();
  const auto is_taken = [](const std::string& seed) { return GetParam()->refusal_of(seed).empty(); };
  EXPECT_GT(std::ranges::count_if(seeds, is_taken), seeds.size() / 2);
}

INSTANTIATE_TEST_SUITE_P(, Replay, testing::ValuesIn(targets().begin(), targets().end()),
                         [](const auto& instance) { return std::string(instance.param->name); });

TEST(MediaFiles, NoChangedByteAndNoTruncationIsAFind) {
  for (const Target* target : {&kImage, &kNpz}) {
    for (const std::string& seed : target->seeds()) {
      EXPECT_EQ(target->refusal_of(seed), "");
      for (size_t place = 0; place < seed.size(); ++place) {
        std::string changed = seed;
        changed[place] = static_cast<char>(~changed[place]);
        EXPECT_NO_THROW(target->refusal_of(changed));
        EXPECT_NO_THROW(target->refusal_of(seed.substr(0, place)));
      }
    }
  }
}

TEST(Mutator, LeavesModelsThatAreRefusedAndOthersThatRun) {
  int refused = 0;
  uint32_t tried = 0;
  for (const std::string& model : files_in("conformance/traps", ".onnx")) {
    for (int round = 0; round < 5; ++round)
      refused += kImporter.refusal_of(mutate_model(model, tried++).value()).empty() ? 0 : 1;
  }
  EXPECT_THAT(refused, testing::AllOf(testing::Gt(0), testing::Lt(tried)));
}

}  // namespace
}  // namespace graphopt::fuzz
