#include <graphopt/quantize.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/letter_case.h"
#include "io/image/codecs.h"
#include "io/numpy/npy.h"
#include "tools/quantize/sample.h"

namespace graphopt::tools {
namespace {

namespace fs = std::filesystem;

/// One with an image's extension counts whatever it holds, so that a damaged one is refused by name.
std::optional<FileKind> kind_of(const fs::path& file) {
  constexpr std::array<std::string_view, 7> kImages{".jpg", ".jpeg", ".png", ".webp",
                                                    ".bmp", ".tif",  ".tiff"};
  const std::string extension = to_lower(file.extension().native());
  if (extension == ".npy") return FileKind::Array;
  if (extension == ".npz") return FileKind::Archive;
  if (std::ranges::count(kImages, extension) > 0 || is_image_file(file)) return FileKind::Image;
  return std::nullopt;
}

/// Sorts everything in and below a folder into samples and skipped files.
class Listing {
 public:
  /// `inputs` is empty where they are not known.
  Listing(const fs::path& folder, std::span<const TensorInfo> inputs) : inputs_(inputs) {
    visit(folder, /*is_top=*/true);
    std::ranges::sort(samples, {},
                      [](const Sample& sample) -> const std::string& { return sample.path.native(); });
    std::ranges::stable_sort(skipped, {}, &SkippedFile::path);
  }

  std::vector<Sample> samples;
  std::vector<SkippedFile> skipped;

 private:
  void visit(const fs::path& folder, bool is_top) {
    if (const auto [earlier, is_new] = visited_.emplace(fs::canonical(folder), folder); !is_new)
      return skip(folder, text("it is the same folder as {}", quote(earlier->second.native())));
    std::vector<fs::path> entries(fs::directory_iterator(folder), {});
    std::ranges::sort(entries);

    std::vector<SampleFile> files;
    for (const fs::path& entry : entries) {
      std::error_code broken;
      const fs::file_status status = fs::status(entry, broken);
      if (entry.filename().native().starts_with('.')) {
        skip(entry, "it is hidden");
      } else if (fs::is_directory(status)) {
        visit(entry, /*is_top=*/false);
      } else if (!fs::is_regular_file(status)) {
        skip(entry, broken ? "it cannot be reached: " + broken.message() : "it is not a regular file");
      } else if (const std::optional<FileKind> kind = readable_kind_of(entry); kind == FileKind::Archive) {
        add_archive(entry);
      } else if (kind) {
        files.push_back({entry, *kind});
      }
    }
    add_files(folder, files, is_top);
  }

  /// Skips a file that is of no kind.
  std::optional<FileKind> readable_kind_of(const fs::path& file) {
    try {
      if (const std::optional<FileKind> kind = kind_of(file)) return kind;
      skip(file, text("it is no .npy or .npz file, and no {} image", kImageFormats));
    } catch (const Error& error) {
      skip(file, error.what());
    }
    return std::nullopt;
  }

  void add_archive(const fs::path& file) {
    samples.push_back({file, {{file, FileKind::Archive}}});
    if (inputs_.empty()) return;
    const std::vector<std::string> arrays = npz_names(file);
    std::vector<bool> is_used(arrays.size());
    for (size_t input = 0; input < inputs_.size(); ++input) {
      if (const std::optional<size_t> index = array_for(input, inputs_, arrays)) is_used[*index] = true;
    }
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (!is_used[i]) skip(text("{}/{}.npy", file.native(), arrays[i]), "it is named after no input");
    }
  }

  void add_files(const fs::path& folder, const std::vector<SampleFile>& files, bool is_top) {
    const Sample whole{folder,
                       is_top && inputs_.size() <= 1 ? std::vector<SampleFile>() : parts_among(files)};
    std::set<fs::path> parts;
    for (const SampleFile& part : whole.files) parts.insert(part.path);
    for (const SampleFile& file : files) {
      if (parts.empty()) {
        samples.push_back({file.path, {file}});
      } else if (!parts.contains(file.path)) {
        skip(file.path, "its folder is one sample, whose inputs have other files");
      }
    }
    if (!whole.files.empty()) samples.push_back(whole);
  }

  /// The files that make their folder one sample. An image alone does not, as its name may be chance.
  std::vector<SampleFile> parts_among(const std::vector<SampleFile>& files) const {
    const auto is_array = [](const SampleFile& file) { return file.kind == FileKind::Array; };
    std::vector<SampleFile> parts;
    if (inputs_.empty()) std::ranges::copy_if(files, std::back_inserter(parts), is_array);
    for (const TensorInfo& input : inputs_) {
      auto part = std::ranges::find_if(
          files, [&](const SampleFile& file) { return is_array(file) && file.is_named_after(input); });
      if (part == files.end() && inputs_.size() > 1)
        part =
            std::ranges::find_if(files, [&](const SampleFile& file) { return file.is_named_after(input); });
      if (part != files.end()) parts.push_back(*part);
    }
    return parts;
  }

  void skip(const std::string& path, std::string reason) { skipped.push_back({path, std::move(reason)}); }

  std::span<const TensorInfo> inputs_;
  std::map<fs::path, fs::path> visited_;  ///< By real path, as links may lead in a circle.
};

Listing list_folder(const std::string& folder, std::span<const TensorInfo> inputs) {
  try {
    return {folder, inputs};
  } catch (const fs::filesystem_error& error) {
    fail(ErrorCode::FileError, "cannot read the folder {}: {}", quote(error.path1().string()),
         error.code().message());
  }
}

Calibration calibration_of(const std::string& folder, const ImageOptions& images,
                           std::span<const TensorInfo> inputs) {
  Listing listing = list_folder(folder, inputs);
  const std::vector<SkippedFile>& skipped = listing.skipped;
  if (listing.samples.empty()) {
    fail(
        ErrorCode::InvalidInput, "the folder {} holds no .npy or .npz file, and no {} image{}", quote(folder),
        kImageFormats,
        skipped.empty() ? "" : text("; passed over: {}, such as {}", skipped.size(), quote(skipped[0].path)));
  }
  Calibration calibration{.skipped = skipped};
  for (const Sample& sample : listing.samples) {
    calibration.names.push_back(sample.path);
    for (const SampleFile& file : sample.files) calibration.files.push_back(file.path);
  }
  calibration.load = [samples = std::move(listing.samples), images](size_t index,
                                                                    const std::vector<TensorInfo>& wanted) {
    return guarded([&] { return samples.at(index).load(wanted, images); });
  };
  return calibration;
}

}  // namespace
}  // namespace graphopt::tools

namespace graphopt {

Calibration calibration_from_folder(const std::string& folder, const ImageOptions& images,
                                    const std::vector<TensorInfo>& inputs) {
  return guarded([&] { return tools::calibration_of(folder, images, inputs); });
}

Calibration calibration_from_folder(const std::string& folder, const ImageOptions& images) {
  return calibration_from_folder(folder, images, {});
}

}  // namespace graphopt
