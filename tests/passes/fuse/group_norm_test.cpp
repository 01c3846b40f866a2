#include <gtest/gtest.h>

#include "base/format.h"
#include "passes/fuse/fuse.h"
#include "passes/harness.h"

namespace graphopt::test {
namespace {

std::string norm_between_reshapes(std::string_view grouped, std::string_view scale, std::string_view result) {
  return text(R"(
    input %x: float32[2,6,3,4]
    %g = Reshape(%x, int64[3]{{{}}})
    %n = LayerNormalization(%g, float32{}{{...}})
    %y = Reshape(%n, int64[4]{{{}}}))",
              grouped, scale, result);
}

TEST(GroupNormFusion, TakesTheReshapesAroundANorm) {
  expect_rewrite(passes::fuse_group_norm, norm_between_reshapes("2,3,24", "[1]", "2,6,3,4"),
                 "%y = GroupNorm(%x, float32[1]{...}, none) {groups=3}");
}

TEST(GroupNormFusion, LeavesRowsThatAreNoGroups) {
  expect_untouched(passes::fuse_group_norm, norm_between_reshapes("2,4,18", "[1]", "2,6,3,4"));
  expect_untouched(passes::fuse_group_norm, norm_between_reshapes("1,3,48", "[1]", "2,6,3,4"));
  expect_untouched(passes::fuse_group_norm, norm_between_reshapes("2,3,24", "[24]", "2,6,3,4"));
  expect_untouched(passes::fuse_group_norm, norm_between_reshapes("2,3,24", "[1]", "2,6,4,3"));
}

TEST(GroupNormFusion, TakesAnInstanceNormAndWhatFollows) {
  expect_rewrite(passes::fuse_group_norm, R"(
    input %x: float32[2,3,4,5]
    %n = LayerNormalization(%x, float32[3,1,1]{...}, float32[3,1,1]{...}) {axis=2}
    %y = Relu(%n))",
                 "%y = GroupNorm(%x, float32[3,1,1]{...}, float32[3,1,1]{...}) {groups=3} -> Relu(_)");
}

}  // namespace
}  // namespace graphopt::test
