#include <gtest/gtest.h>

#include "cpu/backend.h"
#include "passes/harness.h"

namespace graphopt::test {
namespace {

TEST(ConvDepthwiseFusion, LeavesAChainThatTheBackendDeclines) {
  const auto backend = cpu::make_backend({.threads = 1});
  PassUnderTest pass("ConvDepthwiseFusion");
  pass.backend = backend.get();
  expect_untouched(pass,
                   "input %x: float32[1,2,4,4]  %c = Conv(%x, float32[2,2,1,1]{...})  "
                   "%y = Conv(%c, float32[2,1,3,3]{...}) {group=2}",
                   "as fast with two steps");
}

}  // namespace
}  // namespace graphopt::test
