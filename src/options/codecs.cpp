#include "options/codecs.h"

#include <charconv>
#include <cmath>
#include <ranges>

#include "base/spelling.h"
#include "options/backend_names.h"
#include "options/table.h"
#include "threading/workers.h"

namespace graphopt::options {
namespace {

/// One number for all of an image's channels, or three.
struct ChannelValues {
  void read(const Input& input, std::array<float, 3>& values) const {
    const auto* list = std::get_if<Input::List>(&input.data);
    if (list != nullptr && list->items.size() != values.size()) input.expected("one number or three");
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = static_cast<float>((list != nullptr ? list->items[i] : input).as_number());
      if (!std::isfinite(values[i])) input.expected("finite");
    }
  }

  OptionValue write(const std::array<float, 3>& values) const {
    OptionValue::List list;
    for (const float value : values) {
      // By way of its digits, 0.1F becomes 0.1 and not 0.10000000149011612.
      const std::string digits = text("{}", value);
      std::from_chars(digits.data(), digits.data() + digits.size(),
                      list.items.emplace_back().data.emplace<double>());
    }
    return {std::move(list)};
  }
};

const Record<FrameInput>& frame_record() {
  constexpr auto kFormat = &FrameInput::format;
  constexpr auto kImage = &FrameInput::image;
  static const Record<FrameInput> record{
      {{"input", Text(), &FrameInput::name},
       {"pixels", Enumeration(pixel_format_named), kFormat, &FrameFormat::pixels},
       {"height", Integer{1}, kFormat, &FrameFormat::height},
       {"width", Integer{1}, kFormat, &FrameFormat::width},
       {"pitch", Integer(), kFormat, &FrameFormat::pitch},
       {"tensor_height", Integer(), kImage, &ImageOptions::height},
       {"tensor_width", Integer(), kImage, &ImageOptions::width},
       {"resize", Enumeration(resize_mode_named), kImage, &ImageOptions::resize},
       {"crop_fraction", Positive{1}, kImage, &ImageOptions::crop_fraction},
       {"border", Integer(), kImage, &ImageOptions::border},
       {"bgr", Boolean(), kImage, &ImageOptions::bgr},
       {"antialias", Boolean(), kImage, &ImageOptions::antialias},
       {"mean", ChannelValues(), kImage, &ImageOptions::mean},
       {"scale", ChannelValues(), kImage, &ImageOptions::scale}},
      {"pixels", "height", "width"}};
  return record;
}

template <class AlgorithmCodec>
Record<TunedKernels> tuning_record(const AlgorithmCodec& algorithm) {
  const Record<KernelChoice> kernel{
      {{"algorithm", algorithm, &KernelChoice::algorithm},
       {"layout", Choice(layout_names), &KernelChoice::layout},
       {"block_scale", Positive{kLargestBlockScale}, &KernelChoice::block_scale},
       {"microseconds", Positive{1e12}, &KernelChoice::microseconds},
       {"problem", Text(), &KernelChoice::problem}},
      {"algorithm", "layout", "microseconds", "problem"}};
  return {{{"processor", Text(), &TunedKernels::processor},
           {"threads", Integer{0, kMaxThreads}, &TunedKernels::threads},
           {"kernels", ListOf(kernel), &TunedKernels::choices}},
          {"processor", "threads"}};
}

}  // namespace

std::vector<std::string> layout_names() { return {"nchw", "nhwc", "nChw8c", "nChw16c"}; }

void BackendName::read(const Input& input, BackendSetting& backend) const {
  using Suffix = BackendSyntax::Suffix;
  const std::string& given = input.as_text();
  const size_t colon = std::min(given.find(':'), given.size());
  const std::string suffix = given.substr(colon);
  const bool is_number = suffix.size() > 1 && suffix.find_first_not_of("0123456789", 1) == std::string::npos;

  // If this build lacks the backend, it is for the session to say so.
  const std::vector<BackendSyntax> known = known_backends();
  const auto found = std::ranges::find_if(known, [&](const BackendSyntax& each) {
    return equal_ignoring_case(each.name, given.substr(0, colon));
  });
  if (found == known.end() || (!suffix.empty() && found->suffix == Suffix::None) ||
      (!suffix.empty() && !is_number && found->suffix == Suffix::DeviceNumber)) {
    input.expected("one of " + join(known, ", ", [](const BackendSyntax& each) {
                     return each.suffix == Suffix::DeviceNumber ? each.name + "[:N]" : each.name;
                   }));
  }
  backend = found->name + suffix;
}

void PassList::read(const Input& input, PassSet& passes) const {
  const auto is_given = [&](const std::string& preset) {
    return equal_ignoring_case(preset, input.as_text());
  };
  // On a command line, text may also be a list.
  const bool is_preset = input.unparsed() != nullptr ? std::ranges::any_of(available_presets(), is_given)
                                                     : std::holds_alternative<std::string>(input.data);
  passes = input.at_line([&] { return is_preset ? PassSet::preset(input.as_text()) : PassSet::none(); });
  if (!is_preset) PassEdit{&PassSet::enable}.read(input, passes);
}

OptionValue PassList::write(const PassSet& passes) const {
  const std::vector<std::string> names = passes.names();
  // By name, the default set takes in the passes of later releases.
  return names == PassSet().names() ? Text().write("default") : ListOf(Text()).write(names);
}

void PassEdit::read(const Input& input, PassSet& passes) const {
  if (input.unparsed() != nullptr) {
    for (const auto name : std::views::split(*input.unparsed(), ',')) {
      // A script that joins no names, or ends its list with a comma, means no harm.
      if (!name.empty()) (passes.*apply)(std::string(name.begin(), name.end()));
    }
    return;
  }
  for (const Input& item : input.as_list()) {
    const std::string& name = item.as_text();
    item.at_line([&] { (passes.*apply)(name); });
  }
}

void NamedSizes::read(const Input& input, std::map<std::string, int64_t>& sizes) const {
  if (const std::string* assignment = input.unparsed()) {
    const size_t equals = assignment->rfind('=');  // A name may hold one, but a size cannot.
    if (equals == 0 || equals == std::string::npos) input.expected("a name and a size, as in batch=1");
    sizes[assignment->substr(0, equals)] = input.with_text(assignment->substr(equals + 1)).as_integer(0);
    return;
  }
  for (const Input& item : input.as_table()) sizes[item.key] = item.as_integer(0);
}

OptionValue NamedSizes::write(const std::map<std::string, int64_t>& sizes) const {
  OptionValue::Table table;
  for (const auto& [name, size] : sizes) {
    table.keys.push_back(name);
    table.values.push_back({size});
  }
  return {std::move(table)};
}

void Frame::read(const Input& input, FrameInput& frame) const {
  frame_record().read(input, frame);
  input.at_line([&] { frame.format.byte_size(); });  // It checks the pitch and the sizes.
}

OptionValue Frame::write(const FrameInput& frame) const { return frame_record().write(frame); }

void Tuning::read(const Input& input, TunedKernels& tuned) const {
  tuned = {};
  if (input.unparsed() == nullptr && input.as_table().empty()) return;
  tuning_record(Text()).read(input, tuned);
  // A GPU's kernels have no fixed list of names, but the CPU's have.
  if (tuned.threads > 0) tuning_record(Choice(available_algorithms)).read(input, tuned);
}

OptionValue Tuning::write(const TunedKernels& tuned) const {
  return tuned.choices.empty() ? OptionValue{OptionValue::Table()} : tuning_record(Text()).write(tuned);
}

}  // namespace graphopt::options
