// The .safetensors format: the length of a header, that header in JSON, and then the elements of each array.
#include "io/safetensors.h"

#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "core/fail.h"
#include "dispatch/library.h"
#include "dispatch/placement.h"
#include "dispatch/transform.h"
#include "fusible/detail/sharing.h"
#include "fusible/elementwise.h"
#include "fusible/memory.h"

namespace fusible {

using namespace detail;

namespace {

using Json = nlohmann::json;

constexpr std::uint64_t longest_json = 100'000'000;  // as the format says
constexpr std::string_view metadata_key = "__metadata__";

// By the number of the dtype. The format lacks complex128.
constexpr std::array<std::string_view, dtype_count> tensor_codes{
    "BOOL", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "F16", "F32", "F64", "C64", "", "BF16"};

// A file's own text, as a message may show it.
std::string shown(const std::string& text) {
  return Json(text.substr(0, 100)).dump(-1, ' ', true, Json::error_handler_t::replace);
}

struct Tensor {
  std::string key;
  std::optional<DType> dtype = {};
  std::optional<Dims> shape = {};
  std::optional<Dims> offsets = {};

  std::pair<std::int64_t, std::int64_t> range() const { return {offsets.value()[0], offsets.value()[1]}; }
};

// Takes the parser's events, so that no tree of the header is built. Its errors say what is wrong with "the file".
class TensorReader final : public Json::json_sax_t {
 public:
  bool start_object(std::size_t /*size*/) override {
    if (depth_ > 1) other();
    depth_ += 1;
    return true;
  }

  bool key(std::string& word) override {
    if (depth_ == 1) {
      if (!keys_.insert(word).second) fail<ValueError>("has the key {} twice", shown(word));
      in_metadata_ = word == metadata_key;
      if (!in_metadata_) tensors.push_back({word});
    } else if (depth_ == 2) {
      field_ = word;
    }
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    if (depth_ != 2 || is_skipped()) {
      other();
    } else {
      if (field_ == "dtype" || list()) damaged();
      list().emplace();
    }
    depth_ += 1;
    return true;
  }

  bool number_unsigned(std::uint64_t value) override {
    if (depth_ != 3 || is_skipped()) return other();
    if (!std::in_range<std::int64_t>(value)) damaged();
    if (list().value().size() == max_rank)
      fail<ValueError>("has more than the limit of {} axes in {}", max_rank, shown(tensors.back().key));
    list().value().push_back(static_cast<std::int64_t>(value));
    return true;
  }

  bool string(std::string& code) override {
    if (depth_ != 2 || in_metadata_ || field_ != "dtype") return other();
    const auto* found = std::ranges::find(tensor_codes, code);
    if (code.empty() || found == tensor_codes.end())
      fail<ValueError>("holds {} as {}, which is not one of Fusible's dtypes", shown(tensors.back().key),
                       shown(code));
    if (std::exchange(tensors.back().dtype, static_cast<DType>(found - tensor_codes.begin()))) damaged();
    return true;
  }

