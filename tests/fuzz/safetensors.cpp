#include <algorithm>
#include <optional>

#include "checks.h"
#include "fusible/fusible.h"
#include "io/safetensors.h"
#include "scratch_folder.h"

bool fusible::fuzz::check_safetensors(std::string_view bytes) {
  static const testing::ScratchFolder folder;
  const std::filesystem::path file = folder.path() / "x.safetensors";
  testing::write_file(file, bytes);
  Weights weights;
  try {
    weights = load_safetensors(file);
  } catch (const ValueError& error) {
    const std::string_view message = error.what();
    require(message.starts_with("load: " + file.string()), "an error names the file");
    require(
        std::ranges::all_of(message.substr(message.find("x.safe")), [](char c) { return c >= ' ' && c <= '~'; }),
        "an error is plain text");
    return false;
  }
  save_safetensors(file, weights);
  const Weights again = load_safetensors(file);
  require(again.size() == weights.size(), "no array is lost");
  std::size_t total = 0;
  for (const auto& [key, x] : weights) {
    const Array one = detail::settled("check", x);
    const Array other = detail::settled("check", again.at(key));
    require(one.spec() == other.spec() && detail::bytes_of(one) == detail::bytes_of(other),
            "an array loads back equal");
    total += detail::bytes_of(one).size();
  }
  require(total < bytes.size(), "every element comes from the file");
  return true;
}
