#include "transforms/text/lexer.h"

#include <charconv>
#include <cmath>
#include <cstdlib>

#include "core/fail.h"
#include "core/symbols.h"

namespace fusible::detail {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_sign(char c) { return c == '-' || c == '+'; }
bool continues_character(char c) { return (c & 0xc0) == 0x80; }

bool is_utf8(std::string_view text) {
  for (std::size_t i = 0; i < text.size();) {
    const int length = std::countl_one(static_cast<unsigned char>(text[i]));
    std::uint32_t code = text[i++] & (0x7f >> length);
    if (length == 0) continue;
    if (length == 1 || length > 4) return false;
    for (int part = 1; part < length; ++part) {
      if (i == text.size() || !continues_character(text[i])) return false;
      code = code << 6 | (text[i++] & 0x3f);
    }
    const std::uint32_t least = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
    if (code < least || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) return false;
  }
  return true;
}

template <class T, class... Options>
std::errc read_whole(std::string_view word, T& value, Options... options) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value, options...);
  return end == word.data() + word.size() ? error : std::errc::invalid_argument;
}

bool is_whole_number(std::string_view word) {
  if (!word.empty() && is_sign(word[0])) word.remove_prefix(1);
  return !word.empty() && std::ranges::all_of(word, is_digit);
}

}  // namespace

// It has no branch but its end, so that no mix of blank lines and comments is slow.
std::size_t skip_blanks(std::string_view text, std::size_t position) {
  constexpr std::uint8_t blank = 1;
  constexpr std::uint8_t comment = 2;
  constexpr std::uint8_t line_end = 4;
  static constexpr auto kinds = [] {
    std::array<std::uint8_t, 256> table{};
    table[' '] = table['\t'] = table['\f'] = blank;
    table['\n'] = table['\r'] = line_end;
    table['#'] = comment;
    return table;
  }();
  for (unsigned state = 0; position < text.size(); ++position) {
    const unsigned kind = kinds[static_cast<unsigned char>(text[position])];
    if ((kind | state) == 0) break;
    state = (state | (kind & comment)) & ~(kind >> 1);  // `comment`, until a line ends
  }
  return position;
}

Lexer::Lexer(std::string_view text) : text_(text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text_.starts_with(byte_order_mark)) text_.remove_prefix(byte_order_mark.size());
  if (text_.starts_with("\xff\xfe") || text_.starts_with("\xfe\xff"))
    fail_at(0, "the text is UTF-16; save it as UTF-8");
  scan(0);
}

void Lexer::scan(std::size_t from) {
  from = std::min(skip_blanks(text_, from), text_.size());
  const auto at = [&](std::size_t i) { return i < text_.size() ? text_[i] : '\0'; };
  std::size_t end = std::min(from + 1, text_.size());
  if (text_.substr(from, 3) == "...") {
    end = from + 3;
  } else if (is_name_byte(at(from)) || at(from) == '%' || is_sign(at(from)) || at(from) == '.') {
    const bool is_number = is_digit(at(from)) || is_sign(at(from)) || at(from) == '.';
    const auto continues_number = [&] {
      return at(end) == '.' || (is_sign(at(end)) && (at(end - 1) | 0x20) == 'e');
    };
    while (is_name_byte(at(end)) || (is_number && continues_number())) end += 1;
  }
  position_ = from;
  word_ = text_.substr(from, end - from);
  saw_no_break_space_ |= word_.find("\xc2\xa0") != std::string_view::npos;
  if (!is_utf8(word_)) fail_at(from, "the text is not UTF-8; save it as UTF-8");
}

Lexer Lexer::from(std::size_t position) const {
  Lexer moved = *this;
  moved.scan(position);
  return moved;
}

std::string_view Lexer::peek_second() const { return from(position_ + word_.size()).peek(); }

std::string_view Lexer::take() {
  const std::string_view word = word_;
  scan(position_ + word.size());
  return word;
}

bool Lexer::accept(std::string_view word) {
  if (word_ != word) return false;
  take();
  return true;
}

void Lexer::expect(std::string_view word) {
  if (!accept(word)) expected(fmt::format("'{}'", word));
}

void Lexer::fail_at(std::size_t position, std::string_view message) const {
  const std::string_view before = text_.substr(0, position);
  std::int64_t line = 1;
  for (std::size_t at = 0; at + 1 < before.size(); ++at)
    line += int{before[at] == '\n'} | (int{before[at] == '\r'} & int{before[at + 1] != '\n'});
  line += before.ends_with('\n') || before.ends_with('\r') ? 1 : 0;
  const auto line_end = std::find_if(before.rbegin(), before.rend(), [](char c) { return c == '\n' || c == '\r'; });
  const std::string_view own_line(line_end.base(), before.end());
  const std::int64_t column = 1 + std::ssize(own_line) - std::ranges::count_if(own_line, continues_character);
  const char* hint = saw_no_break_space_ ? "; the text has no-break spaces, so replace them with spaces" : "";
  throw ParseError(fmt::format("line {}, column {}: {}{}", line, column, message, hint), line, column);
}

