#include "gpu/codegen/copy.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "gpu/codegen/group_limits.h"
#include "gpu/codegen/scalars.h"
#include "tensor/elements.h"

namespace graphopt::gpu {
namespace codegen {
namespace {

/// OpenCL promises 1024 bytes of arguments, and a parameter takes 16.
constexpr size_t kPartsPerLaunch = 32;

constexpr int64_t kTile = 32;

/// It is odd, which spreads a column over all the banks.
constexpr int64_t kTilePitch = kTile + 1;

/// With a shorter side, most of a tile's work-items would idle.
constexpr int64_t kShortestSide = 8;

uint64_t bits_of(const Tensor& scalar, ElementType stored) {
  if (!scalar) return 0;
  const Tensor converted =
      scalar.type() == stored ? scalar : make_scalar(stored, read_elements<double>(scalar)[0]);
  uint64_t bits = 0;
  std::memcpy(&bits, converted.raw_data(), converted.byte_size());
  return bits;
}

/// A copy as a batch of matrices that are read along their rows and written along their columns.
struct Transposition {
  Walk batch;
  Walk read;
  Walk written;

  explicit Transposition(const Copy& copy) {
    const TensorView& from = copy.from.view;
    Axes rest = memory_order(copy.to);
    Axes read_axes = memory_order(from);
    std::erase_if(read_axes, [&](size_t axis) { return from.strides[axis].value() <= 0; });
    if (rest.empty() || read_axes.empty() || from.strides[read_axes.back()] != 1) return;
    read_axes.erase(read_axes.begin(), std::find(read_axes.rbegin(), read_axes.rend(), rest.back()).base());

    const auto is_read = [&](size_t axis) { return std::ranges::count(read_axes, axis) > 0; };
    const auto first_written = std::find_if(rest.rbegin(), rest.rend(), is_read).base();
    written = Walk(from.shape, Axes(first_written, rest.end()));
    rest.erase(first_written, rest.end());
    std::erase_if(rest, is_read);
    batch = Walk(from.shape, rest);
    read = Walk(from.shape, read_axes);
  }

