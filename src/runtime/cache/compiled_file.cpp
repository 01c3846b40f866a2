#include "runtime/cache/compiled_file.h"

#include <algorithm>

#include "base/spelling.h"
#include "platform/build_id.h"
#include "platform/output_file.h"
#include "runtime/cache/archive.h"
#include "runtime/options_file/text.h"
#include "threading/cpu_limits.h"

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

std::shared_ptr<const BlobFile> open(const std::shared_ptr<const InputFile>& file) {
  const std::string head = file->head(kMagic.size());
  if (head.size() == kMagic.size() && head != kMagic) {
    fail(ErrorCode::FileError,
         "{} is damaged, or from a later release: it begins with {}, and this one reads format 1",
         quote(file->path()), quote(head));
  }
  return std::make_shared<const BlobFile>(file, kMagic);
}

/// What decides the graph and the kernels.
std::string decisive_in(SessionOptions options) {
  options.replay = {};
  options.max_cached_plans = 1;
  return encode(options_file::text_of(options), options.extra_outputs);
}

/// Except where the file forces what the caller forbids, or the other way round.
void inherit_algorithms(SessionOptions& asked, const SessionOptions& stored) {
  const auto is = [](const std::string& algorithm) {
    return [&algorithm](const std::string& other) { return equal_ignoring_case(algorithm, other); };
  };
  if (asked.forced_algorithm.empty() &&
      std::ranges::none_of(asked.forbidden_algorithms, is(stored.forced_algorithm)))
    asked.forced_algorithm = stored.forced_algorithm;
  if (asked.forbidden_algorithms.empty()) {
    asked.forbidden_algorithms = stored.forbidden_algorithms;
    std::erase_if(asked.forbidden_algorithms, is(asked.forced_algorithm));
  }
}

}  // namespace

bool CompiledFile::is_one(const InputFile& file) { return file.head(kFamily.size()) == kFamily; }

uint64_t CompiledFile::write(const std::string& path, const Recipe& recipe, const ModelCopy& original,
                             const Snapshot& snapshot) {
  Index index{options_file::checked_text_of(recipe.options),
              recipe.options.extra_outputs,
              recipe.shapes,
              {},
              recipe.machine,
              build_id(),
              snapshot.index()};
  std::vector<std::string_view> blobs = snapshot.blobs();
  for (const auto& [location, offset, bytes] : original.data()) {
    index.places.emplace_back(location, offset);
    blobs.push_back(bytes);
  }
  blobs.push_back(original.onnx());
  const BlobFile::Contents contents(kMagic, encode(index), blobs, Workers(recipe.options.threads));
  write_output(path, contents.parts());
  return size_of(contents.parts());
}

CompiledFile::CompiledFile(const std::shared_ptr<const InputFile>& file) : file_(open(file)) {
  guarded([&] { return "cannot load " + quote(file->path()); },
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
  const SessionOptions& stored = recipe_.options;
  if (!asked.backend.is_set()) asked.backend = stored.backend;
  if (!asked.precision.is_set()) asked.precision = stored.precision;
  if (asked.replay == Replay::Automatic && asked.backend == stored.backend) asked.replay = stored.replay;
  asked.passes = asked.passes.over(stored.passes);
  inherit_algorithms(asked, stored);
  if (asked.free_dimensions.empty()) asked.free_dimensions = stored.free_dimensions;
  if (asked.extra_outputs.empty()) asked.extra_outputs = stored.extra_outputs;
  if (asked.max_cached_plans == SessionOptions().max_cached_plans)
    asked.max_cached_plans = std::max(asked.max_cached_plans, stored.max_cached_plans);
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
  if (!options.initializers.empty()) return "its initializers are replaced";
  if (decisive_in(options) != decisive_in(recipe_.options)) return "it is compiled with other options";
  if (machine != recipe_.machine)
    return text("it is compiled for {}, not {}", quote(recipe_.machine), quote(machine));
  if (options.tune) return "its kernels are to be tuned";
  if (options.dump || options.verify_passes) return "the passes are to be dumped or verified";
  return {};
}

void CompiledFile::check_snapshot(Workers workers) const {
  file_->load(first_original(), [](size_t /*blob*/) { return false; }, BlobFile::Access::Read, workers);
}

ModelCopy CompiledFile::original(Spool::Place place) const {
  ModelCopy::Pieces pieces;
  for (const auto& [location, offset] : places_)
    pieces.push_back({location, offset, file_->size_of(first_original() + pieces.size())});
  Spool spool(ModelCopy::size_of(pieces) + file_->size_of(file_->blob_count() - 1), place);
  for (size_t blob = first_original(); blob < file_->blob_count(); ++blob)
    file_->stream(blob, [&](std::string_view block) { spool.append(block); });
  return {std::move(spool), pieces};
}

}  // namespace graphopt::runtime::cache
