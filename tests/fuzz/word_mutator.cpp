// Changing bytes nearly always breaks a program's grammar. Changing a whole word reaches the rules of the ops.
#include <algorithm>
#include <cctype>
#include <random>
#include <string>
#include <vector>

#include "fusible/dtype.h"
#include "transforms/text/syntax.h"

namespace fusible::fuzz {
namespace {

constexpr auto edges = std::to_array<std::string_view>({"0",
                                                        "1",
                                                        "2",
                                                        "-1",
                                                        "-2",
                                                        "31",
                                                        "32",
                                                        "-32",
                                                        "n",
                                                        "?",
                                                        "true",
                                                        "false",
                                                        "nan",
                                                        "-inf",
                                                        "-0.0",
                                                        "0.5",
                                                        "1e308",
                                                        "5e-324",
                                                        "2147483648",
                                                        "4294967296",
                                                        "1152921504606846976",
                                                        "4611686018427387904",
                                                        "9223372036854775807",
                                                        "-9223372036854775807",
                                                        "-9223372036854775808",
                                                        "-9223372036854775809",
                                                        "18446744073709551615",
                                                        "18446744073709551616",
                                                        "complex(1, nan)"});

bool in_word(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-' || c == '?'; }

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (auto end = text.begin(); end != text.end();) {
    const auto start = std::find_if(end, text.end(), in_word);
    end = std::find_if_not(start, text.end(), in_word);
    if (start != end) words.emplace_back(start, end);
  }
  return words;
}

// Replaces, repeats or drops a word. What follows it tells an op or a dtype from an operand.
std::string mutated(std::string_view text, std::minstd_rand& random) {
  const std::vector<std::string_view> words = words_of(text);
  if (words.empty()) return std::string(text);
  const std::string_view word = words[random() % words.size()];
  const std::string before(text.begin(), word.begin());
  std::string_view after(word.end(), text.end());
  std::string_view other = random() % 2 == 0 ? edges[random() % edges.size()] : words[random() % words.size()];
  if (after.starts_with('(')) {
    other = std::next(detail::ops_by_name().begin(),
                      static_cast<std::ptrdiff_t>(random() % detail::ops_by_name().size()))
                ->first;
  } else if (after.starts_with('[') || before.ends_with("dtype=")) {
    other = name(static_cast<DType>(random() % dtype_count));
  } else if (random() % 4 == 0) {
    return before + std::string(word).append(", ").append(other).append(after);
  } else if (random() % 4 == 0) {
    return before + std::string(after.substr(after.starts_with(',') ? 1 : 0));
  }
  return before + std::string(other).append(after);
}

}  // namespace
}  // namespace fusible::fuzz

// NOLINTBEGIN(readability-identifier-naming): libFuzzer chose these names
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 3 == 0) return LLVMFuzzerMutate(data, size, most);
  const std::string text = fusible::fuzz::mutated({reinterpret_cast<const char*>(data), size}, random);
  return text.copy(reinterpret_cast<char*>(data), most);
}
// NOLINTEND(readability-identifier-naming)
