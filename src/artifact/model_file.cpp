#include "artifact/model_file.h"

#include "artifact/serialize.h"
#include "compile/frame_inputs.h"
#include "options/table.h"
#include "platform/file_digest.h"
#include "tensor/sizes.h"

namespace graphopt::artifact {
namespace {

/// A frame without a name is for the only input that is required, whichever others are fed.
std::vector<FrameInput> named_frames(std::vector<FrameInput> frames, const importer::Model& model) {
  const auto& inputs = model.graph.inputs();
  if (inputs.size() - model.defaults.size() != 1) return frames;
  const auto is_required = [&](const ir::Value* input) { return !model.defaults.contains(input->name); };
  for (FrameInput& frame : frames) {
    if (frame.name.empty()) frame.name = (*std::ranges::find_if(inputs, is_required))->name;
  }
  return frames;
}

}  // namespace

ModelFile::ModelFile(const std::string& path)
    : file_(std::make_shared<const InputFile>(path)), stamp_(*file_) {
  if (BlobReader::recognizes(*file_)) compiled_.emplace(file_);
}

SessionOptions ModelFile::options_for(const SessionOptions& asked) const {
  return compiled_ ? options::inherit(asked, compiled_->manifest().options) : asked;
}

Digest ModelFile::digest(Workers workers) const {
  constexpr uint64_t kPieceBytes = uint64_t{1} << 20;
  const uint64_t size = file_ ? file_->size() : bytes_.size();
  std::vector<Digest> pieces(divide_up(size, kPieceBytes));
  workers.run(pieces.size(), [&](size_t i) {
    const uint64_t offset = i * kPieceBytes;
    const uint64_t count = std::min(kPieceBytes, size - offset);
    pieces[i] = file_ ? digest_of(*file_, offset, count) : digest_of(bytes_.substr(offset, count));
  });
  return digest_of(encode(pieces));
}

importer::Model ModelFile::import_onnx(const SessionOptions& options,
                                       std::vector<importer::ExternalData>* external,
                                       const importer::IsFed& is_fed) const {
  if (compiled_) {
    const ModelCopy original = compiled_->original(Spool::Place::Memory);
    compiled_->check_snapshot(Workers(std::max(options.threads, 1)));
    return importer::import_bytes(original.onnx(), options, nullptr, original.data(), is_fed);
  }
  if (!file_) return importer::import_bytes(bytes_, options, external, data_, is_fed);
  try {
    importer::Model model = importer::import_file(*file_, options, external, is_fed);
    stamp_->check(*file_);
    return model;
  } catch (const Error&) {
    stamp_->check(*file_);  // Half of one model and half of another can fail in any way.
    throw;
  }
}

importer::Model ModelFile::import(const SessionOptions& options,
                                  std::vector<importer::ExternalData>* external,
                                  const importer::IsFed& is_fed) const {
  importer::Model model = import_onnx(options, external, is_fed);
  const std::vector<FrameInput> frames = named_frames(options.frames, model);
  model.graph = compiler::with_frame_inputs(std::move(model.graph), frames);
  return model;
}

ModelCopy ModelFile::copy(const SessionOptions& options, const std::vector<importer::ExternalData>& external,
                          Spool::Place place) const {
  if (compiled_) return compiled_->original(place);
  Spool spool(ModelCopy::size_of(external) + (file_ ? file_->size() : bytes_.size()), place);
  const auto append = [&](std::string_view block) { spool.append(block); };
  const std::filesystem::path folder = importer::data_folder_of(file_ ? file_->path() : "", options);
  for (const auto& [location, offset, size, digest] : external) {
    const InputFile data(folder / location);
    if (digest_of(data, offset, size, append) != digest) fail_for_change(data.path());
  }
  if (file_) {
    digest_of(*file_, 0, file_->size(), append);
    stamp_->check(*file_);
  } else {
    append(bytes_);
  }
  return {std::move(spool), external};
}

}  // namespace graphopt::artifact
