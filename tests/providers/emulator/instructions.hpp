// The PTX instructions that kernels/device/ wraps.
#pragma once

#include <cstring>
#include <span>
#include <string_view>

#include "providers/emulator/cluster.hpp"

namespace emulator {

/// One statement. Its operands are in the order in which the text names them.
struct Statement {
  std::string_view text;
  std::span<const int> order;
  const Operand* operands = nullptr;

  bool has(std::string_view word) const { return text.find(word) != std::string_view::npos; }

  template <class T>
  T& at(std::size_t i) const {
    const Operand& operand = operands[order[i]];
    // NOLINTNEXTLINE(bugprone-sizeof-expression): an operand may be a pointer
    if (operand.bytes != sizeof(T)) fault("an operand of the wrong size");
    return *static_cast<T*>(operand.place);
  }
  unsigned word(std::size_t i) const { return at<unsigned>(i); }
};

struct Instruction {
  std::string_view name;  ///< the first that a statement's text holds is run
  void (*run)(const Statement&);
};

std::vector<Instruction> matrix_instructions();
std::vector<Instruction> copy_instructions();

/// Where the TMA and wgmma keep a byte of a tile whose rows are `row_bytes` long.
constexpr unsigned swizzled(unsigned address, unsigned row_bytes) {
  return address ^ (address >> 7 & (row_bytes / 16 - 1)) << 4;
}

/// To nearest, with ties away from zero.
constexpr unsigned rounded_to_tf32(unsigned bits) {
  return (bits & 0x7f800000) == 0x7f800000 ? bits : (bits + 0x1000) & ~0x1fffU;
}

}  // namespace emulator
