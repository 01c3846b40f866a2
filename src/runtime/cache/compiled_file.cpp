#include "runtime/cache/compiled_file.h"

#include <algorithm>

#include "runtime/cache/archive.h"
#include "runtime/options_file/text.h"
#include "support/build_id.h"
#include "support/cpu_limits.h"

namespace graphopt::runtime::cache {
namespace {

constexpr std::string_view kFamily = "graphopt compiled model, format ";
constexpr std::string_view kMagic = "graphopt compiled model, format 1      \n";

/// Format 1. The blobs are the snapshot's, then the external data, and last the ONNX file.
struct Index {
  std::string options;
  std::vector<std::string> extra_outputs;
  std::vector<InputShapes> shapes;
  std::vector<std::pair<std::string, uint64_t>> places;
  std::string machine;
  std::string build;
  std::string_view snapshot;

  static constexpr auto members() {
    return std::tuple(&Index::options, &Index::extra_outputs, &Index::shapes, &Index::places, &Index::machine,
                      &Index::build, &Index::snapshot);
  }
};

std::shared_ptr<const BlobFile> open(const InputFile& file) {
  const std::string head = file.head(kMagic.size());
  if (head.size() == kMagic.size() && head != kMagic) {
    fail(ErrorCode::FileError,
         "{} is damaged, or from a later release: it begins with {}, and this one reads format 1",
         quote(file.path()), quote(head));
  }
  return std::make_shared<const BlobFile>(file, kMagic);
}

/// What decides the graph and the kernels.
std::string decisive_in(SessionOptions options) {
  options.replay = {};
  options.max_cached_plans = 1;
  return encode(options_file::text_of(options), options.extra_outputs);
}

}  // namespace

bool CompiledFile::is_one(const InputFile& file) { return file.head(kFamily.size()) == kFamily; }

void CompiledFile::write(const std::string& path, const Recipe& recipe, const Original& original,
                         const Snapshot& snapshot) {
  Index index{options_file::checked_text_of(recipe.options),
              recipe.options.extra_outputs,
              recipe.shapes,
              {},
              recipe.machine,
              build_id(),
              snapshot.index()};
  std::vector<std::string_view> blobs = snapshot.blobs();
  for (const auto& [location, offset, bytes] : original.data) {
    index.places.emplace_back(location, offset);
    blobs.push_back(bytes);
  }
  blobs.push_back(original.onnx);
  BlobFile::write(path, kMagic, encode(index), blobs, Workers(recipe.options.threads));
}

CompiledFile::CompiledFile(const InputFile& file) : file_(open(file)) {
  guarded([&] { return "cannot load " + quote(file.path()); },
          [&] {
            auto index = decode<Index>(file_->index());
            require_intact(index.places.size() < file_->blob_count());
            options_file::read_text(std::move(index.options), recipe_.options);
            recipe_.options.extra_outputs = std::move(index.extra_outputs);
            recipe_.shapes = std::move(index.shapes);
            recipe_.machine = std::move(index.machine);
            places_ = std::move(index.places);
            build_ = std::move(index.build);
            snapshot_ = index.snapshot;
          });
}

SessionOptions CompiledFile::options_for(SessionOptions asked) const {
  const SessionOptions usual;
  const SessionOptions& stored = recipe_.options;
  const auto inherit = [&](auto... members) {
    ((asked.*members = asked.*members == usual.*members ? stored.*members : asked.*members), ...);
  };
  using Options = SessionOptions;
  inherit(&Options::forced_algorithm, &Options::forbidden_algorithms, &Options::free_dimensions,
          &Options::extra_outputs, &Options::max_cached_plans, &Options::replay);
  if (!asked.backend.is_set()) asked.backend = stored.backend;
  if (!asked.precision.is_set()) asked.precision = stored.precision;
  asked.passes = asked.passes.over(stored.passes);
  if (asked.frames.empty()) asked.frames = stored.frames;
  if (asked.tuned.choices.empty()) asked.tuned = stored.tuned;
  if (asked.threads == 0)
    asked.threads = std::min(stored.threads, asked.pool ? asked.pool->threads() : usable_threads());
  return asked;
}

std::string CompiledFile::misfit(const SessionOptions& options, const std::string& machine) const {
  if (build_.empty() || build_ != build_id()) return "another build of graphopt compiled it";
  if (options.threads != recipe_.options.threads)
    return text("it is compiled for threads = {}, not {}", recipe_.options.threads, options.threads);
  if (decisive_in(options) != decisive_in(recipe_.options)) return "it is compiled with other options";
  if (machine != recipe_.machine)
    return text("it is compiled for {}, not {}", quote(recipe_.machine), quote(machine));
  if (options.tune) return "its kernels are to be tuned";
  if (options.dump || options.verify_passes) return "the passes are to be dumped or verified";
  return {};
}

CompiledFile::Original CompiledFile::original(Workers workers) const {
  file_->check_blobs(workers, [](size_t /*blob*/) { return false; });
  size_t blob = file_->blob_count() - 1 - places_.size();
  Original original;
  for (const auto& [location, offset] : places_)
    original.data.push_back({location, offset, file_->bytes_of(blob++)});
  original.onnx = file_->bytes_of(blob);
  return original;
}

}  // namespace graphopt::runtime::cache
