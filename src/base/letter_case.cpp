#include "base/letter_case.h"

#include <array>
#include <climits>
#include <clocale>
#include <cwchar>
#include <cwctype>

#include "base/fail.h"

namespace graphopt {
namespace {

/// Gives this thread a UTF-8 locale while it lives.
class ScopedUtf8 {
 public:
  ScopedUtf8() {
    static const locale_t utf8 =
        ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);  // NOLINT(misc-misplaced-const)
    if (utf8 == nullptr) fail(ErrorCode::Unsupported, "changing the letter case needs the locale C.UTF-8");
    outer_ = ::uselocale(utf8);
  }
  ~ScopedUtf8() { ::uselocale(outer_); }
  ScopedUtf8(const ScopedUtf8&) = delete;
  ScopedUtf8& operator=(const ScopedUtf8&) = delete;

 private:
  locale_t outer_;
};

std::string map_letters(std::string_view rest, wint_t (*map)(wint_t)) {
  const ScopedUtf8 utf8;
  std::string mapped;
  while (!rest.empty()) {
    if (const auto ascii = static_cast<unsigned char>(rest.front()); ascii < 0x80) {
      mapped += static_cast<char>(map(ascii));
      rest.remove_prefix(1);
      continue;
    }
    std::mbstate_t state{};
    wchar_t letter = 0;
    const size_t read = std::mbrtowc(&letter, rest.data(), rest.size(), &state);
    const bool is_letter = read > 0 && read <= rest.size();
    std::array<char, MB_LEN_MAX> bytes{rest.front()};
    mapped.append(bytes.data(),
                  is_letter ? std::wcrtomb(bytes.data(), static_cast<wchar_t>(map(letter)), &state) : 1);
    rest.remove_prefix(is_letter ? read : 1);
  }
  return mapped;
}

}  // namespace

std::string to_lower(std::string_view utf8) { return map_letters(utf8, ::towlower); }

std::string to_upper(std::string_view utf8) { return map_letters(utf8, ::towupper); }

}  // namespace graphopt
