#include "runtime/cache/compiled_file.h"

#include <algorithm>

#include "options/file.h"
#include "options/table.h"
#include "platform/build_id.h"
#include "platform/output_file.h"
#include "runtime/cache/archive.h"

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

}  // namespace

bool CompiledFile::is_one(const InputFile& file) { return file.head(kFamily.size()) == kFamily; }

uint64_t CompiledFile::write(const std::string& path, const Recipe& recipe, const ModelCopy& original,
                             const Snapshot& snapshot) {
  Index index{options::to_toml(recipe.options),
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
            options::read_toml(index.options, recipe_.options);
            recipe_.options.extra_outputs = std::move(index.extra_outputs);
            recipe_.shapes = std::move(index.shapes);
            recipe_.machine = std::move(index.machine);
            places_ = std::move(index.places);
            build_ = std::move(index.build);
            snapshot_ = index.snapshot;
          });
}

SessionOptions CompiledFile::options_for(const SessionOptions& asked) const {
  return options::inherit(asked, recipe_.options);
}

std::string CompiledFile::misfit(const SessionOptions& options, const std::string& machine) const {
  if (build_.empty() || build_ != build_id()) return "another build of graphopt compiled it";
  if (options.threads != recipe_.options.threads)
    return text("it is compiled for threads = {}, not {}", recipe_.options.threads, options.threads);
  if (!options.initializers.empty()) return "its initializers are replaced";
  if (options::compile_key(options) != options::compile_key(recipe_.options))
    return "it is compiled with other options";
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
