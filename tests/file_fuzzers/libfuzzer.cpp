// file_fuzzers --target=NAME [--seeds=FOLDER] [libFuzzer's arguments]   The folder receives the target's
// seeds.

#include <cstdlib>
#include <iostream>

#include "base/format.h"
#include "file_fuzzers/mutator.h"
#include "file_fuzzers/target.h"
#include "platform/file.h"

using namespace graphopt;

namespace {

const fuzz::Target* chosen = nullptr;

std::string_view value_of(std::string_view flag, std::span<char* const> arguments) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(flag)) return argument.substr(flag.size());
  }
  return {};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

extern "C" int LLVMFuzzerInitialize(const int* count, char* const* const* values) {
  const std::span arguments(*values, *count);
  for (const fuzz::Target* target : fuzz::targets()) {
    if (target->name == value_of("--target=", arguments)) chosen = target;
  }
  if (chosen == nullptr) {
    std::cerr << "--target= takes " << join(fuzz::targets(), ", ", [](auto* each) { return each->name; })
              << '\n';
    std::exit(2);
  }
  const std::string_view folder = value_of("--seeds=", arguments);
  if (folder.empty()) return 0;
  for (int number = 0; const std::string& seed : chosen->seeds())
    write_file(text("{}/seed-{}", folder, number++), {seed});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  chosen->refusal_of({data, size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  auto* bytes = reinterpret_cast<char*>(data);
  const bool by_fields = chosen == &fuzz::kImporter && seed % 8 != 0;
  const auto model = by_fields ? fuzz::mutate_model({bytes, size}, seed) : std::nullopt;
  return model && model->size() <= capacity ? model->copy(bytes, capacity)
                                            : LLVMFuzzerMutate(data, size, capacity);
}
// NOLINTEND(readability-identifier-naming)
