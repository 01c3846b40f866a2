#include "artifact/stored_constants.h"

#include "artifact/serialize.h"
#include "tensor/sizes.h"

namespace graphopt::artifact {

template <>
inline constexpr auto kMembers<ir::CopiedBlock> =
    std::tuple(&ir::CopiedBlock::rows, &ir::CopiedBlock::columns, &ir::CopiedBlock::packed,
               &ir::CopiedBlock::packed_row_step, &ir::CopiedBlock::plain, &ir::CopiedBlock::plain_row_step,
               &ir::CopiedBlock::plain_column_step);

namespace {

/// Up to this size, an array is not worth leaving out of a file or of memory.
constexpr size_t kSmallArrayBytes = size_t{16} << 10;

/// How a session gets a constant's original tensor.
enum class Original : uint8_t {
  Loaded,    ///< With the prepacked weights.
  OnDemand,  ///< From the file, during the load. The only plan needs it only if it selects other kernels.
  Unpacked,  ///< From a prepacked weight. The file holds that weight's ir::CopiedBlocks instead of the
             ///< tensor.
};

struct StoredConstant {
  ElementType type;
  Shape shape;
  Original original = Original::Loaded;
  BlobRange bytes;
  std::string unpacked_from;
  std::map<std::string, BlobRange> prepacked;

  static constexpr auto members() {
    return std::tuple(&StoredConstant::type, &StoredConstant::shape, &StoredConstant::original,
                      &StoredConstant::bytes, &StoredConstant::unpacked_from, &StoredConstant::prepacked);
  }
};

std::string_view chars_of(const BlobReader::Bytes& bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes.get()), size};
}

/// Null if the blocks are so many that storing them would gain little over storing the original.
std::shared_ptr<const std::string> encoded_blocks(const ir::PrepackedWeight& weight) {
  constexpr size_t kLeastGain = 8;
  if (!weight.blocks) return nullptr;
  const std::vector<ir::CopiedBlock> blocks = weight.blocks();
  if (blocks.size() * sizeof(ir::CopiedBlock) * kLeastGain > weight.size) return nullptr;
  return std::make_shared<const std::string>(encode(blocks));
}

StoredConstant write_constant(const ir::Constant& constant, Plans plans, WeightFilter filter,
                              BlobWriter& blobs) {
  std::map<std::string, ir::PrepackedWeight> weights = constant.prepacked_weights();
  std::erase_if(weights, [&](const auto& entry) { return !accepts(filter, constant, entry.second); });

  StoredConstant stored{constant.type().element(), constant.type().shape()};
  if (!weights.empty() && !constant.is_pinned() && constant.type().byte_size() > kSmallArrayBytes) {
    if (plans == Plans::One) stored.original = Original::OnDemand;
    for (const auto& [key, weight] : weights) {
      const auto blocks = encoded_blocks(weight);
      if (!blocks) continue;
      stored.original = Original::Unpacked;
      stored.bytes = blobs.add(*blocks, blocks);
      stored.unpacked_from = key;
      break;
    }
  }
  if (stored.original != Original::Unpacked) {
    const auto tensor = std::make_shared<const Tensor>(constant.tensor());
    stored.bytes = blobs.add(bytes_of(*tensor), tensor);
  }
  for (const auto& [key, weight] : weights)
    stored.prepacked[key] = blobs.add(chars_of(weight.bytes, weight.size), weight.bytes);
  return stored;
}

/// Whether a matrix of the block's size, which starts at `first`, lies within `count` elements.
bool lies_within(size_t count, size_t first, const ir::CopiedBlock& block, size_t row_step,
                 size_t column_step) {
  for (const auto& [length, step] :
       {std::pair(block.rows, row_step), std::pair(block.columns, column_step)}) {
    if (first >= count || length == 0 || length > count ||
        (step > 0 && length - 1 > (count - 1 - first) / step))
      return false;
    first += (length - 1) * step;
  }
  return true;
}

/// Gives a float32 weight its `blocks` and `unpack`. Few loads call them, so they decode when they are
/// called.
void make_unpackable(ir::PrepackedWeight& weight, BlobReader::Bytes encoded, size_t encoded_size,
                     const Shape& shape) {
  weight.blocks = [encoded = std::move(encoded), encoded_size, packed = weight.size / sizeof(float),
                   plain = element_count(shape)] {
    auto blocks = decode<std::vector<ir::CopiedBlock>>(chars_of(encoded, encoded_size));
    for (const ir::CopiedBlock& block : blocks) {
      require_intact(lies_within(packed, block.packed, block, block.packed_row_step, 1) &&
                     lies_within(plain, block.plain, block, block.plain_row_step, block.plain_column_step));
    }
    return blocks;
  };
  weight.unpack = [blocks = weight.blocks, bytes = weight.bytes, shape] {
    Tensor tensor = Tensor::uninitialized(ElementType::Float32, shape);
    for (const ir::CopiedBlock& block : blocks()) {
      const float* from = reinterpret_cast<const float*>(bytes.get()) + block.packed;
      float* to = tensor.data<float>() + block.plain;
      for (size_t column = 0; column < block.columns; ++column) {
        for (size_t row = 0; row < block.rows; ++row) {
          to[row * block.plain_row_step + column * block.plain_column_step] =
              from[row * block.packed_row_step + column];
        }
      }
    }
    return tensor;
  };
}

