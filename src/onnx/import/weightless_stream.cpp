#include "onnx/import/weightless_stream.h"

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "platform/memory.h"
#include "platform/weight_memory.h"
#include "tensor/elements.h"
#include "tensor/sizes.h"

namespace graphopt::importer {
namespace {

constexpr uint64_t kSmallestWeight = 16 << 10;

/// The fields that lead from a model to a weight's bytes.
constexpr std::array<uint64_t, 3> kPath{onnx::ModelProto::kGraphFieldNumber,
                                        onnx::GraphProto::kInitializerFieldNumber,
                                        onnx::TensorProto::kRawDataFieldNumber};

enum WireType : uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

/// Protobuf will say what is wrong.
struct Malformed {};

/// A shorter length keeps its width, so that the lengths around it change by the removed bytes alone.
std::string padded_varint(uint64_t value, size_t width) {
  std::string bytes;
  for (size_t i = 1; i <= width; ++i, value >>= 7)
    bytes += static_cast<char>((value & 0x7f) | (i < width ? 0x80 : 0));
  return bytes;
}

bool is_whole_data_of(const onnx::TensorProto& proto, uint64_t size) {
  const Shape shape(proto.dims().begin(), proto.dims().end());
  const ElementType type = element_type_numbered(proto.data_type());
  return proto.data_location() != onnx::TensorProto::EXTERNAL && type != ElementType::String &&
         shape_fault(shape).empty() && storage_bytes(type, element_count(shape)) == size;
}

}  // namespace

class WeightlessStream::Cursor {
 public:
  explicit Cursor(ModelBytes bytes) : bytes_(bytes) {}

  uint64_t position() const { return position_; }

  void skip(uint64_t count, uint64_t end) {
    if (position_ > end || count > end - position_) throw Malformed();
    position_ += count;
  }

  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint8_t byte = next();
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    throw Malformed();
  }

 private:
  uint8_t next() {
    if (position_ >= bytes_.size) throw Malformed();
    if (position_ >= held_.offset + held_.size) {
      held_ = {position_, std::min<uint64_t>(window_.size(), bytes_.size - position_)};
      bytes_.read(held_.offset, window_.data(), held_.size);
    }
    return window_[position_++ - held_.offset];
  }

  ModelBytes bytes_;
  uint64_t position_ = 0;
  std::array<uint8_t, 4096> window_{};
  Range held_{0, 0};
};

WeightlessStream::WeightlessStream(ModelBytes bytes) : bytes_(bytes) {
  try {
    Cursor cursor(bytes);
    strip_weights(cursor, bytes.size, 0);
    std::ranges::sort(edits_, {}, [](const Edit& edit) { return edit.removed.offset; });
  } catch (const Malformed&) {
    edits_.clear();
    weights_.clear();
  }
}

/// Walks one message, and returns how many of its bytes are left out.
uint64_t WeightlessStream::strip_weights(Cursor& cursor, uint64_t end, size_t depth) {
  uint64_t removed = 0;
  while (cursor.position() < end) {
    const uint64_t field = cursor.position();
    const uint64_t tag = cursor.varint();
    const uint64_t wire_type = tag & 7;
    if (wire_type != Delimited) {
      if (wire_type != Varint && wire_type != Fixed32 && wire_type != Fixed64) throw Malformed();
      if (wire_type == Varint) cursor.varint();
      cursor.skip(wire_type == Fixed64 ? 8 : wire_type == Fixed32 ? 4 : 0, end);
      continue;
    }
    const uint64_t length_at = cursor.position();
    const uint64_t length = cursor.varint();
    const uint64_t begin = cursor.position();
    if (begin > end || length > end - begin) throw Malformed();
    const bool is_on_path = tag >> 3 == kPath[depth];
    if (is_on_path && depth + 1 < kPath.size()) {
      if (depth == 1) ++initializers_;
      const uint64_t inside = strip_weights(cursor, begin + length, depth + 1);
      const uint64_t width = begin - length_at;
      if (inside > 0) edits_.push_back({{length_at, width}, padded_varint(length - inside, width)});
      removed += inside;
      continue;
    }
    cursor.skip(length, end);
    if (!is_on_path) continue;
    if (removed > 0) throw Malformed();  // Of two, protobuf takes the last.
    if (length < kSmallestWeight) continue;
    removed = cursor.position() - field;
    edits_.push_back({{field, removed}});
    weights_.push_back({initializers_ - 1, {begin, length}});
  }
  return removed;
}

int WeightlessStream::Read(void* buffer, int size) {
  for (; next_edit_ < edits_.size() && edits_[next_edit_].removed.offset == position_; ++next_edit_) {
    Edit& edit = edits_[next_edit_];
    if (const size_t count = edit.inserted.copy(static_cast<char*>(buffer), size); count > 0) {
      edit.inserted.erase(0, count);
      return static_cast<int>(count);
    }
    position_ += edit.removed.size;
  }
  const uint64_t end = next_edit_ < edits_.size() ? edits_[next_edit_].removed.offset : bytes_.size;
  const size_t count = std::min<uint64_t>(size, end - position_);
  if (count > 0) bytes_.read(position_, buffer, count);
  position_ += count;
  return static_cast<int>(count);
}

onnx::ModelProto* WeightlessStream::parse(google::protobuf::Arena& arena) {
  constexpr int kReadBlockBytes = 64 << 10;
  constexpr int kMessagesPerGraph = 3;
  constexpr int kMessagesInAType = 32;
  google::protobuf::io::CopyingInputStreamAdaptor stream(this, kReadBlockBytes);
  google::protobuf::io::CodedInputStream coded(&stream);
  coded.SetRecursionLimit(kMessagesPerGraph * (kDeepestNesting + 1) + kMessagesInAType);
  auto* proto = google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  return proto->ParseFromCodedStream(&coded) && coded.ConsumedEntireMessage() && proto->has_graph() ? proto
                                                                                                    : nullptr;
}

ReadWeights WeightlessStream::read_weights(onnx::GraphProto& graph, Workers workers) const {
  constexpr uint64_t kPiece = 256 << 10;
  ReadWeights weights;
  std::vector<std::pair<Range, std::byte*>> pieces;
  size_t total = 0;
  for (const auto& [number, data] : weights_) {
    onnx::TensorProto& proto = *graph.mutable_initializer(number);
    if (!is_whole_data_of(proto, data.size)) {  // It goes the usual way, to be refused by name.
      proto.mutable_raw_data()->resize(data.size);
      bytes_.read(data.offset, proto.mutable_raw_data()->data(), data.size);
      continue;
    }
    proto.set_data_location(onnx::TensorProto::EXTERNAL);
    guarded([] { return "its weights are too large"; }, [&] { check_memory_limit(total += data.size); });
    std::byte* memory = (weights[&proto] = allocate_weight_bytes(data.size)).get();
    for (uint64_t done = 0; done < data.size; done += kPiece)
      pieces.emplace_back(Range{data.offset + done, std::min(kPiece, data.size - done)}, memory + done);
  }
  // Neighbours stay on one thread, or two would each clear the huge page that they share.
  workers.split(pieces.size(), kHugePage / kPiece, [&](size_t begin, size_t end) {
    for (const auto& [range, memory] : std::span(pieces).subspan(begin, end - begin))
      bytes_.read(range.offset, memory, range.size);
  });
  return weights;
}

}  // namespace graphopt::importer
