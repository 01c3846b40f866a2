#include <graphopt/options.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/fail.h"
#include "base/letter_case.h"
#include "base/spelling.h"
#include "io/camera/frame_format.h"
#include "ir/type.h"
#include "platform/file.h"
#include "runtime/backends.h"
#include "runtime/options_file/document.h"
#include "runtime/options_file/text.h"
#include "target/timings.h"
#include "threading/workers.h"

namespace graphopt::runtime::options_file {
namespace {

constexpr uint64_t kLargestFile = 1 << 20;

template <class... Args>
[[noreturn]] void refuse_entry(const Entry& entry, Pattern<Args...> pattern, const Args&... arguments) {
  fail(ErrorCode::InvalidArgument, "line {}: {}", entry.line, text<Args...>(pattern, arguments...));
}

template <class T>
const T& as(const Entry& entry, std::string_view expected) {
  if (const T* value = std::get_if<T>(&entry.value)) return *value;
  const bool is_quoted = std::is_arithmetic_v<T> && std::holds_alternative<std::string>(entry.value);
  refuse_entry(entry, "{} must be {}{}", quote(entry.key), expected, is_quoted ? ", without quotes" : "");
}

const std::string& text_of(const Entry& entry) { return as<std::string>(entry, "text in quotes"); }

int64_t count_of(const Entry& entry, int64_t least, int64_t most = INT64_MAX) {
  const std::string expected = most == INT64_MAX ? text("a whole number of at least {}", least)
                                                 : text("a whole number from {} to {}", least, most);
  const int64_t count = as<int64_t>(entry, expected);
  if (count < least || count > most) refuse_entry(entry, "{} must be {}", quote(entry.key), expected);
  return count;
}

double number_of(const Entry& entry) {
  const auto* whole = std::get_if<int64_t>(&entry.value);
  return whole != nullptr ? static_cast<double>(*whole) : as<double>(entry, "a number");
}

double amount_of(const Entry& entry, double most) {
  const double amount = number_of(entry);
  if (std::isnan(amount) || amount <= 0 || amount > most)
    refuse_entry(entry, "{} must be above 0 and at most {}", quote(entry.key), most);
  return amount;
}

/// Adds the line to what `interpret` finds wrong with a name.
template <class Interpret>
auto named(const Entry& entry, const Interpret& interpret) {
  const std::string& name = text_of(entry);
  return guarded([&] { return text("line {}", entry.line); }, [&] { return interpret(name); });
}

std::string one_of(const Entry& entry, std::span<const std::string> names) {
  const std::string& wanted = text_of(entry);
  for (const std::string& name : names) {
    if (equal_ignoring_case(name, wanted)) return name;
  }
  refuse_entry(entry, "{} must be one of {}, not {}", quote(entry.key), join(names, ", "), quote(wanted));
}

/// A single name may go without its brackets.
std::span<const Entry> items_of(const Entry& entry) {
  if (std::holds_alternative<std::string>(entry.value)) return {&entry, 1};
  return as<Entry::List>(entry, "a list in brackets").items;
}

struct Field {
  std::string name;
  std::function<void(const Entry&)> read;
  bool is_required = false;
};

/// Reads in the order of `fields`, whatever the file's.
void read_table(const Entry& table, const std::vector<Field>& fields) {
  std::vector<std::string> names(fields.size());
  std::ranges::transform(fields, names.begin(), &Field::name);
  std::vector<const Entry*> found(fields.size());
  for (const Entry& entry : as<Entry::Table>(table, "a table").items) {
    const size_t index = std::ranges::find(names, canonical(entry.key)) - names.begin();
    if (index == names.size()) {
      refuse_entry(entry, "unknown key {}{}; did you mean {}? There are {}", quote(entry.key),
                   table.key.empty() ? "" : " in " + quote(table.key), quote(nearest(entry.key, names)),
                   join(names, ", "));
    }
    if (found[index] != nullptr)
      refuse_entry(entry, "{} was given in line {} already", quote(entry.key), found[index]->line);
    found[index] = &entry;
  }
  for (size_t i = 0; i < fields.size(); ++i) {
    if (found[i] != nullptr) fields[i].read(*found[i]);
    if (found[i] == nullptr && fields[i].is_required)
      refuse_entry(table, "{} lacks {}", quote(table.key), quote(names[i]));
  }
}

/// A GPU's kernels have no fixed list of names.
KernelChoice read_kernel(const Entry& table, bool is_for_cpu) {
  std::vector<std::string> layouts;
  for (const ir::Layout layout : ir::kLayouts) layouts.emplace_back(to_string(layout));
  KernelChoice choice;
  read_table(
      table,
      {
          {"problem", [&](const Entry& entry) { choice.problem = text_of(entry); }, true},
          {"algorithm",
           [&](const Entry& entry) {
             choice.algorithm = is_for_cpu ? one_of(entry, available_algorithms()) : text_of(entry);
           },
           true},
          {"layout", [&](const Entry& entry) { choice.layout = one_of(entry, layouts); }, true},
          {"block_scale",
           [&](const Entry& entry) { choice.block_scale = amount_of(entry, target::kLargestBlockScale); }},
          {"microseconds", [&](const Entry& entry) { choice.microseconds = amount_of(entry, 1e12); }, true},
      });
  return choice;
}

TunedKernels read_tuning(const Entry& table) {
  TunedKernels tuned;
  read_table(
      table,
      {
          {"processor", [&](const Entry& entry) { tuned.processor = text_of(entry); }, true},
          {"threads",
           [&](const Entry& entry) { tuned.threads = static_cast<int>(count_of(entry, 0, kMaxThreads)); },
           true},
          {"kernels",
           [&](const Entry& entry) {
             for (const Entry& item : items_of(entry))
               tuned.choices.push_back(read_kernel(item, tuned.threads > 0));
           }},
      });
  return tuned;
}

/// One number for all channels, or a list of three.
std::array<float, 3> channel_values_of(const Entry& entry) {
  const auto* list = std::get_if<Entry::List>(&entry.value);
  if (list != nullptr && list->items.size() != 3)
    refuse_entry(entry, "{} must be one number or three", quote(entry.key));
  std::array<float, 3> values{};
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<float>(number_of(list != nullptr ? list->items[i] : entry));
    if (!std::isfinite(values[i])) refuse_entry(entry, "{} must be finite", quote(entry.key));
  }
  return values;
}

FrameInput read_frame(const Entry& table) {
  FrameInput frame;
  FrameFormat& format = frame.format;
  ImageOptions& image = frame.image;
  read_table(
      table,
      {
          {"input", [&](const Entry& entry) { frame.name = text_of(entry); }},
          {"pixels", [&](const Entry& entry) { format.pixels = named(entry, pixel_format_named); }, true},
          {"height", [&](const Entry& entry) { format.height = count_of(entry, 1); }, true},
          {"width", [&](const Entry& entry) { format.width = count_of(entry, 1); }, true},
          {"pitch", [&](const Entry& entry) { format.pitch = count_of(entry, 0); }},
          {"tensor_height", [&](const Entry& entry) { image.height = count_of(entry, 0); }},
          {"tensor_width", [&](const Entry& entry) { image.width = count_of(entry, 0); }},
          {"resize", [&](const Entry& entry) { image.resize = named(entry, resize_mode_named); }},
          {"crop_fraction", [&](const Entry& entry) { image.crop_fraction = amount_of(entry, 1); }},
          {"border", [&](const Entry& entry) { image.border = count_of(entry, 0, UINT8_MAX); }},
          {"bgr", [&](const Entry& entry) { image.bgr = as<bool>(entry, "true or false"); }},
          {"antialias", [&](const Entry& entry) { image.antialias = as<bool>(entry, "true or false"); }},
          {"mean", [&](const Entry& entry) { image.mean = channel_values_of(entry); }},
          {"scale", [&](const Entry& entry) { image.scale = channel_values_of(entry); }},
      });
  guarded([&] { return text("line {}", table.line); }, [&] { pitch_of(format); });
  return frame;
}

void switch_passes(const Entry& entry, PassSet& passes, PassSet& (PassSet::*turn)(std::string_view)) {
  for (const Entry& item : items_of(entry))
    named(item, [&](const std::string& name) { (passes.*turn)(name); });
}

PassSet read_passes(const Entry& entry) {
  if (std::holds_alternative<std::string>(entry.value)) return named(entry, PassSet::preset);
  PassSet passes = PassSet::none();
  switch_passes(entry, passes, &PassSet::enable);
  return passes;
}

std::string read_backend(const Entry& entry) {
  const std::string& name = text_of(entry);
  const size_t colon = std::min(name.find(':'), name.size());
  std::vector<std::string> known = available_backends();
  for (const std::string_view other :
       runtime::built_in_backends()) {  // A session will say if this build lacks it.
    if (std::ranges::count(known, other) == 0) known.emplace_back(other);
  }
  return one_of({entry.key, entry.line, name.substr(0, colon)}, known) + name.substr(colon);
}

/// Before anything else, as a later format may have keys that are unknown here.
void check_format(const Entry& document) {
  const std::vector<Entry>& entries = std::get<Entry::Table>(document.value).items;
  const auto format =
      std::ranges::find(entries, "format", [](const Entry& entry) { return canonical(entry.key); });
  if (format == entries.end())
    fail(ErrorCode::InvalidArgument, "it has no format version; begin it with the line: format = {}",
         kFormat);
  if (const int64_t version = count_of(*format, 1); version > kFormat)
    refuse_entry(*format, "the format {} is from a later release; this one reads up to {}", version, kFormat);
}

void read_options(const Entry& document, SessionOptions& options) {
  check_format(document);
  read_table(
      document,
      {
          {"format", [](const Entry& /*checked*/) {}},
          {"backend", [&](const Entry& entry) { options.backend = read_backend(entry); }},
          {"threads",
           [&](const Entry& entry) { options.threads = static_cast<int>(count_of(entry, 0, kMaxThreads)); }},
          {"precision", [&](const Entry& entry) { options.precision = named(entry, precision_named); }},
          {"replay", [&](const Entry& entry) { options.replay = named(entry, replay_named); }},
          {"passes", [&](const Entry& entry) { options.passes = read_passes(entry); }},
          {"enable", [&](const Entry& entry) { switch_passes(entry, options.passes, &PassSet::enable); }},
          {"disable", [&](const Entry& entry) { switch_passes(entry, options.passes, &PassSet::disable); }},
          {"forced_algorithm",
           [&](const Entry& entry) { options.forced_algorithm = one_of(entry, available_algorithms()); }},
          {"forbidden_algorithms",
           [&](const Entry& entry) {
             options.forbidden_algorithms.clear();
             for (const Entry& item : items_of(entry))
               options.forbidden_algorithms.push_back(one_of(item, available_algorithms()));
           }},
          {"max_cached_plans", [&](const Entry& entry) { options.max_cached_plans = count_of(entry, 1); }},
          {"free_dimensions",
           [&](const Entry& entry) {
             for (const Entry& item : as<Entry::Table>(entry, "a table").items)
               options.free_dimensions[item.key] = count_of(item, 0);
           }},
          {"frames",
           [&](const Entry& entry) {
             options.frames.clear();
             for (const Entry& item : as<Entry::List>(entry, "written as [[frames]]").items)
               options.frames.push_back(read_frame(item));
           }},
          {"tuning", [&](const Entry& entry) { options.tuned = read_tuning(entry); }},
      });
}

}  // namespace

std::string canonical(std::string_view key) {
  std::string name = to_lower(key);
  std::ranges::replace(name, '-', '_');
  return name;
}

void read_text(std::string source, SessionOptions& options) {
  read_options(parse_document(std::move(source)), options);
}

}  // namespace graphopt::runtime::options_file

graphopt::SessionOptions& graphopt::SessionOptions::load(const std::string& path) {
  using namespace runtime::options_file;
  const InputFile file(path);
  SessionOptions changed = *this;
  guarded([&] { return "cannot read the options " + quote(path); },
          [&] {
            if (file.size() > kLargestFile)
              fail(ErrorCode::InvalidArgument, "it has more than {} bytes", kLargestFile);
            read_text(file.head(kLargestFile), changed);
          });
  return *this = std::move(changed);
}
