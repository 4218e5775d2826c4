// Elements on their way in and out.
#include "support.h"

namespace fusible::testing {
namespace {

Memory over(Doubles& values) { return {.data = values.data(), .shape = {std::ssize(values)}, .strides = {1}}; }

TEST(Memory, CopyFromTakesTheValuesAsTheyAreNow) {
  Doubles values{1, 2, 3, 4};
  const Array plain = copy_from(over(values));
  const Array backwards = copy_from({.data = &values[3], .shape = {2}, .strides = {-2}});
  values.assign(4, 0);
  EXPECT_EQ(doubles(plain), (Doubles{1, 2, 3, 4}));
  EXPECT_EQ(doubles(backwards), (Doubles{4, 2}));
}

TEST(Memory, OpsOnABorrowedArrayBehaveAsIfTheyRanAtOnce) {
  Doubles values{1, 2, 3};
  Array x = borrow(over(values));
  const Array doubled = x * 2;
  values[0] = 10;
  x += 1;
  EXPECT_EQ(values, (Doubles{11, 3, 4}));
  EXPECT_EQ(doubles(doubled), (Doubles{2, 4, 6}));
}

TEST(Memory, ABorrowedOwnerLivesAsLongAsAnyView) {
  std::weak_ptr<Doubles> watch;
  std::optional<Array> view;
  {
    const auto values = std::make_shared<Doubles>(3, 7.0);
    Memory memory = over(*values);
    watch = values;
    memory.owner = values;
    view = borrow(memory)[Slice{1}];
  }
  ASSERT_FALSE(watch.expired());
  EXPECT_EQ(doubles(*view), (Doubles{7, 7}));
  view.reset();
  EXPECT_TRUE(watch.expired());
}

TEST(Memory, ABorrowedArrayFusesOnceItsMemoryIsAbandoned) {
  struct Owner {
    Doubles values = Doubles(5000, 1.0);
    bool is_abandoned = false;
  };
  Owner* owner = nullptr;
  const Array x = [&] {
    const auto made = std::make_shared<Owner>();
    Memory memory = over(made->values);
    memory.owner = made;
    memory.is_abandoned = [](const void* given) { return static_cast<const Owner*>(given)->is_abandoned; };
    owner = made.get();
    return borrow(memory);
  }();
  const auto kernels_for_a_chain = [&] {
    const std::int64_t before = stats().kernels_launched;
    EXPECT_EQ(doubles((x + 1) * 2), Doubles(5000, 4.0));
    return stats().kernels_launched - before;
  };
  const std::int64_t while_shared = kernels_for_a_chain();
  owner->is_abandoned = true;
  EXPECT_EQ(kernels_for_a_chain(), while_shared - 1);
}

TEST(Memory, ReadOnlyMemoryIsNeverWritten) {
  Doubles values{1};
  Memory memory = over(values);
  memory.writable = false;
  EXPECT_TRUE(throws<ValueError>("read-only", [&] { borrow(memory).set({0}, 2); }));
  EXPECT_EQ(values, Doubles{1});
}

TEST(Memory, MalformedMemoryIsRejected) {
  Doubles values{1, 2};
  void* misaligned = reinterpret_cast<char*>(values.data()) + 1;
  EXPECT_TRUE(throws<ValueError>("null", [] { borrow({.shape = {1}, .strides = {1}}); }));
  EXPECT_TRUE(throws<ValueError>("aligned", [&] { borrow({.data = misaligned, .shape = {1}, .strides = {1}}); }));
  EXPECT_TRUE(throws<ValueError>("differ in length", [&] { copy_from({.data = values.data(), .shape = {2}}); }));
}

TEST(Memory, ShareExposesWritesBothWaysAndSettlesPendingReaders) {
  const Array x = counting({2, 2}, DType::float64);
  const Array pending = x + 1;
  const Memory memory = share(matrix_transpose(x));
  auto* elements = static_cast<double*>(memory.data);
  EXPECT_EQ(memory.strides, (Dims{1, 2}));
  elements[0] = 8;
  x.set({1, 1}, 9);
  EXPECT_EQ(elements[3], 9);
  EXPECT_EQ(doubles(x), (Doubles{8, 1, 2, 9}));
  EXPECT_EQ(doubles(pending), (Doubles{1, 2, 3, 4}));
}

TEST(Memory, SharedElementsOutliveTheirArray) {
  const Memory memory = share(arange(3) * 2);
  eval(arange(3) + 7);
  const auto* elements = static_cast<const std::int64_t*>(memory.data);
  EXPECT_EQ(Integers(elements, elements + 3), (Integers{0, 2, 4}));
}

TEST(Memory, ToVectorAndItemCheckWhatTheyAreAsked) {
  const Array x = counting({2, 2});
  EXPECT_EQ(integers(matrix_transpose(x)), (Integers{0, 2, 1, 3}));
  EXPECT_EQ(integers(arange(0)), Integers{});
  EXPECT_EQ(std::get<std::int64_t>(sum(x).item().value()), 6);
  EXPECT_TRUE(throws<TypeError>("astype", [&] { x.to_vector<float>(); }));
  EXPECT_TRUE(throws<ValueError>("item", [&] { x.item(); }));
}

}  // namespace
}  // namespace fusible::testing
