#pragma once

#include <string>
#include <vector>

#include "artifact/model_file.h"
#include "artifact/serialize.h"

namespace graphopt::artifact {

template <>
inline constexpr auto kMembers<importer::ExternalData> =
    std::tuple(&importer::ExternalData::location, &importer::ExternalData::offset,
               &importer::ExternalData::size, &importer::ExternalData::digest);

/// The contents of the files that a cache entry was compiled from.
struct SourceDigests {
  Digest model;
  std::vector<importer::ExternalData> external;

  static constexpr auto members() { return std::tuple(&SourceDigests::model, &SourceDigests::external); }
};

/// Fails with a FileError unless the model and its external data have these digests.
///
/// Hashing the files would be a large part of a load, so a check returns a receipt, which ties the digests to
/// the files' versions. A later check reads nothing if its `earlier` receipt still holds. The receipt is
/// empty if a file has no version that can be trusted.
std::string check_sources(const ModelFile& model, const SourceDigests& expected,
                          const SessionOptions& options, const std::string& earlier = {});

}  // namespace graphopt::artifact
