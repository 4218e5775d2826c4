// A pass with no reduction. A thread loads all of its few elements, computes them and then stores them, so that the
// loads overlap. Whether they move as vectors is decided at run time, since it depends on addresses.

#include "backend/gpu/source/writer.h"

namespace fusible::detail::gpu {
namespace {

// The statements that give the coordinates of a thread's element `k`, and the conditions that it exists.
struct Lanes {
  std::string first;  // the coordinates of element 0
  std::string each;
  std::string exists;
  std::string is_vector;  // empty if they never are
};

bool can_be_vectors(const Writer& out) {
  const auto is_scattered = [](const Access& access) { return access.written && access.strides.back() != 1; };
  return out.sweep.width > 1 && std::ranges::none_of(out.pass.accesses, is_scattered);
}

// Vectors are side by side. Single elements are a block's width apart, so that neighbouring threads share lines.
Lanes open_flat(Writer& out) {
  const int width = out.sweep.width;
  const Shape& extents = out.pass.extents;
  const std::string span = out.number(out.sweep.span);
  const bool fits = out.sweep.span % width == 0 && (extents.size() == 1 || extents.back() % width == 0);
  const std::string flag = can_be_vectors(out) ? out.vector_flag(fits) : "false";
  out.line("const I end = least(block * {0} + {0}, {1}), apart = {2} ? 1 : block_threads;", span,
           out.number(count(extents)), flag);
  out.line("for (I i = block * {} + thread * ({} ? {} : 1); i < end; i += {} * block_threads) {{", span, flag,
           width, width);
  const std::string coordinates = out.coordinates("j", extents);
  return {"const I j = i; " + coordinates, "const I j = i + k * apart; " + coordinates, "i + k * apart < end",
          can_be_vectors(out) ? fmt::format("{} && i + {} <= end", flag, width) : ""};
}

// A warp takes 8 rows of 16 elements, which fills every 32-byte sector of an operand that runs either way.
Lanes open_tile(Writer& out) {
  const Shape& extents = out.pass.extents;
  const std::size_t last = extents.size() - 1;
  const std::string columns = out.number(extents[last]);
  const std::string flag = can_be_vectors(out) ? out.vector_flag(extents[last] % out.sweep.width == 0) : "";
  out.line("{}", out.coordinates("block", tile_counts(extents)));
  out.line("const I row = c{} * {} + thread / 64 * 8 + thread / 4 % 8;", last - 1, tile_side);
  out.line("const I column = c{} * {} + thread / 32 % 2 * 16 + thread % 4 * 4;", last, tile_side);
  out.line("if (row < {} && column < {}) {{", out.number(extents[last - 1]), columns);
  const std::string first = fmt::format("const I c{} = row, c{} = column", last - 1, last);
  return {first + ";", first + " + k;", "column + k < " + columns, flag};
}

// Moves some streams between memory and the thread's registers, in either direction.
void move(Writer& out, const Lanes& lanes, const std::vector<std::size_t>& streams, bool stores) {
  if (streams.empty()) return;
  const int width = out.sweep.width;
  const auto assign = [&](const std::string& held, const std::string& in_memory) {
    out.line("{} = {};", stores ? in_memory : held, stores ? held : in_memory);
  };
  if (!lanes.is_vector.empty()) {
    out.line("if ({}) {{", lanes.is_vector);
    out.line("{}", lanes.first);
    for (const std::size_t stream : streams) {
      const std::string& step = out.stride(stream, out.pass.extents.size() - 1);
      if (step == "1" && out.pass.accesses[stream].place.kind != Place::Kind::position) {
        assign(fmt::format("e{}", stream), fmt::format("*({} {}x{}*)&{}", out.space(stream), out.format(stream),
                                                       width, out.element(stream, out.offset(stream))));
        continue;
      }
      out.unrolled(width);
      assign(fmt::format("e{}.at[k]", stream),
             out.element(stream, fmt::format("{} + k * {}", out.offset(stream), step)));
      out.line("}}");
    }
    out.line("}} else {{");
  }
  out.unrolled(width);
  out.line("if ({}) {{", lanes.exists);
  out.line("{}", lanes.each);
  for (const std::size_t stream : streams)
    assign(fmt::format("e{}.at[k]", stream), out.element(stream, out.offset(stream)));
  out.line("}}");
  out.line("}}");
  if (!lanes.is_vector.empty()) out.line("}}");
}

// On a CPU a thread takes neighbouring elements, in a loop along the last axis that its compiler makes vectors of.
void write_runs(Writer& out) {
  constexpr std::int64_t shortest_run = 256;
  const Shape& extents = out.pass.extents;
  const std::size_t last = extents.size() - 1;
  const std::string span = out.number(out.sweep.span);
  const std::string share = out.number(std::max(shortest_run, ceil_div(out.sweep.span, block_threads)));
  out.line("I i = block * {} + thread * {};", span, share);
  out.line("const I end = least(least(i + {0}, block * {1} + {1}), {2});", share, span, out.number(count(extents)));
  out.line("while (i < end) {{");
  out.line("{}", out.coordinates("i", extents));
  out.line("const I first = c{0}, stop = least(first + (end - i), {1});", last, out.number(extents[last]));
  out.line("#pragma clang loop vectorize(assume_safety)");
  out.line("for (I c{0} = first; c{0} < stop; ++c{0}) {{", last);
  out.body([&](std::size_t stream) { return out.element(stream, out.offset(stream)); });
  for (const Store& store : out.pass.body.stores)
    out.line("{} = {};", out.element(store.stream, out.offset(store.stream)), out.stored(store));
  out.line("}}");
  // If a loop might never end, PoCL takes a later barrier for one that all threads skip or reach as the first does.
  out.line("i += stop > first ? stop - first : 1;");
  out.line("}}");
}

}  // namespace

void write_map(Writer& out) {
  if (out.draft.target.is_cpu && !out.sweep.tiled) return write_runs(out);
  const Lanes lanes = out.sweep.tiled ? open_tile(out) : open_flat(out);
  std::vector<std::size_t> stores;
  stores.reserve(out.pass.body.stores.size());
  for (const Store& store : out.pass.body.stores) stores.push_back(store.stream);
  for (const std::vector<std::size_t>& streams : {out.loads, stores}) {
    for (const std::size_t stream : streams) {
      const std::int64_t bytes = out.sweep.width * itemsize(out.pass.body.streams[stream]);
      out.draft.define(fmt::format("typedef struct ALIGNED({2}) {{ {0} at[{1}]; }} {0}x{1};\n", out.format(stream),
                                   out.sweep.width, std::min<std::int64_t>(bytes, 16)));
      out.line("{}x{} e{} = {{{{0}}}};", out.format(stream), out.sweep.width, stream);
    }
  }
  move(out, lanes, out.loads, false);
  out.unrolled(out.sweep.width);
  out.line("if ({}) {{", lanes.exists);
  out.body([](std::size_t stream) { return fmt::format("e{}.at[k]", stream); });
  for (const Store& store : out.pass.body.stores) out.line("e{}.at[k] = {};", store.stream, out.stored(store));
  out.line("}}");
  out.line("}}");
  move(out, lanes, stores, true);
  out.line("}}");
}

}  // namespace fusible::detail::gpu
