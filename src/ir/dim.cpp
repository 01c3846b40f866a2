#include "ir/dim.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <numeric>

#include "base/fail.h"
#include "ir/names.h"

namespace graphopt::ir {

/// A symbol, an unknown, or an expression that is never negative, divided and rounded down or capped.
struct Dim::Size {
  std::string key;   // Identifies and orders it.
  std::string text;  // How it is printed.
  std::string name;
  bool mentions_unknown = false;
  Dim operand;
  int64_t divisor = 0;  // Zero unless it is a quotient.
  int64_t cap = 0;
  int64_t least = 0;
  int64_t typical = kTypicalSize;
};

struct Dim::Term {
  using Factor = std::shared_ptr<const Size>;

  int64_t coefficient;
  std::vector<Factor> factors;  // Sorted by key.

  static bool precedes(const Factor& a, const Factor& b) { return a->key < b->key; }

  bool operator<(const Term& other) const {
    return std::ranges::lexicographical_compare(factors, other.factors, precedes);
  }

  bool like(const Term& other) const { return !(*this < other) && !(other < *this); }
};

namespace {

// An expression past these limits becomes an unknown, so that no model makes the algebra slow.
constexpr size_t kMaxFactors = 64;
constexpr size_t kMaxKeyLength = 512;

[[noreturn]] void overflow() { fail(ErrorCode::InvalidModel, "a size overflows 64 bits"); }

int64_t add(int64_t a, int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) overflow();
  return a;
}

int64_t multiply(int64_t a, int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) overflow();
  return a;
}

int64_t floor_quotient(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

/// "2*H*W-N+1", with `spell` writing each factor.
template <class Terms, class Spell>
std::string write_sum(const Terms& terms, Spell spell) {
  std::string sum;
  for (const auto& term : terms) {
    const bool alone = term.coefficient == 1 && term.factors.size() == 1;
    const std::string factors = join(term.factors, "*", [&](const auto& size) {
      return size->divisor == 0 || alone ? spell(*size) : "(" + spell(*size) + ")";
    });
    std::string piece = std::to_string(term.coefficient);
    if (!factors.empty()) piece = piece == "1" ? "" : piece == "-1" ? "-" : text("{}*", piece);
    if (!sum.empty() && term.coefficient > 0) sum += '+';
    sum += piece + factors;
  }
  return sum.empty() ? "0" : sum;
}

}  // namespace

Dim::Dim(Size size)
    : constant_(0),
      terms_(std::make_shared<const Terms>(Terms{{1, {std::make_shared<const Size>(std::move(size))}}})) {}

Dim Dim::symbol(std::string_view name, int64_t least, int64_t typical) {
  return Dim(Size{.key = quote(name),
                  .text = symbol_text(name),
                  .name = std::string(name),
                  .least = least,
                  .typical = typical});
}

Dim Dim::unknown() {
  static std::atomic<uint64_t> serial{0};
  return Dim(Size{.key = text("?{}", serial++), .text = "?", .mentions_unknown = true});
}

Dim Dim::sum_of(Terms terms) {
  std::sort(terms.begin(), terms.end());
  Dim sum;
  Terms merged;
  size_t factors = 0;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      sum.constant_ = add(sum.constant_, term.coefficient);
    } else if (!merged.empty() && merged.back().like(term)) {
      merged.back().coefficient = add(merged.back().coefficient, term.coefficient);
    } else {
      factors += term.factors.size();
      merged.push_back(std::move(term));
    }
  }
  if (factors > kMaxFactors) return unknown();
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  if (!merged.empty()) sum.terms_ = std::make_shared<const Terms>(std::move(merged));
  return sum;
}

Dim::Terms Dim::all_terms() const {
  Terms terms = terms_ ? *terms_ : Terms{};
  if (constant_ != 0) terms.push_back({constant_, {}});
  return terms;
}