void Lexer::expected(std::string_view what) const {
  const bool is_control = word_.size() == 1 && (word_[0] < ' ' || word_[0] > '~');
  std::size_t shown = 40;
  while (shown < word_.size() && continues_character(word_[shown])) shown += 1;
  const std::string found = word_.empty() ? "the end of the text"
                            : is_control  ? fmt::format("the byte {:#04x}", int{word_[0]})
                                          : fmt::format("'{}'", word_.substr(0, shown));
  fail_at(position_, fmt::format("expected {}, but found {}", what, found));
}

bool Lexer::at_number() const {
  if (word_.empty() || word_ == "...") return false;
  return is_digit(word_[0]) || is_sign(word_[0]) || word_[0] == '.' || word_ == "inf" || word_ == "nan" ||
         word_ == "true" || word_ == "false" || word_ == "complex";
}

std::int64_t Lexer::integer(std::string_view what) {
  std::int64_t value = 0;
  if (word_.empty() || read_whole(word_, value) != std::errc()) expected(what);
  take();
  return value;
}

bool Lexer::boolean() {
  if (word_ != "true" && word_ != "false") expected("'true' or 'false'");
  return take() == "true";
}

// A float32 is read at its own width, since reading it as a double first could round twice.
Element Lexer::real(DType dtype) {
  if (word_ == "nan" && peek_second() == "(") {
    take();
    take();
    std::uint64_t bits = 0;
    const bool is_hex = word_.starts_with("0x") && read_whole(word_.substr(2), bits, 16) == std::errc();
    Element element;
    std::memcpy(element.bytes.data(), &bits, sizeof bits);
    const bool fits = itemsize(dtype) == 8 || bits >> 8 * itemsize(dtype) == 0;
    if (!is_hex || !fits || !std::isnan(approximate(decode(element.bytes.data(), dtype)).real())) {
      expected(fmt::format("the bits of a {} NaN in hexadecimal", name(dtype)));
    }
    take();
    expect(")");
    return element;
  }
  double wide = 0;
  float narrow = 0;
  const std::errc error = !at_number()              ? std::errc::invalid_argument
                          : dtype == DType::float32 ? read_whole(word_, narrow)
                                                    : read_whole(word_, wide);
  const Element result = encode(dtype == DType::float32 ? narrow : wide, dtype, "constant");
  const bool overflows =
      std::isfinite(wide) && is_half(dtype) && std::isinf(approximate(decode(result.bytes.data(), dtype)).real());
  if (error != std::errc() || overflows)
    expected(error == std::errc::invalid_argument ? "a number"
                                                  : fmt::format("a number that {} can hold", name(dtype)));
  take();
  return result;
}

Scalar Lexer::scalar() {
  if (word_ == "true" || word_ == "false") return boolean();
  if (!is_whole_number(word_)) {
    const DType dtype = word_ == "complex" ? DType::complex128 : DType::float64;
    return decode(element(dtype).bytes.data(), dtype);
  }
  const std::string_view word = take();
  if (std::int64_t small = 0; read_whole(word, small) == std::errc()) return small;
  if (std::uint64_t large = 0; read_whole(word, large) == std::errc()) return large;
  if (double nearest = 0; read_whole(word, nearest) == std::errc()) return BigInteger{nearest};
  return BigInteger{word.starts_with('-') ? -HUGE_VAL : HUGE_VAL};
}

Element Lexer::element(DType dtype) {
  if (dtype == DType::boolean) return encode(boolean(), dtype, "constant");
  if (is_integer(dtype)) {
    const Lexer before = *this;
    if (!is_whole_number(word_)) expected("a whole number");
    const Scalar value = scalar();
    if (range_side(value, dtype) != 0) before.expected(fmt::format("a number that {} can hold", name(dtype)));
    return encode(value, dtype, "constant");
  }
  const std::int64_t size = itemsize(component(dtype));
  const bool has_parts = is_complex(dtype) && accept("complex");
  if (has_parts) expect("(");
  Element result = real(component(dtype));
  if (has_parts) {
    expect(",");
    std::memcpy(result.bytes.data() + size, real(component(dtype)).bytes.data(), size);
    expect(")");
  }
  return result;
}

}  // namespace fusible::detail
