// NumPy's .npy format: a magic string, a version, a Python dict literal that describes the array, then its bytes.
#include <charconv>

#include "core/fail.h"
#include "core/interrupt.h"
#include "dispatch/transform.h"
#include "fusible/elementwise.h"
#include "fusible/io.h"
#include "fusible/memory.h"
#include "io/files.h"
#include "runtime/devices.h"

namespace fusible {

using namespace detail;

namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t longest_header = 1 << 20;
constexpr std::int64_t largest_turned_piece = 8 << 20;  // bytes
constexpr std::size_t most_open_drafts = 64;

// NumPy's letter for each dtype. Writers other than NumPy may give that, or the name, in place of the code.
constexpr std::string_view letters = "?bhiqBHIQefdFD";
static_assert(letters.size() == static_cast<std::size_t>(DType::bfloat16));

// The dtype's kind and size, as in "f4".
std::string type_code(DType dtype) {
  return fmt::format("{}{}", "buifc"[static_cast<int>(kind(dtype))], itemsize(dtype));
}

struct Header {
  DType dtype = DType::boolean;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
};

// Its errors say what is wrong with "the file"; `load` adds the name.
class HeaderReader {
 public:
  explicit HeaderReader(std::string_view text) : rest_(text) {}

  Header read() {
    Header header;
    std::vector<std::string_view> missing{"descr", "fortran_order", "shape"};
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (std::erase(missing, key) == 0) damaged();
      if (key == "descr") read_dtype(header);
      if (key == "shape") header.shape = tuple();
      if (key == "fortran_order") header.fortran_order = accept("True");
      if (key == "fortran_order" && !header.fortran_order) expect("False");
      if (!accept(",") && !rest_.starts_with('}')) damaged();
    }
    if (rest_.ends_with('\r')) fail<ValueError>("was damaged by a change of line ends; copy it as a binary file");
    if (!missing.empty() || rest_.find_first_not_of(" \t\r\n") != std::string_view::npos) damaged();
    return header;
  }

 private:
  [[noreturn]] static void damaged() { fail<ValueError>("has a damaged header"); }

  bool accept(std::string_view word) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  void expect(std::string_view word) {
    if (!accept(word)) damaged();
  }

  std::string_view quoted() {
    const std::size_t end = accept("'")    ? rest_.find('\'')
                            : accept("\"") ? rest_.find('"')
                                           : std::string_view::npos;
    if (end == std::string_view::npos) damaged();
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  Shape tuple() {
    Shape shape;
    expect("(");
    while (!accept(")")) {
      std::int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc() || extent < 0 || (extent > 0 && rest_[0] == '0')) damaged();
      rest_.remove_prefix(end - rest_.data());
      if (shape.size() == max_rank) fail<ValueError>("has more than the limit of {} axes", max_rank);
      shape.push_back(extent);
      accept("L");  // as Python 2 wrote it
      if (!accept(",") && !rest_.starts_with(')')) damaged();
    }
    return shape;
  }

  void read_dtype(Header& header) {
    if (accept("[")) fail<ValueError>("holds records, which are not one of Fusible's dtypes");
    const std::string_view descr = quoted();
    std::string_view code = descr;
    header.big_endian = code.starts_with('>');
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    if (code.starts_with('O')) fail<ValueError>("holds pickled Python objects, which Fusible never loads");
    for (std::size_t i = 0; i < letters.size(); ++i) {
      header.dtype = static_cast<DType>(i);
      if (code == type_code(header.dtype) || code == letters.substr(i, 1) || descr == name(header.dtype)) return;
    }
    if (std::ranges::any_of(code, [](char c) { return c < ' ' || c > '~'; })) damaged();
    fail<ValueError>("holds '{}' elements, which are not one of Fusible's dtypes", code.substr(0, 20));
  }

  std::string_view rest_;
};

std::string read_exactly(InputFile& file, std::size_t bytes) {
  std::string text = file.read_up_to(bytes);
  if (text.size() < bytes) fail<ValueError>("is truncated inside its header");
  return text;
}

// Leaves the file at the first element, and `offset` at its position.
Header read_header(InputFile& file, std::size_t& offset) {
  const std::string start = file.read_up_to(magic.size());
  if (start.starts_with("PK")) fail<ValueError>("is a .npz or zip archive; save each array as its own .npy file");
  if (start.starts_with('\x80')) fail<ValueError>("is a pickle, which Fusible never loads");
  if (!magic.starts_with(start)) fail<ValueError>("is not a .npy file");
  const std::string version = read_exactly(file, 2);
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    fail<ValueError>("has .npy format version {}.{}, and only 1.0 to 3.0 are known", version[0] & 0xff,
                     version[1] & 0xff);
  }
  const std::string length_bytes = read_exactly(file, version[0] == 1 ? 2 : 4);
  std::size_t length = 0;
  for (std::size_t i = 0; i < length_bytes.size(); ++i)
    length |= static_cast<std::size_t>(length_bytes[i] & 0xff) << 8 * i;
  if (length > longest_header)
    fail<ValueError>("has a header of {} bytes, and the limit is {}", length, longest_header);
  offset = magic.size() + version.size() + length_bytes.size() + length;
  return HeaderReader(read_exactly(file, length)).read();
}

