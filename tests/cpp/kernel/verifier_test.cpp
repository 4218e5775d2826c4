#include "kernel/verifier.h"

#include "kernel/builder.h"
#include "kernel/printer.h"
#include "support.h"

namespace fusible::detail {
namespace {

using namespace testing;

// A body with one instruction whose arguments are constants of these types.
Body applying(Prim prim, Type type, const std::vector<Type>& args) {
  Body body;
  Instr instr{prim, type};
  for (const Type arg : args) {
    instr.args[body.instrs.size()] = static_cast<ValueId>(body.instrs.size());
    body.instrs.push_back({Prim::constant, arg});
  }
  body.instrs.push_back(instr);
  return body;
}

// Sums the squares in each row of a 4 x 3 buffer into a temporary.
Kernel row_sums() {
  Builder b;
  const Value x = b.load(b.add_stream(DType::float32));
  b.store(b.add_stream(DType::float32), x * x);
  const Pass pass{.extents = {4, 3},
                  .reduced = 1,
                  .body = b.finish(),
                  .accesses = {{{Place::Kind::buffer, 0}, 0, {3, 1}, false, {}},
                               {{Place::Kind::temporary, 0}, 0, {1, 0}, true, Reduction::sum}},
                  .parameters = {}};
  return {.rows = 4, .passes = {pass}, .temporaries = {4}};
}

::testing::AssertionResult rejects(std::string_view rule, void (*damage)(Pass&)) {
  Kernel kernel = row_sums();
  damage(kernel.passes[0]);
  return throws<InternalError>(rule, [&] { verify(kernel); });
}

TEST(Verifier, AcceptsWellFormedCode) {
  EXPECT_NO_THROW(verify(row_sums()));
  EXPECT_NO_THROW(verify(applying(Prim::select, Type::f64, {Type::boolean, Type::f64, Type::f64})));
}

TEST(Verifier, RejectsIllTypedInstructions) {
  using enum Type;
  const std::vector<Body> bodies{
      applying(Prim::add, f32, {f32, f64}),
      applying(Prim::add, f32, {f32}),
      applying(Prim::add, boolean, {boolean, boolean}),
      applying(Prim::div, i32, {i32, i32}),
      applying(Prim::mul_high, i64, {i64, i64}),
      applying(Prim::mul_halves, u32, {u32, u32}),
      applying(Prim::fma, i32, {i32, i32, i32}),
      applying(Prim::sqrt, u32, {u32}),
      applying(Prim::bit_and, f32, {f32, f32}),
      applying(Prim::shl, u64, {u64, u32}),
      applying(Prim::lt, f32, {f32, f32}),
      applying(Prim::eq, boolean, {i32, u32}),
      applying(Prim::select, i32, {i32, i32, i32}),
      applying(Prim::convert, i32, {boolean}),
      applying(Prim::bitcast, f64, {u32}),
      applying(Prim::round_half, f64, {f64}),
      applying(Prim::load, f32, {}),
      applying(Prim::call, f32, {f32}),
      applying(Prim::second, f32, {f32}),
  };
  for (const Body& body : bodies) {
    EXPECT_TRUE(throws<InternalError>("is ill-typed", [&] { verify(body); })) << name(body.instrs.back().prim);
  }
}

TEST(Verifier, RejectsIllFormedBodies) {
  EXPECT_TRUE(rejects("before it is defined", [](Pass& p) { p.body.instrs[1].args[0] = 1; }));
  EXPECT_TRUE(rejects("a stream is complex", [](Pass& p) { p.body.streams[0] = DType::complex64; }));
  EXPECT_TRUE(rejects("load is ill-typed", [](Pass& p) { p.body.streams[0] = DType::int32; }));
  EXPECT_TRUE(rejects("a store is ill-typed", [](Pass& p) { p.body.streams[1] = DType::float64; }));
  EXPECT_TRUE(rejects("a store is ill-typed", [](Pass& p) { p.body.stores[0].value = 2; }));
  EXPECT_TRUE(rejects("a store is ill-typed", [](Pass& p) { p.body.stores[0].stream = 2; }));
}

TEST(Verifier, RejectsIllFormedLoopNests) {
  EXPECT_TRUE(throws<InternalError>("a kernel is empty", [] { verify(Kernel{}); }));
  EXPECT_TRUE(rejects("axis 0 is reduced", [](Pass& p) { p.reduced = 2; }));
  EXPECT_TRUE(rejects("a pass is empty", [](Pass& p) { p.extents[1] = 0; }));
  EXPECT_TRUE(rejects("does not divide", [](Pass& p) { p.extents[0] = 3; }));
  EXPECT_TRUE(rejects("a parameter is missing", [](Pass& p) { p.body.instrs[0].prim = Prim::parameter; }));
}

TEST(Verifier, RejectsIllFormedAccesses) {
  EXPECT_TRUE(rejects("has no access", [](Pass& p) { p.accesses.pop_back(); }));
  EXPECT_TRUE(rejects("an output is loaded", [](Pass& p) { p.accesses[0].written = true; }));
  EXPECT_TRUE(rejects("an input is stored", [](Pass& p) { p.accesses[1].written = false; }));
  EXPECT_TRUE(rejects("wrong rank", [](Pass& p) { p.accesses[0].strides = {1}; }));
  EXPECT_TRUE(rejects("reduction is misplaced", [](Pass& p) { p.reduced = 0; }));
  EXPECT_TRUE(rejects("stride is wrong", [](Pass& p) { p.accesses[1].strides = {0, 0}; }));
  EXPECT_TRUE(rejects("stride is wrong", [](Pass& p) { p.accesses[1].strides = {3, 1}; }));
  EXPECT_TRUE(rejects("temporary is missing", [](Pass& p) { p.accesses[1].place.id = 1; }));
  EXPECT_TRUE(rejects("leaves its temporary", [](Pass& p) { p.accesses[1].offset = 1; }));
  EXPECT_TRUE(rejects("leaves its temporary", [](Pass& p) { p.accesses[1].offset = -1; }));
}

}  // namespace
}  // namespace fusible::detail