/// The one size in "size + constant".
const Dim::Size* Dim::as_size() const {
  if (!terms_ || terms_->size() != 1) return nullptr;
  const Term& term = terms_->front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

int64_t Dim::value() const {
  if (!is_static()) fail(ErrorCode::Internal, "the size {} is not static", *this);
  return constant_;
}

/// Its value where each size has that member's, held to a range in which sums of it cannot overflow.
int64_t Dim::saturated_at(int64_t Size::* value) const {
  if (is_static()) return constant_;
  constexpr double kLimit = 0x1p52;
  auto sum = static_cast<double>(constant_);
  for (const Term& term : *terms_) {
    auto product = static_cast<double>(term.coefficient);
    for (const Term::Factor& factor : term.factors)
      product = std::clamp(product * static_cast<double>((*factor).*value), -kLimit, kLimit);
    sum += product;
  }
  return static_cast<int64_t>(std::clamp(sum, -0x1p62, kLimit));
}

int64_t Dim::typical() const { return saturated_at(&Size::typical); }

std::string Dim::key() const {
  if (is_static()) return std::to_string(constant_);
  return write_sum(all_terms(), [](const Size& size) { return size.key; });
}

std::string_view Dim::variable() const {
  const Size* size = constant_ == 0 ? as_size() : nullptr;
  return size != nullptr && size->operand.is_static() ? std::string_view(size->key) : std::string_view();
}

std::optional<int64_t> Dim::evaluate(Lookup value_of) const {
  if (is_static()) return constant_;
  int64_t sum = constant_;
  for (const Term& term : *terms_) {
    int64_t product = term.coefficient;
    for (const Term::Factor& size : term.factors) {
      const bool is_variable = size->operand.is_static();
      const auto value = is_variable ? value_of(size->key) : size->operand.evaluate(value_of);
      if (!value) return std::nullopt;
      product = multiply(product, is_variable         ? *value
                                  : size->divisor > 0 ? floor_quotient(*value, size->divisor)
                                                      : std::min(*value, size->cap));
    }
    sum = add(sum, product);
  }
  return sum;
}

std::string Dim::name() const { return constant_ == 0 && as_size() != nullptr ? as_size()->name : ""; }

bool Dim::mentions_unknown() const {
  return terms_ && std::ranges::any_of(*terms_, [](const Term& term) {
           return std::ranges::any_of(term.factors, &Size::mentions_unknown);
         });
}

bool Dim::at_least(int64_t bound) const {
  if (is_static()) return constant_ >= bound;
  return std::ranges::all_of(*terms_, [](const Term& term) { return term.coefficient > 0; }) &&
         (constant_ >= bound || saturated_at(&Size::least) >= bound);
}

bool Dim::differs_from(const Dim& other) const {
  if (is_static() && other.is_static()) return constant_ != other.constant_;
  return (*this - other).at_least(1) || (other - *this).at_least(1);
}

Dim Dim::floor_divide(int64_t divisor) const {
  if (is_static()) return floor_quotient(constant_, divisor);

  // Take out the multiples of the divisor; every coefficient of the rest is then in [0, divisor).
  Terms whole = all_terms();
  Terms remainder = whole;
  int64_t common = divisor;
  for (size_t i = 0; i < whole.size(); ++i) {
    whole[i].coefficient = floor_quotient(whole[i].coefficient, divisor);
    remainder[i].coefficient -= whole[i].coefficient * divisor;
    if (!remainder[i].factors.empty()) common = std::gcd(common, remainder[i].coefficient);
  }
  for (Term& term : remainder) term.coefficient /= common;
  divisor /= common;
  Dim outside = sum_of(std::move(whole));
  const Dim rest = sum_of(std::move(remainder));
  if (rest.is_static()) return outside;

  // (a/b + c)/d is (a + b*c)/(b*d).
  const Size* inner = rest.as_size();
  if (inner != nullptr && inner->divisor > 0 && inner->divisor <= INT32_MAX / divisor) {
    return outside +
           (inner->operand + rest.constant_ * inner->divisor).floor_divide(inner->divisor * divisor);
  }

  const std::string key = text("({})/{}", rest.key(), divisor);
  if (key.size() > kMaxKeyLength) return outside + unknown();
  const std::string top = rest.all_terms().size() == 1 ? to_string(rest) : "(" + to_string(rest) + ")";
  return outside + Dim(Size{.key = key,
                            .text = text("{}/{}", top, divisor),
                            .mentions_unknown = rest.mentions_unknown(),
                            .operand = rest,
                            .divisor = divisor,
                            .least = rest.saturated_at(&Size::least) / divisor,
                            .typical = rest.typical() / divisor});
}

Dim Dim::capped(int64_t bound) const {
  if (is_static() || at_least(bound)) return is_static() ? std::min(constant_, bound) : bound;
  const std::string key = text("min({},{})", this->key(), bound);
  if (key.size() > kMaxKeyLength) return unknown();
  return Dim(Size{.key = key,
                  .text = text("min({},{})", *this, bound),
                  .mentions_unknown = mentions_unknown(),
                  .operand = *this,
                  .cap = bound,
                  .least = at_least(0) ? std::min(saturated_at(&Size::least), bound) : 0,
                  .typical = std::min(typical(), bound)});
}

bool Dim::is_capped(const Dim& whole) const {
  const Size* size = as_size();
  return size != nullptr && constant_ == 0 && size->cap > 1 && size->operand == whole;
}

std::optional<Dim> Dim::exact_divide(const Dim& divisor) const {
  const Terms below = divisor.all_terms();
  if (below.empty()) return std::nullopt;
  if (*this == divisor) return 1;
  if (divisor == -1) return *this * -1;
  if (below.size() > 1) return std::nullopt;

  const Term& by = below.front();
  Terms quotient;
  for (const Term& term : all_terms()) {
    if (term.coefficient % by.coefficient != 0) return std::nullopt;
    if (!std::ranges::includes(term.factors, by.factors, Term::precedes)) return std::nullopt;
    quotient.push_back({term.coefficient / by.coefficient, {}});
    std::ranges::set_difference(term.factors, by.factors, std::back_inserter(quotient.back().factors),
                                Term::precedes);
  }
  return sum_of(std::move(quotient));
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_static() || b.is_static()) {
    Dim sum = a.is_static() ? b : a;
    sum.constant_ = add(a.constant_, b.constant_);
    return sum;
  }
  Dim::Terms terms = a.all_terms();
  std::ranges::move(b.all_terms(), std::back_inserter(terms));
  return Dim::sum_of(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_static() && b.is_static()) return multiply(a.constant_, b.constant_);
  Dim::Terms terms;
  const Dim::Terms rights = b.all_terms();
  for (const Dim::Term& left : a.all_terms()) {
    for (const Dim::Term& right : rights) {
      terms.push_back({multiply(left.coefficient, right.coefficient), {}});
      std::ranges::merge(left.factors, right.factors, std::back_inserter(terms.back().factors),
                         Dim::Term::precedes);
    }
  }
  return Dim::sum_of(std::move(terms));
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_) return false;
  if (a.terms_ == b.terms_) return true;
  return a.terms_ && b.terms_ &&
         std::ranges::equal(*a.terms_, *b.terms_, [](const Dim::Term& x, const Dim::Term& y) {
           return x.coefficient == y.coefficient && x.like(y);
         });
}

std::string to_string(const Dim& dim) {
  return write_sum(dim.all_terms(), [](const Dim::Size& size) { return size.text; });
}

std::string to_string(const Dims& dims) { return "[" + join(dims, ",") + "]"; }

Dims to_dims(const std::vector<int64_t>& values) { return {values.begin(), values.end()}; }

std::optional<std::vector<int64_t>> static_values(const Dims& dims) {
  std::vector<int64_t> values;
  values.reserve(dims.size());
  for (const Dim& dim : dims) {
    if (!dim.is_static()) return std::nullopt;
    values.push_back(dim.value());
  }
  return values;
}

Dim product(Dims::const_iterator first, Dims::const_iterator last) {
  return std::accumulate(first, last, Dim(1), std::multiplies{});
}

}  // namespace graphopt::ir