// Reads the elements in the file's order, a piece at a time.
class ElementReader {
 public:
  ElementReader(InputFile& file, const Header& header) : file_(file), header_(header) {}

  void check_length(std::uintmax_t there) const {
    if (const auto bytes = static_cast<std::size_t>(bytes_of(header_.shape)); there < bytes)
      fail<ValueError>("is truncated: shape {} of {} needs {} bytes, and it has {}", describe(header_.shape),
                       name(header_.dtype), bytes, there);
  }

  Array uninitialized(const Shape& shape) const {
    const EngineLock lock;
    return Handle::make(Node::data(Buffer::allocate(bytes_of(shape)), header_.dtype, shape));
  }

  Array next(const Shape& shape) {
    Array array = uninitialized(shape);
    std::byte* data = Handle::data(array);
    const auto bytes = static_cast<std::size_t>(bytes_of(shape));
    const std::size_t got = file_.read(data, bytes);
    done_ += got;
    if (got < bytes) check_length(done_);
    const auto word = static_cast<std::size_t>(itemsize(component(header_.dtype)));
    for (std::size_t at = 0; header_.big_endian && at < bytes; at += word)
      std::reverse(data + at, data + at + word);
    if (header_.dtype == DType::boolean)  // NumPy takes any byte but zero as true, and kernels need exactly 1
      std::transform(data, data + bytes, data,
                     [](std::byte b) { return static_cast<std::byte>(b != std::byte{0}); });
    return array;
  }

  // Fills a view of any strides.
  void fill(const Array& view) {
    const std::int64_t rows = view.shape()[0];
    const std::int64_t step = largest_turned_piece / (bytes_of(view.shape()) / rows);
    for (std::int64_t row = 0; row < rows; row += std::max<std::int64_t>(step, 1)) {
      if (step == 0) {
        fill(view[row]);
      } else {
        const Array piece = view[Slice{row, std::min(row + step, rows)}];
        piece.set({}, next(piece.shape()));
      }
    }
  }

  std::int64_t bytes_of(const Shape& shape) const { return count(shape) * itemsize(header_.dtype); }

 private:
  InputFile& file_;
  const Header& header_;
  std::uintmax_t done_ = 0;
};

Array transposed(const Array& x) {
  Layout layout = Handle::layout(x);
  std::ranges::reverse(layout.shape);
  std::ranges::reverse(layout.strides);
  return Handle::view(x, layout);
}

Array read_array(InputFile& file) {
  std::size_t offset = 0;
  const Header header = read_header(file, offset);
  check_shape("is invalid", header.shape, header.dtype);
  ElementReader reader(file, header);
  if (const auto size = file.size()) reader.check_length(*size - offset);
  if (!header.fortran_order || header.shape.size() < 2 || count(header.shape) == 0)
    return reader.next(header.shape);
  const TransformScope none(nullptr);
  const HostScope on_host;
  Array array = reader.uninitialized(header.shape);
  reader.fill(transposed(array));
  return array;
}

void add_draft(std::deque<Draft>& drafts, const std::filesystem::path& file, const Array& x) {
  if (x.dtype() == DType::bfloat16)
    fail<TypeError>("save: a .npy file cannot hold bfloat16; save a .safetensors file, or cast to float32");
  const Array values = ordinary("save", x);
  const TransformScope none(nullptr);
  const Memory memory = share(is_contiguous(Handle::layout(values)) ? values : copy(values));
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                                   itemsize(x.dtype()) == 1 ? '|' : '<', type_code(x.dtype()), describe(x.shape()));
  constexpr std::int64_t before = magic.size() + 4;
  header.resize(round_up(before + std::ssize(header) + 1, 64) - before - 1, ' ');
  header += '\n';
  const std::array<char, 4> version_and_length{1, 0, static_cast<char>(header.size() & 0xff),
                                               static_cast<char>(header.size() >> 8)};
  drafts.emplace_back(file, Pieces{magic,
                                   {version_and_length.data(), version_and_length.size()},
                                   header,
                                   {static_cast<const char*>(memory.data),
                                    static_cast<std::size_t>(x.size() * itemsize(x.dtype()))}});
}

}  // namespace

Array load(const std::filesystem::path& file) {
  InputFile input(file);
  try {
    return read_array(input);
  } catch (const ValueError& error) {
    fail<ValueError>("load: {} {}", file.string(), error.what());
  }
}

void save(const std::filesystem::path& file, const Array& x) {
  std::deque<Draft> drafts;
  add_draft(drafts, file, x);
  commit_together(drafts);
}

void save_all(std::span<const std::filesystem::path> files, std::span<const Array> arrays) {
  if (files.size() != arrays.size())
    fail<ValueError>("save_all: there are {} files for {} arrays", files.size(), arrays.size());
  std::deque<Draft> drafts;
  for (std::size_t i = 0; i < files.size(); ++i) {
    add_draft(drafts, files[i], arrays[i]);
    if (drafts.size() > most_open_drafts) drafts.back().close();
    check_interrupt();
  }
  commit_together(drafts);
}

}  // namespace fusible
