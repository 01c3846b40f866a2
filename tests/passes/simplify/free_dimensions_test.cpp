#include <gtest/gtest.h>

#include "passes/harness.h"

namespace graphopt::test {
namespace {

PassUnderTest pinning(std::map<std::string, int64_t> sizes) {
  PassUnderTest pass("FreeDimensionOverrideTransformer");
  pass.options.free_dimensions = std::move(sizes);
  return pass;
}

TEST(FreeDimensionOverride, PinsANameOnEveryInput) {
  expect_rewrite(pinning({{"N", 2}}), "input %x: float32[N,M]  input %z: float32[N,1]  %y = Add(%x, %z)",
                 "input %x: float32[2,M]  input %z: float32[2,1]  %y = Add(%x, %z)");
}

TEST(FreeDimensionOverride, LeavesOtherAndNamelessDimensions) {
  expect_untouched(pinning({{"N", 2}, {"", 5}}), "input %x: float32[M,?,3]  %y = Relu(%x)");
}

}  // namespace
}  // namespace graphopt::test
