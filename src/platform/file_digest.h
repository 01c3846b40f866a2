#pragma once

#include <absl/functional/function_ref.h>

#include "base/hash.h"
#include "platform/file.h"

namespace graphopt {

/// The digest of part of a file, which is never resident as a whole. `take` is shown each block of it.
Digest digest_of(const InputFile& file, uint64_t offset, uint64_t count);
Digest digest_of(const InputFile& file, uint64_t offset, uint64_t count,
                 absl::FunctionRef<void(std::string_view)> take);

}  // namespace graphopt
