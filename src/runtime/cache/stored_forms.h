#pragma once

#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "ir/constant.h"

namespace graphopt::runtime::cache {

/// A packed form of the constant with this number.
struct NumberedForm {
  size_t constant = 0;
  std::string key;
  ir::PrepackedWeight form;
};

/// What an index says of such a form. Its bytes are a blob.
struct FormRecord {
  size_t constant = 0;
  std::string key;
  std::string
      blocks;  ///< The encoded ir::CopiedBlocks. Empty if the form does not give the plain tensor back.

  static constexpr auto members() {
    return std::tuple(&FormRecord::constant, &FormRecord::key, &FormRecord::blocks);
  }
};

struct LoadedForm {
  FormRecord record;
  std::shared_ptr<const std::byte> bytes;
  size_t size = 0;

  /// For a float32 constant of this shape, if the record has blocks.
  ir::PrepackedWeight packed_form(const Shape& shape) const;
};

std::vector<FormRecord> records_of(const std::vector<NumberedForm>& forms);
std::vector<std::string_view> blobs_of(const std::vector<NumberedForm>& forms);

}  // namespace graphopt::runtime::cache
