#include <algorithm>
#include <optional>

#include "checks.h"
#include "fusible/fusible.h"
#include "scratch_folder.h"

namespace fusible::fuzz {
namespace {

std::string elements_of(const Array& x) {
  if (x.size() == 0) return "";
  return {static_cast<const char*>(share(x).data), static_cast<std::size_t>(x.size() * itemsize(x.dtype()))};
}

}  // namespace

bool check_npy(std::string_view bytes) {
  static const testing::ScratchFolder folder;
  const std::filesystem::path file = folder.path() / "x.npy";
  testing::write_file(file, bytes);
  std::optional<Array> x;
  try {
    x = load(file);
  } catch (const ValueError& error) {
    const std::string_view message = error.what();
    require(message.starts_with("load: " + file.string()), "an error names the file");
    require(std::ranges::all_of(message.substr(message.find("x.npy")), [](char c) { return c >= ' ' && c <= '~'; }),
            "an error is plain text");
    return false;
  }
  const std::string elements = elements_of(*x);
  require(elements.size() < bytes.size(), "every element comes from the file");
  save(file, *x);
  const Array again = load(file);
  require(again.spec() == x->spec() && elements_of(again) == elements, "the array loads back equal");
  return true;
}

}  // namespace fusible::fuzz
