#include "transforms/text/limits.h"

#include "core/fail.h"
#include "core/symbols.h"

namespace fusible::detail {
namespace {

// An index may drop every axis, add as many, and have an ellipsis.
constexpr std::size_t most_index_parts = 2 * max_rank + 1;

// Whether each byte may continue a name or a number.
std::array<bool, 256> word_bytes() {
  std::array<bool, 256> table{};
  for (std::size_t byte = 0; byte < table.size(); ++byte) table[byte] = is_name_byte(static_cast<char>(byte));
  table['.'] = table['+'] = table['-'] = true;
  return table;
}

class Survey {
 public:
  explicit Survey(const Lexer& in) : in_(in), text_(in.text()) {}

  void run() {
    for (std::size_t at = in_.position(); at < text_.size();) {
      if (in_word(at) || text_[at] == '%') {
        at = word(at);
      } else if (text_[at] == ' ') {
        at += 1;
      } else if (text_[at] == '#' || text_[at] <= ' ') {
        at = std::max(skip_blanks(text_, at), at + 1);
      } else if (text_[at] == '[' && previous_ == ',') {
        at = elements(at + 1);
      } else {
        mark(at++);
      }
    }
  }

 private:
  bool in_word(std::size_t at) const { return word_bytes_[static_cast<unsigned char>(text_[at])]; }

  std::size_t word(std::size_t start) {
    std::size_t end = start + 1;
    while (end < text_.size() && in_word(end)) end += 1;
    if (end - start > longest_word)
      in_.fail_at(start, fmt::format("a name or number is longer than the limit of {} bytes", longest_word));
    word_ = {text_.data() + start, end - start};
    if (brackets_ == 0 && word_ == "return") in_results_ = true;
    previous_ = 'a';
    return end;
  }

  // Nearly all of a large text is the elements of constants. Only the length of words matters there, so they are
  // passed in pieces that are too short to hold one past the limit.
  std::size_t elements(std::size_t at) {
    while (at < text_.size() && text_[at] != ']') {
      std::string_view piece = text_.substr(at, longest_word);
      piece = piece.substr(0, piece.find('#'));
      std::size_t end = at + std::min(piece.find(']'), piece.size());
      while (end > at && in_word(end - 1)) end -= 1;
      at = end > at ? end : text_[at] == '#' ? skip_blanks(text_, at) : word(at);
    }
    previous_ = ']';
    return at + 1;
  }

  // A value is an argument, which has a ':' inside one pair of brackets, or a target, which a ',' or '=' ends.
  void mark(std::size_t at) {
    const char mark = text_[at];
    if (mark == ',') {
      if (items_left_ == 1) check_list_ends(at + 1);
      if (items_left_ > 0) items_left_ -= 1;
      if (brackets_ == 0 && !in_results_) count_value(at);
    } else if (mark == ':') {
      if (brackets_ == 1) count_value(at);
    } else if (mark != '?') {
      items_left_ = 0;
      if (mark == '[') {
        in_index_ = word_ == "at";
        items_left_ = in_index_ ? most_index_parts : max_rank;
      }
      if (mark == '(' || mark == '[') brackets_ += 1;
      if (mark == ')' || mark == ']') brackets_ -= 1;
      if (mark == '=' && brackets_ == 0 && previous_ != ')') count_value(at);
      if (mark == '{' && ++bodies_ > deepest_nesting)
        in_.fail_at(at, fmt::format("bodies are nested deeper than the limit of {}", deepest_nesting));
      if (mark == '}') {
        bodies_ -= 1;
        in_results_ = false;
      }
    }
    previous_ = mark;
  }

  void count_value(std::size_t at) {
    if (++values_ > most_values)
      in_.fail_at(at, fmt::format("the program has more than the limit of {} values", most_values));
  }

  void check_list_ends(std::size_t at) const {
    const Lexer rest = in_.from(at);
    if (rest.peek() == "]") return;
    rest.expected(in_index_ ? fmt::format("no more than {} parts in an index", most_index_parts)
                            : fmt::format("no more than {} axes", max_rank));
  }

  const Lexer& in_;
  std::string_view text_;
  std::array<bool, 256> word_bytes_ = word_bytes();
  std::string_view word_;  // the latest
  char previous_ = 'a';    // the latest mark, or a letter if a word came after it
  int brackets_ = 0;       // round or square ones that are open
  int bodies_ = 0;
  std::size_t values_ = 0;
  std::size_t items_left_ = 0;  // in a list that has a limit
  bool in_index_ = false;
  bool in_results_ = false;
};

}  // namespace

void check_text_length(std::uintmax_t bytes) {
  if (bytes > most_text_bytes)
    throw ParseError(
        fmt::format("line 1, column 1: the text is longer than the limit of {} bytes", most_text_bytes), 1, 1);
}

void check_limits(const Lexer& in) { Survey(in).run(); }

}  // namespace fusible::detail
