#include "runtime/setup.h"

#include "base/fail.h"
#include "onnx/import.h"
#include "platform/file.h"
#include "registry/registry.h"
#include "threading/cpu_limits.h"
#include "threading/workers.h"

namespace graphopt::runtime {

Setup::Setup(SessionOptions requested, std::unique_ptr<target::Backend> given)
    : options(std::move(requested)) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    fail(ErrorCode::InvalidArgument, "threads is {}; it may be 1 to {}, or 0 for all", options.threads,
         kMaxThreads);
  }
  if (options.max_cached_plans == 0) fail(ErrorCode::InvalidArgument, "max_cached_plans must be at least 1");
  if (options.limits.max_nesting > importer::kDeepestNesting)
    fail(ErrorCode::InvalidArgument, "limits.max_nesting may be at most {}", importer::kDeepestNesting);
  for (const auto& [name, tensor] : options.initializers) {
    if (!tensor || !tensor.is_on_host())
      fail(ErrorCode::InvalidArgument, "the initializer {} needs a tensor on the host", quote(name));
  }
  if (options.threads == 0) options.threads = options.pool ? options.pool->threads() : usable_threads();
  options.cache_dir = anchored(options.cache_dir);
  backend = given ? std::move(given) : registry::make_backend(options);
}

}  // namespace graphopt::runtime