/// Nothing writes to a constant, but its readers expect an ordinary tensor.
Tensor tensor_over(const BlobReader::Bytes& bytes, ElementType type, const Shape& shape) {
  return Tensor::view(type, static_cast<void*>(const_cast<std::byte*>(bytes.get())), shape, bytes);
}

ir::Constant::Source reader_of(const StoredConstant& stored, std::weak_ptr<const BlobReader> file) {
  return [file = std::move(file), array = stored.bytes, type = stored.type, shape = stored.shape] {
    const std::shared_ptr<const BlobReader> open = file.lock();
    if (!open) fail(ErrorCode::Internal, "a {}{} constant is read after its file was closed", type, shape);
    return tensor_over(open->read(array), type, shape);
  };
}

/// `loaded` has each array at the number of its first blob.
ir::ConstantPtr read_constant(const StoredConstant& stored, const std::shared_ptr<const BlobReader>& file,
                              const std::map<size_t, BlobReader::Bytes>& loaded) {
  require_intact(stored.type != ElementType::String && shape_fault(stored.shape).empty());
  std::map<std::string, ir::PrepackedWeight> weights;
  for (const auto& [key, array] : stored.prepacked)
    weights[key] = {loaded.at(array.first), file->size_of(array)};

  ir::Constant::Source source;
  if (stored.original == Original::Unpacked) {
    require_intact(stored.type == ElementType::Float32 && weights.contains(stored.unpacked_from));
    ir::PrepackedWeight& weight = weights[stored.unpacked_from];
    make_unpackable(weight, loaded.at(stored.bytes.first), file->size_of(stored.bytes), stored.shape);
    source = weight.unpack;
  } else {
    require_intact(file->size_of(stored.bytes) == storage_bytes(stored.type, element_count(stored.shape)));
    if (stored.original == Original::OnDemand) source = reader_of(stored, file);
  }
  const auto constant =
      source ? std::make_shared<ir::Constant>(ir::Type(stored.type, ir::to_dims(stored.shape)), source)
             : std::make_shared<ir::Constant>(
                   tensor_over(loaded.at(stored.bytes.first), stored.type, stored.shape));
  for (auto& [key, weight] : weights) constant->add_prepacked(key, std::move(weight));
  return constant;
}

}  // namespace

// Prepacking a weight takes about as long as reading and checking one and a half times its original's bytes.
// One that replaces the original in the file also saves reading that.
bool accepts(WeightFilter filter, const ir::Constant& constant, const ir::PrepackedWeight& weight) {
  const size_t original = constant.type().byte_size();
  const size_t saved = weight.blocks && !constant.is_pinned() ? original : 0;
  return filter == WeightFilter::All ||
         weight.size <= std::max(kSmallArrayBytes, original + original / 2 + saved);
}

std::string write_constants(std::span<const ir::ConstantPtr> constants, Plans plans, WeightFilter filter,
                            BlobWriter& blobs) {
  std::vector<StoredConstant> stored;
  for (const ir::ConstantPtr& constant : constants)
    stored.push_back(write_constant(*constant, plans, filter, blobs));
  return encode(stored);
}

std::vector<ir::ConstantPtr> read_constants(std::string_view index,
                                            const std::shared_ptr<const BlobReader>& file,
                                            const SessionOptions& options) {
  const auto stored = decode<std::vector<StoredConstant>>(index);
  std::vector<BlobRange> wanted;
  for (const StoredConstant& constant : stored) {
    if (constant.original != Original::OnDemand) wanted.push_back(constant.bytes);
    for (const auto& [key, array] : constant.prepacked) wanted.push_back(array);
  }
  const auto access = options.map_weights ? BlobReader::Access::Map : BlobReader::Access::Read;
  const std::vector<BlobReader::Bytes> arrays = file->load(wanted, access, Workers(options.threads));
  std::map<size_t, BlobReader::Bytes> loaded;
  for (size_t i = 0; i < wanted.size(); ++i) loaded[wanted[i].first] = arrays[i];

  std::vector<ir::ConstantPtr> constants;
  constants.reserve(stored.size());
  for (const StoredConstant& constant : stored) constants.push_back(read_constant(constant, file, loaded));
  return constants;
}

}  // namespace graphopt::artifact
