#include "runtime/cache/supplements.h"

#include <algorithm>
#include <set>

#include "runtime/cache/archive.h"

namespace graphopt::runtime::cache {
namespace {

constexpr std::string_view kSupplementMagic = "graphopt compiled-model cache, addition\n";

struct SupplementIndex {
  Digest entry;
  std::vector<FormRecord> forms;

  static constexpr auto members() { return std::tuple(&SupplementIndex::entry, &SupplementIndex::forms); }
};

using FormNames = std::set<std::pair<size_t, std::string>>;

/// Those that are not `known`.
std::vector<LoadedForm> read_supplement(const std::string& path, Digest entry, const FormNames& known,
                                        const SessionOptions& options) {
  const BlobFile file(std::make_shared<const InputFile>(path), kSupplementMagic);
  auto index = decode<SupplementIndex>(file.index());
  require_intact(index.entry == entry && index.forms.size() == file.blob_count());
  const auto is_new = [&](size_t i) {
    return !known.contains({index.forms[i].constant, index.forms[i].key});
  };
  const std::vector<BlobFile::Bytes> blobs =
      file.load(file.blob_count(), is_new, access_for(options), Workers(options.threads));
  std::vector<LoadedForm> forms;
  for (size_t i = 0; i < blobs.size(); ++i) {
    if (blobs[i]) forms.push_back({std::move(index.forms[i]), blobs[i], file.size_of(i)});
  }
  return forms;
}

}  // namespace

void write_supplement(const Slot& slot, Digest entry, const std::vector<NumberedForm>& forms) {
  try {
    if (BlobFile::identity_of(InputFile(slot.file())) != entry) return;
  } catch (const Error&) {
    return;
  }
  // Processes that pack the same forms write the same file.
  const BlobFile::Contents contents(kSupplementMagic, encode(SupplementIndex{entry, records_of(forms)}),
                                    blobs_of(forms), Workers());
  write_file(slot.supplement(contents.identity()), contents.parts());
}

std::vector<LoadedForm> read_supplements(const Slot& slot, Digest entry, const SessionOptions& options) {
  std::vector<LoadedForm> all;
  FormNames known;
  for (const std::string& path : slot.supplements()) {
    std::vector<LoadedForm> forms;
    try {
      forms = read_supplement(path, entry, known, options);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::FileError) throw;
    }
    if (std::error_code ignored; forms.empty()) std::filesystem::remove(path, ignored);
    for (LoadedForm& form : forms) {
      known.emplace(form.record.constant, form.record.key);
      all.push_back(std::move(form));
    }
  }
  return all;
}

}  // namespace graphopt::runtime::cache
