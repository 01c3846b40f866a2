#include "file_fuzzers/exercise.h"

#include "common/graphs.h"
#include "platform/library_call.h"
#include "platform/memory.h"
#include "runtime/load.h"

namespace graphopt::fuzz {
namespace {

constexpr int64_t kFreeSize = 3;
constexpr std::chrono::milliseconds kLongestRun{200};

AnyValue value_for(const TensorInfo& input, test::Random& random) {
  Shape shape = input.has_rank ? input.shape : Shape{2, -1};
  std::ranges::replace(shape, -1, kFreeSize);
  Tensor tensor(input.type, shape);
  using enum ElementType;
  if (input.type != String && input.type != Complex64 && input.type != Complex128)
    tensor = test::random_tensor(input.type, shape, random);
  const bool is_sequence = input.kind == ValueKind::Sequence || input.kind == ValueKind::OptionalSequence;
  return is_sequence ? AnyValue(std::vector{tensor, tensor}) : tensor;
}

}  // namespace

SessionOptions tight_options() {
  return {.threads = 1,
          .limits = {.max_nodes = 400, .max_nesting = 8, .max_memory_bytes = size_t{256} << 10}};
}

void exercise(const runtime::Program& program) {
  const ScopedMemoryLimit limit(tight_options().limits.max_memory_bytes);
  test::Random random(1);
  NamedValues inputs;
  for (const TensorInfo& input : program.interface().inputs())
    inputs.emplace_back(input.name, value_for(input, random));
  try {
    library_call(
        [&] { program.run_values(inputs, {.deadline = std::chrono::steady_clock::now() + kLongestRun}); });
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Cancelled) throw;
  }
}

void exercise(const artifact::ModelFile& file, const SessionOptions& options) {
  const ScopedMemoryLimit limit(options.limits.max_memory_bytes);
  exercise(*library_call([&] { return runtime::load_program(file, options); }));
}

}  // namespace graphopt::fuzz
