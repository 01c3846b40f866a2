#include <gtest/gtest.h>

#include "cpu/select/processor.h"

namespace graphopt::test {
namespace {

/// For the tests that make kernels with no backend.
class OneInstructionSet final : public testing::Environment {
  void SetUp() override { cpu::apply_isa_cap(); }
};

[[maybe_unused]] const auto* const kRegistered = testing::AddGlobalTestEnvironment(new OneInstructionSet);

}  // namespace
}  // namespace graphopt::test
