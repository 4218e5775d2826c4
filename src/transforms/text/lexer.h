#pragma once

#include <optional>

#include "core/element.h"

namespace fusible::detail {

/// The first position from here that holds no space, line end or comment.
std::size_t skip_blanks(std::string_view text, std::size_t position);

/// Reads a program's text word by word. Spaces, line ends and comments only separate words.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  /// The whole text, without its byte order mark.
  std::string_view text() const { return text_; }

  /// A lexer whose next word is the first at or after `position`.
  Lexer from(std::size_t position) const;

  /// The next word, without taking it. It is empty at the end of the text.
  std::string_view peek() const { return word_; }

  /// The word after the next.
  std::string_view peek_second() const;

  std::string_view take();
  bool accept(std::string_view word);
  void expect(std::string_view word);

  /// Where the next word starts, as an offset in bytes.
  std::size_t position() const { return position_; }

  /// Throws ParseError.
  [[noreturn]] void fail_at(std::size_t position, std::string_view message) const;
  [[noreturn]] void expected(std::string_view what) const;

  bool at_number() const;
  std::int64_t integer(std::string_view what);
  bool boolean();

  /// A literal, as a weak scalar.
  Scalar scalar();

  /// A literal, as an element of `dtype`.
  Element element(DType dtype);

  /// Reads items up to `close`, with commas between them and perhaps after the last.
  template <class Item>
  void list(std::string_view close, Item item) {
    while (!accept(close)) {
      item();
      if (!accept(",") && peek() != close) expected(std::string("',' or '").append(close).append("'"));
    }
  }

 private:
  void scan(std::size_t from);
  Element real(DType dtype);

  std::string_view text_;
  std::size_t position_ = 0;
  std::string_view word_;
  bool saw_no_break_space_ = false;  // in a word
};

}  // namespace fusible::detail