  bool end_object() override { return depth_-- > 0; }
  bool end_array() override { return depth_-- > 0; }
  bool null() override { return other(); }
  bool boolean(bool /*value*/) override { return other(); }
  bool number_integer(std::int64_t /*value*/) override { return other(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return other(); }
  bool binary(binary_t& /*value*/) override { return other(); }

  bool parse_error(std::size_t at, const std::string& /*word*/, const Json::exception& /*error*/) override {
    fail<ValueError>("has a header that is not JSON, at byte {}", at);
  }

  std::vector<Tensor> tensors;

 private:
  [[noreturn]] void damaged() const {
    if (tensors.empty()) fail<ValueError>("has a damaged header");
    fail<ValueError>("has a damaged entry for {}", shown(tensors.back().key));
  }

  bool is_skipped() const {
    return in_metadata_ || (depth_ > 1 && field_ != "dtype" && field_ != "shape" && field_ != "data_offsets");
  }

  // A value that means nothing to us, which only the metadata and unknown fields may have.
  bool other() const {
    if (!is_skipped()) damaged();
    return true;
  }

  std::optional<Dims>& list() { return field_ == "shape" ? tensors.back().shape : tensors.back().offsets; }

  std::set<std::string> keys_;
  std::string field_;
  std::int64_t depth_ = 0;
  bool in_metadata_ = false;
};

std::string_view json_of(std::string_view file) {
  if (file.starts_with("version https://git-lfs"))
    fail<ValueError>("is only a pointer to a file in Git LFS; fetch that with `git lfs pull`");
  if (file.size() > 8 && file[8] != '{' && (file.starts_with("PK") || file.starts_with('\x80')))
    fail<ValueError>("is a zip archive or a pickle, which Fusible never loads");
  std::uint64_t length = 0;
  if (file.size() <= sizeof length) fail<ValueError>("is truncated inside its header");
  std::memcpy(&length, file.data(), sizeof length);
  if (file.find_first_not_of(" \t\r\n", sizeof length) != file.find('{', sizeof length) || length == 0)
    fail<ValueError>("is not a .safetensors file");
  if (length > longest_json)
    fail<ValueError>("has a header of {} bytes, and the limit is {}", length, longest_json);
  if (length > file.size() - sizeof length) fail<ValueError>("is truncated inside its header");
  return file.substr(sizeof length, length);
}

// The arrays must fill the rest of the file, so that each byte has one meaning.
void check_tensors(std::vector<Tensor>& tensors, std::int64_t size) {
  for (const Tensor& tensor : tensors) {
    if (!tensor.dtype || !tensor.shape || !tensor.offsets || tensor.offsets->size() != 2)
      fail<ValueError>("has a damaged entry for {}", shown(tensor.key));
    check_shape("has an invalid entry", tensor.shape.value(), tensor.dtype.value());
    const std::int64_t bytes = count(tensor.shape.value()) * itemsize(tensor.dtype.value());
    if (const auto [begin, end] = tensor.range(); end - begin != bytes)
      fail<ValueError>("gives {} bytes to {}, which needs {}", end - begin, shown(tensor.key), bytes);
  }
  std::ranges::sort(tensors, {}, &Tensor::range);
  std::int64_t next = 0;
  for (const Tensor& tensor : tensors) {
    if (std::exchange(next, tensor.range().second) != tensor.range().first)
      fail<ValueError>("has a gap or an overlap before the elements of {}", shown(tensor.key));
  }
  if (next > size) fail<ValueError>("is truncated: its arrays need {} bytes, and it has {}", next, size);
  if (next < size) fail<ValueError>("has {} bytes after its last array", size - next);
}

Array mapped(const Mapping& file, std::byte* data, DType dtype, const Shape& shape) {
  if (std::bit_cast<std::intptr_t>(data) % itemsize(dtype) != 0) {
    Array aligned = copy_of(data, dtype, shape);
    file.release(data, static_cast<std::size_t>(count(shape) * itemsize(dtype)));
    return aligned;
  }
  if (dtype == DType::boolean) {  // any byte but zero is true, and kernels need exactly 1
    for (std::byte& flag : std::span(data, count(shape))) {
      if (flag > std::byte{1}) flag = std::byte{1};
    }
  }
  // Each array has an owner of its own, since the others cannot reach its part.
  return borrow({.data = data,
                 .dtype = dtype,
                 .shape = shape,
                 .strides = dense(shape).strides,
                 .owner = std::make_shared<Mapping>(file),
                 .is_abandoned = [](const void* /*owner*/) { return true; }});
}

Weights read_weights(const Mapping& file) {
  const std::string_view json = json_of({reinterpret_cast<const char*>(file.data.get()), file.size});
  TensorReader reader;
  Json::sax_parse(json, &reader);
  const std::size_t start = sizeof(std::uint64_t) + json.size();
  check_tensors(reader.tensors, static_cast<std::int64_t>(file.size - start));
  Weights weights;
  for (Tensor& tensor : reader.tensors) {
    std::byte* data = file.data.get() + start + tensor.range().first;
    weights.emplace(std::move(tensor.key), mapped(file, data, tensor.dtype.value(), tensor.shape.value()));
  }
  return weights;
}

}  // namespace

Array detail::settled(std::string_view function, const Array& x) {
  const Array values = ordinary(function, x);
  const EngineLock lock;
  const TransformScope none(nullptr);
  const HostScope scope;
  return contiguous(on_host(values));
}

std::string_view detail::bytes_of(const Array& x) {
  if (x.size() == 0) return {};
  return {reinterpret_cast<const char*>(Handle::data(x)), static_cast<std::size_t>(x.size() * itemsize(x.dtype()))};
}

// The widest elements come first, so that every array is aligned.
void detail::add_draft(std::deque<Draft>& drafts, const std::filesystem::path& file, const Weights& weights) {
  std::vector<std::pair<std::string, Array>> arrays(weights.begin(), weights.end());
  std::vector<std::size_t> order(arrays.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(-itemsize(arrays[i].second.dtype()), i); });
  Json entries = Json::object();
  Pieces pieces(2);
  std::size_t offset = 0;
  for (const std::size_t i : order) {
    auto& [key, x] = arrays[i];
    const std::string_view code = tensor_codes[static_cast<std::size_t>(x.dtype())];
    if (code.empty())
      fail<TypeError>("save: {} is {}, which a .safetensors file cannot hold", shown(key), name(x.dtype()));
    if (key == metadata_key) fail<ValueError>("save: a .safetensors file keeps the key {} for itself", shown(key));
    x = settled("save", x);
    const std::size_t start = std::exchange(offset, offset + pieces.emplace_back(bytes_of(x)).size());
    entries[key] = {{"dtype", code},
                    {"shape", std::vector(x.shape().begin(), x.shape().end())},
                    {"data_offsets", {start, offset}}};
  }
  std::string header;
  try {
    header = entries.dump();
  } catch (const Json::type_error&) {
    fail<ValueError>("save: a key is not UTF-8");
  }
  header.resize(round_up(std::ssize(header) + 8, 64) - 8, ' ');
  if (header.size() > longest_json)
    fail<ValueError>("save: the header would have {} bytes, and the limit is {}", header.size(), longest_json);
  const auto length = std::bit_cast<std::array<char, 8>>(std::uint64_t{header.size()});
  pieces[0] = {length.data(), length.size()};
  pieces[1] = header;
  drafts.emplace_back(file, pieces);
}

Weights load_safetensors(const std::filesystem::path& file) {
  const Mapping mapping = InputFile(file).map();
  try {
    return read_weights(mapping);
  } catch (const ValueError& error) {
    fail<ValueError>("load: {} {}", file.string(), error.what());
  }
}

void save_safetensors(const std::filesystem::path& file, const Weights& weights) {
  std::deque<Draft> drafts;
  add_draft(drafts, file, weights);
  commit_together(drafts);
}

}  // namespace fusible
