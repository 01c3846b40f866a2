#include "options/table.h"

#include "base/hash.h"
#include "base/spelling.h"
#include "options/option.h"
#include "threading/cpu_limits.h"
#include "threading/workers.h"

// A new member of SessionOptions takes one row here. The options file, the C API, Python, the command line,
// the cache key and docs/options.md all follow from it.

namespace graphopt::options {
namespace {

std::vector<std::string> forbiddable_algorithms() {
  std::vector<std::string> names = available_algorithms();
  names.emplace_back("winograd");
  return names;
}

}  // namespace

std::span<const Option> all_options() {
  using O = SessionOptions;
  // clang-format off
  // Never destroyed, as another thread may be loading a model while the process exits.
  static const auto& table = *new std::vector<Option>{
      {{"backend", BackendName(), &O::backend}, InFile | AlwaysWritten | InKey,
       "--backend NAME", "cpu, cuda[:N], opencl[:N] or reference"},
      {{"precision", Enumeration(precision_named), &O::precision}, InFile | AlwaysWritten | InKey,
       "--precision NAME", "float32, tf32, float16 or bfloat16"},
      {{"threads", Integer{0, kMaxThreads}, &O::threads}, InFile | InKey,
       "--threads N", "Threads for one run; 0 takes all that are allowed"},
      {{"replay", Enumeration(replay_named), &O::replay}, InFile,
       "--replay WAY", "How a GPU is given its launches: automatic, graph, out-of-order or in-order"},
      {{"max_cached_plans", Integer{1}, &O::max_cached_plans}, InFile,
       "--max-cached-plans N", "How many classes of sizes keep their plan"},
      {{"forced_algorithm", Choice(available_algorithms, /*may_be_empty=*/true), &O::forced_algorithm}, InFile | InKey,
       "--force-algorithm NAME", "Take this algorithm wherever it applies", available_algorithms},
      {{"forbidden_algorithms", ListOf(Choice(forbiddable_algorithms)), &O::forbidden_algorithms}, InFile | InKey,
       "--forbid-algorithm NAME", "Algorithms to avoid; winograd stands for all of its forms"},
      {{"passes", PassList(), &O::passes}, InFile | AlwaysWritten | InKey,
       "--passes PRESET|A,B", "The passes to start from, as a list or a preset", available_presets},
      {{"enable", PassEdit{&PassSet::enable}, &O::passes}, InFile,
       "--enable A,B", "Passes to add"},
      {{"disable", PassEdit{&PassSet::disable}, &O::passes}, InFile,
       "--disable A,B", "Passes to remove"},
      {{"free_dimensions", NamedSizes(), &O::free_dimensions}, InFile | InKey,
       "--dim NAME=SIZE", "Sizes for named dimensions of the inputs"},
      // The command line builds these from --frame and its image options.
      {{"frames", ListOf(Frame()), &O::frames}, InFile | InKey,
       "", "Inputs that take a camera's frames"},
      {{"tuning", Tuning(), &O::tuned}, InFile | InKey,
       "", "Tuned kernels, which overrule a cache folder's timings", nullptr,
       "These hold for this processor and number of threads alone."},
      // A compiled file holds these apart from its TOML, as a tensor's name need not be UTF-8.
      {{"extra_outputs", ListOf(Text()), &O::extra_outputs}, InKey,
       "--extra-output NAME", "Tensors of the model to give after its own outputs"},

      {{"cache_dir", Text(), &O::cache_dir}, 0,
       "--cache-dir DIR", "The folder for compiled models and timings"},
      {{"tune", Boolean(), &O::tune}, 0,
       "--tune", "Choose the kernels by timing them"},
      {{"retune", Boolean(), &O::retune}, 0,
       "--retune", "When tuning, also time what the cache folder already knows"},
      {{"recompile", Boolean(), &O::recompile}, 0,
       "--no-recompile", "Recompile a compiled file that does not fit (if not, it is refused)"},
      {{"verify_passes", Boolean(), &O::verify_passes}, 0,
       "--verify-passes", "Check the graph after each pass"},
      {{"data_folder", Text(), &O::data_folder}, 0,
       "--data-folder DIR", "Where external data lies, if not beside the model"},
      {{"max_nodes", Integer(), &O::limits, &Limits::max_nodes}, 0,
       "--max-nodes N", "Refuse a model with more nodes"},
      {{"max_nesting", Integer(), &O::limits, &Limits::max_nesting}, 0,
       "--max-nesting N", "Refuse bodies and function calls that nest deeper"},
      {{"max_memory_bytes", Integer(), &O::limits, &Limits::max_memory_bytes}, 0,
       "--max-memory-bytes N", "The limit for the weights and for each tensor; 0 takes the machine's"},

      {{"check_finite", Boolean(), &O::check_finite}, PerRun,
       "--check-finite", "Fail on NaN or infinity in an input or output"},
      {{"strict", Boolean(), &O::strict}, PerRun,
       "", "Run only the shapes that were prepared"},
      {{"priority", Integer{INT32_MIN}, &O::priority}, PerRun,
       "", "Among the runs in one pool, the highest gets its threads first"},
      {{"map_weights", Boolean(), &O::map_weights}, PerRun,
       "--map-weights", "Share the pages of a compiled file or cache entry, which must not be overwritten"},
  };
  // clang-format on
  return table;
}

std::string compile_key(const SessionOptions& options) {
  std::string key;
  for (const Option& option : all_options()) {
    if (option.has(InKey)) key += text("{} = {}\n", option.field.name, option.spelled(options));
  }
  for (const auto& [name, tensor] : options.initializers) {
    const Digest elements =
        tensor.type() == ElementType::String
            ? digest_of(join(std::span(tensor.data<std::string>(), tensor.size()), ",", quote))
            : digest_of({static_cast<const char*>(tensor.raw_data()), tensor.byte_size()});
    key += text("{} = {}{} {}\n", quote(name), tensor.type(), tensor.shape(), elements);
  }
  return key;
}

SessionOptions inherit(const SessionOptions& asked, const SessionOptions& stored) {
  SessionOptions merged = asked;
  for (const Option& option : all_options()) {
    if (option.has(InFile | InKey) && option.is_default(asked)) option.field.copy(stored, merged);
  }
  // These know whether they were set, even to their default.
  merged.backend = asked.backend.is_set() ? asked.backend : stored.backend;
  merged.precision = asked.precision.is_set() ? asked.precision : stored.precision;
  merged.passes = asked.passes.over(stored.passes);

  // The file's value must not defeat another that the caller asked for, or exceed this machine.
  if (merged.backend != stored.backend) merged.replay = asked.replay;
  merged.max_cached_plans = std::max(merged.max_cached_plans, asked.max_cached_plans);
  if (asked.threads == 0)
    merged.threads = std::min(stored.threads, asked.pool ? asked.pool->threads() : usable_processors());
  const auto is_forced = [&](const std::string& name) {
    return equal_ignoring_case(name, merged.forced_algorithm) ||
           (equal_ignoring_case(name, "winograd") &&
            merged.forced_algorithm.find("winograd") != std::string::npos);
  };
  if (std::ranges::any_of(asked.forbidden_algorithms, is_forced))
    merged.forced_algorithm = asked.forced_algorithm;
  if (asked.forbidden_algorithms.empty()) std::erase_if(merged.forbidden_algorithms, is_forced);
  return merged;
}

}  // namespace graphopt::options
