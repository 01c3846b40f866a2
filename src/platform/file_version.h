#pragma once

#include <string>

#include "platform/file.h"

// Telling that a file is unchanged without reading it, as git's index does.

namespace graphopt {

/// The file's device, inode, size and times. They include the status change time, which every write sets and
/// no program can set back. Empty where a change might not show: on a file system that is not known to keep
/// that time, and for a file that changed within the last second, as another write could get the same time.
std::string file_version(const InputFile& file);

/// Take this one before reading the contents that a version is to stand for. A write through a shared mapping
/// sets the time only if its page is clean, so this first has dirty pages written back.
std::string synced_file_version(const InputFile& file);

}  // namespace graphopt
