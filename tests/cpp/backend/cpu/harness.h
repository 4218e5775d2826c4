#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <vector>

#include "backend/cpu/program.h"

// Runs a body as generated code and in the portable evaluator, on streams that touch pages which fault.
namespace fusible::detail::cpu {

/// Whole pages, filled with a pattern, between two that fault when they are touched.
class GuardedPages {
 public:
  explicit GuardedPages(std::int64_t bytes);
  GuardedPages(const GuardedPages&) = delete;
  GuardedPages& operator=(const GuardedPages&) = delete;
  ~GuardedPages();

  std::byte* begin() const { return static_cast<std::byte*>(mapping_) + page_; }
  std::byte* end() const { return begin() + size_; }

 private:
  std::int64_t page_;
  std::int64_t size_;
  void* mapping_;
};

/// Every back end that can run on this machine.
std::vector<Isa> available_isas();

/// The back ends on this machine that generate code.
std::vector<Isa> generating_isas();

/// How to run a body.
struct Trial {
  std::int64_t rows = 1;
  std::int64_t columns = 1500;
  std::vector<bool> repeated = {};   ///< for the first few streams; the others are contiguous
  std::vector<bool> positions = {};  ///< likewise; the others are in memory
  std::vector<std::uint64_t> parameters = {};
  bool streaming = false;
  std::optional<Reduction> fold = {};  ///< of every stream that is stored
};

/// Whether both programs leave the same bytes in and around every stream, apart from the payloads of NaNs.
/// They run twice: with every stream and the scratch memory ending at a guard page, and beginning at one.
/// Inputs mix the edge values of their format with random bits.
::testing::AssertionResult agree(const Body& body, Isa isa, const Trial& trial = {});

}  // namespace fusible::detail::cpu
