#pragma once

#include <fusible/io.h>

#include <bit>
#include <cctype>
#include <sstream>

// Finds a program's arguments among the keys of a .safetensors file.
namespace cli {

/// A key as `trace` writes it in a name: a character that is no ASCII letter or digit becomes `_` and its number.
inline std::string as_name(const std::string& key, std::string_view dot) {
  std::ostringstream name;
  for (std::size_t i = 0; i < key.size();) {
    const auto first = static_cast<unsigned char>(key[i++]);
    unsigned code = first & (0x7fU >> std::countl_one(first));
    while (i < key.size() && (key[i] & 0xc0) == 0x80) code = code << 6 | (key[i++] & 0x3f);
    if (code == '.') {
      name << dot;
    } else if (code == '_' || (code < 0x80 && std::isalnum(first) != 0)) {
      name << first;
    } else {
      name << '_' << std::hex << code;
    }
  }
  return name.str();
}

/// The arrays under each name that their keys may have. A dot may also part the keys of nested dicts.
inline std::multimap<std::string, fusible::Weights::value_type> by_name(const fusible::Weights& weights) {
  std::multimap<std::string, fusible::Weights::value_type> names;
  for (const auto& entry : weights) {
    names.emplace(as_name(entry.first, "_2e"), entry);
    if (entry.first.find('.') != std::string::npos) names.emplace(as_name(entry.first, "__"), entry);
  }
  return names;
}

}  // namespace cli