  Extent read_tiles() const { return parts_of(read.count(), kTile); }
  Extent written_tiles() const { return parts_of(written.count(), kTile); }
  Extent tiles() const { return batch.count() * read_tiles() * written_tiles(); }
};

bool takes_tiles(const Copy& copy) {
  const Transposition sides(copy);
  return min(sides.read.count(), sides.written.count()).ceiling() >= kShortestSide &&
         copy.from.bounds.empty() && (is_arithmetic(copy.to.element) || is_stored_real(copy.to.element));
}

/// Fills a tile in local memory along its rows, or empties it along its columns.
void pass_tile(Writer& writer, const Copy& copy, const Index& number, const std::string& tile,
               Access access) {
  const Transposition sides(copy);
  const Position matrix = Position().with(
      writer.let("matrix", number / (sides.read_tiles() * sides.written_tiles())), sides.batch);
  const Index first_row = writer.let("row", number / sides.read_tiles() % sides.written_tiles() * kTile);
  const Index first_column = writer.let("column", number % sides.read_tiles() * kTile);
  writer.loop(item() / kTile, kTile, max_group_size() / kTile, [&](const Index& line) {
    const Index row = access == Access::Write ? line : item() % kTile;
    const Index column = access == Access::Write ? item() % kTile : line;
    const Position at = matrix.with(first_row + row, sides.written).with(first_column + column, sides.read);
    const std::string slot = text("{}[{}]", tile, row * kTilePitch + column);
    const std::string exists = all_of(
        {below(first_row + row, sides.written.count()), below(first_column + column, sides.read.count())});
    writer.when(exists, [&] {
      if (access == Access::Write) {
        writer.line("{} = {};", slot, writer.load_one(copy.from, at));
      } else {
        writer.store(copy.to, at, {slot});
      }
    });
  });
}

size_t aliasing_offset(const Copy& part, Whole whole) {
  const TensorView& place = whole == Whole::Source ? part.from.view : part.to;
  const Extent offset = place.origin * static_cast<int64_t>(width_of(place.element));
  const bool fits = !part.is_empty() && part.from.bounds.empty() && lie_alike(part.from.view, part.to);
  return fits && offset.is_multiple_of(kTensorAlignment) ? static_cast<size_t>(offset.value()) : kNoOffset;
}

void copy_directly(Writer& writer, const Copy& part, const Index& own_group, Whole whole) {
  const Walk walk(part.to);
  const Index first = writer.let("i", (own_group * max_group_size() + item()) * part.lanes());
  std::string condition = below(first, walk.count());
  if (aliasing_offset(part, whole) != kNoOffset) {
    writer.allow_aliasing();
    const std::string from = writer.pointer(part.from.view, Access::Read);
    condition += text(" && {} + {} != {} + {}", from, part.from.view.origin,
                      writer.pointer(part.to, Access::Write), part.to.origin);
  }
  writer.when(condition, [&] { part.write(writer, Position().with(first, walk, part.lanes())); });
}

Extent groups_for(const Copy& part) {
  return takes_tiles(part) ? Transposition(part).tiles()
                           : parts_of(Walk(part.to).count() / part.lanes(), max_group_size());
}

/// Each work-group serves one part, so all its work-items take the same branch.
Launch launch_of_parts(const std::string& label, std::span<const Copy> parts, Whole whole) {
  Writer writer(label);
  const auto for_parts = [&](bool with_tiles, absl::FunctionRef<void(const Copy&, const Index&)> body) {
    Extent groups;
    for (const Copy& part : parts) {
      const Index own_group = group() - groups;
      if (takes_tiles(part) == with_tiles)
        writer.when(below(own_group, groups_for(part)), [&] { body(part, own_group); });
      groups += groups_for(part);
    }
    writer.set_grid(groups, max_group_size());
  };

  for_parts(false,
            [&](const Copy& part, const Index& number) { copy_directly(writer, part, number, whole); });
  if (std::ranges::any_of(parts, takes_tiles)) {
    const std::string tile = writer.shared(value_type(parts.front().to.element), "tile", kTile * kTilePitch);
    for_parts(true, [&](const Copy& part, const Index& number) {
      pass_tile(writer, part, number, tile, Access::Write);
    });
    writer.line("BARRIER();");
    for_parts(true, [&](const Copy& part, const Index& number) {
      pass_tile(writer, part, number, tile, Access::Read);
    });
  }
  return writer.finish();
}

}  // namespace

int64_t Copy::lanes() const {
  if (!from.bounds.empty()) return 1;
  const Walk walk(to);
  if (from.view.element != to.element)
    return walk.moves_as_float4(from) && walk.moves_as_float4(to) ? kFloat4Lanes : 1;
  const auto widest = static_cast<int64_t>(kTensorAlignment / width_of(to.element));
  return std::gcd(widest, std::gcd(walk.adjacent_steps(from.view), walk.adjacent_steps(to)));
}

void Copy::write(Writer& writer, const Position& at) const {
  if (from.view.element != to.element)
    return writer.store(to, at, writer.load(from, at, fill ? literal(fill) : "0"));

  const std::string word = word_type(at.lanes() * width_of(to.element));
  std::string value = text("*(GLOBAL const {}*)({} + ({}))", word, writer.pointer(from.view, Access::Read),
                           at.offset(from.view));
  if (const std::string inside = at.inside(from.bounds); !inside.empty())
    value = text("{} ? {} : ({}){:#x}ul", inside, value, word, bits_of(fill, to.element));
  writer.line("*(GLOBAL {}*)({} + ({})) = {};", word, writer.pointer(to, Access::Write), at.offset(to),
              value);
}

Launch copy_launch(std::string label, const Copy& copy) {
  if (takes_tiles(copy)) return launch_of_parts(label, {&copy, 1}, Whole::Source);
  Writer writer(std::move(label));
  copy.write(writer, writer.spread(Walk(copy.to), copy.lanes()));
  return writer.finish();
}

std::vector<size_t> aliasing_offsets(std::span<const Copy> parts, Whole whole) {
  std::vector<size_t> offsets;
  offsets.reserve(parts.size());
  for (const Copy& part : parts) offsets.push_back(aliasing_offset(part, whole));
  if (std::ranges::count(offsets, kNoOffset) == std::ssize(offsets)) return {};
  return offsets;
}

std::vector<Launch> part_launches(const std::string& label, std::vector<Copy> parts, Whole whole) {
  std::erase_if(parts, [](const Copy& part) { return part.is_empty(); });
  std::vector<Launch> launches;
  for (size_t first = 0; first < parts.size(); first += kPartsPerLaunch) {
    const size_t count = std::min(kPartsPerLaunch, parts.size() - first);
    launches.push_back(launch_of_parts(label, std::span(parts).subspan(first, count), whole));
  }
  return launches;
}

}  // namespace codegen

Launch generate_copy(const TensorView& from, const TensorView& to) {
  codegen::Copy copy{from, to};
  copy.from.view.shape = to.shape;
  for (size_t axis = 0; axis < to.shape.size(); ++axis) {
    if (to.shape[axis].value() > from.shape[axis].value())
      copy.from.bounds.push_back({codegen::unit_strides(axis), 0, from.shape[axis]});
  }
  return codegen::copy_launch("copy", copy);
}

}  // namespace graphopt::gpu
