#include "runtime/cache/stored_forms.h"

#include "base/sizes.h"
#include "cpu/ops/common/copied_blocks.h"
#include "runtime/cache/archive.h"

namespace graphopt::runtime::cache {

using ir::CopiedBlock;

template <>
inline constexpr auto kMembers<CopiedBlock> =
    std::tuple(&CopiedBlock::rows, &CopiedBlock::columns, &CopiedBlock::packed, &CopiedBlock::packed_row_step,
               &CopiedBlock::plain, &CopiedBlock::plain_row_step, &CopiedBlock::plain_column_step);

namespace {

/// Small blocks take more room than the plain tensor that they would spare.
std::string encoded_blocks(const ir::PrepackedWeight& form) {
  constexpr size_t kLeastGain = 8;
  if (!form.blocks) return {};
  const std::vector<CopiedBlock> blocks = form.blocks();
  return blocks.size() * sizeof(CopiedBlock) * kLeastGain <= form.size ? encode(blocks) : std::string();
}

/// Whether the matrix lies within `count` elements.
bool lies_within(size_t count, size_t first, const CopiedBlock& block, size_t row_step, size_t column_step) {
  for (const auto& [length, step] :
       {std::pair(block.rows, row_step), std::pair(block.columns, column_step)}) {
    if (first >= count || length == 0 || length > count ||
        (step > 0 && length - 1 > (count - 1 - first) / step))
      return false;
    first += (length - 1) * step;
  }
  return true;
}

}  // namespace

std::vector<FormRecord> records_of(const std::vector<NumberedForm>& forms) {
  std::vector<FormRecord> records;
  records.reserve(forms.size());
  for (const auto& [constant, key, form] : forms) records.push_back({constant, key, encoded_blocks(form)});
  return records;
}

std::vector<std::string_view> blobs_of(const std::vector<NumberedForm>& forms) {
  std::vector<std::string_view> blobs;
  blobs.reserve(forms.size());
  for (const NumberedForm& each : forms)
    blobs.emplace_back(reinterpret_cast<const char*>(each.form.bytes.get()), each.form.size);
  return blobs;
}

ir::PrepackedWeight LoadedForm::packed_form(const Shape& shape) const {
  ir::PrepackedWeight form{bytes, size};
  if (record.blocks.empty()) return form;
  form.blocks = [encoded = std::make_shared<const std::string>(record.blocks), packed = size / sizeof(float),
                 plain = element_count(shape)] {
    auto blocks = decode<std::vector<CopiedBlock>>(*encoded);
    for (const CopiedBlock& block : blocks) {
      require_intact(lies_within(packed, block.packed, block, block.packed_row_step, 1) &&
                     lies_within(plain, block.plain, block, block.plain_row_step, block.plain_column_step));
    }
    return blocks;
  };
  form.unpack = [blocks = form.blocks, packed = bytes, shape] {
    return cpu::copy_back(blocks(), packed.get(), shape);
  };
  return form;
}

}  // namespace graphopt::runtime::cache
