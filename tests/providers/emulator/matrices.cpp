// The tensor cores' instructions.
#include <bit>
#include <cmath>

#include "core/element.hpp"
#include "providers/emulator/instructions.hpp"

namespace emulator {
namespace {

using convtune::DataType;

/// A factor of 32 bytes: 32 values of 8 bits, 16 of 16, or 8 of TF32.
using Factor = std::array<unsigned, 8>;
using Widened = std::array<float, 32>;

DataType factor_type(const Statement& s) {
  if (s.has("k32")) return s.has("e4m3") ? DataType::fp8 : DataType::int8;
  return s.has("tf32") ? DataType::tf32 : s.has("bf16") ? DataType::bf16 : DataType::fp16;
}

std::vector<float> all_values(DataType type) {
  std::vector<float> table;
  for (unsigned bits = 0; bits < 1U << 8 * convtune::element_bytes(type); ++bits)
    table.push_back(static_cast<float>(convtune::load_element(&bits, 0, type)));
  return table;
}

Widened widened(const Factor& words, DataType type) {
  static const auto halves = all_values(DataType::fp16);
  static const auto fp8 = all_values(DataType::fp8);
  static const auto int8 = all_values(DataType::int8);
  Widened values{};
  if (convtune::has_eight_bits(type)) {
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = (type == DataType::fp8 ? fp8 : int8)[words[i / 4] >> i % 4 * 8 & 0xff];
    return values;
  }
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (type == DataType::tf32) {
      values[i] = std::bit_cast<float>(words[i] & ~0x1fffU);
    } else {
      values[i] = type == DataType::fp16 ? halves[words[i] & 0xffff] : std::bit_cast<float>(words[i] << 16);
      values[i + 8] = type == DataType::fp16 ? halves[words[i] >> 16] : std::bit_cast<float>(words[i] & ~0xffffU);
    }
  }
  return values;
}

/// Each term is cut off 13 bits below the largest, and so is their sum. That is how Hopper is reported to add in fp8.
float short_sum(float sum, const Widened& a, const Widened& b) {
  float largest = std::abs(sum);
  for (std::size_t i = 0; i < a.size(); ++i) largest = std::max(largest, std::abs(a[i] * b[i]));
  const auto step_below = [](float size) { return std::isnormal(size) ? std::ldexp(1.0F, std::ilogb(size) - 13) : 1; };
  const auto cut = [](float value, float step) { return std::trunc(value / step) * step; };
  const float step = step_below(largest);
  sum = cut(sum, step);
  for (std::size_t i = 0; i < a.size(); ++i) sum += cut(a[i] * b[i], step);
  return cut(sum, step_below(sum));
}

/// The register holds an int32 for int8, and else a float.
void accumulate(unsigned& sum, const Widened& a, const Widened& b, DataType type) {
  if (type == DataType::fp8) {
    sum = std::bit_cast<unsigned>(short_sum(std::bit_cast<float>(sum), a, b));
    return;
  }
  float products = 0;
  for (std::size_t i = 0; i < (type == DataType::int8 ? a.size() : 16); ++i) products += a[i] * b[i];
  sum = type == DataType::int8 ? sum + static_cast<unsigned>(static_cast<int>(products))
                               : std::bit_cast<unsigned>(std::bit_cast<float>(sum) + products);
}

/// Calls visit(matrix, half, element) for the two elements that this lane holds of each 8x8 matrix.
template <class Visit>
void for_own_matrix_elements(const Statement& s, unsigned row_address, Visit visit) {
  const auto& rows = exchange({row_address});
  const unsigned lane = self().lane;
  const bool is_transposed = s.has(".trans");
  for (unsigned matrix = 0; matrix + 1 < s.order.size(); ++matrix) {
    for (unsigned half = 0; half < 2; ++half) {
      const unsigned row = is_transposed ? lane % 4 * 2 + half : lane / 4;
      const unsigned column = is_transposed ? lane / 4 : lane % 4 * 2 + half;
      visit(matrix, half, shared_bytes_at(rows[matrix * 8 + row][0], 16, 16) + std::size_t{2} * column);
    }
  }
  sync_warp();
}

void load_matrices(const Statement& s) {
  for_own_matrix_elements(s, s.word(s.order.size() - 1), [&](unsigned matrix, std::size_t half, const char* element) {
    std::memcpy(reinterpret_cast<char*>(&s.at<unsigned>(matrix)) + 2 * half, element, 2);
  });
}

void store_matrices(const Statement& s) {
  for_own_matrix_elements(s, s.word(0), [&](unsigned matrix, std::size_t half, char* element) {
    std::memcpy(element, reinterpret_cast<const char*>(&s.at<unsigned>(matrix + 1)) + 2 * half, 2);
  });
}

/// Four lanes hold a row, in two registers each.
Widened held_row(const auto& lanes, unsigned row, std::size_t first, std::size_t second, DataType type) {
  Factor words{};
  for (unsigned i = 0; i < 8; ++i) words[i] = lanes[row * 4 + i % 4][i < 4 ? first : second];
  return widened(words, type);
}

void warp_product(const Statement& s) {
  const DataType type = factor_type(s);
  const auto& lanes = exchange({s.word(4), s.word(5), s.word(6), s.word(7), s.word(8), s.word(9)});
  const unsigned lane = self().lane;
  for (unsigned i = 0; i < 4; ++i)
    accumulate(s.at<unsigned>(i), held_row(lanes, lane / 4, i / 2, i / 2 + 2, type),
               held_row(lanes, lane % 4 * 2 + i % 2, 4, 5, type), type);
}

/// One row of an operand whose depth is contiguous and swizzled.
Widened described_row(std::uint64_t descriptor, unsigned row, DataType type) {
  if (descriptor >> 62 == 0) fault("an operand of wgmma that is not swizzled");
  const unsigned row_bytes = 256 >> (descriptor >> 62);
  const auto address = static_cast<unsigned>((descriptor & 0x3fff) * 16 + row / 8 * (descriptor >> 32 & 0x3fff) * 16) +
                       row % 8 * row_bytes;
  Factor words{};
  for (unsigned half = 0; half < 2; ++half)
    std::memcpy(&words[std::size_t{4} * half], shared_bytes_at(swizzled(address + half * 16, row_bytes), 16, 16), 16);
  return widened(words, type);
}

/// One row of a 16-bit operand whose rows lie side by side, in boxes as wide as the swizzle.
Widened transposed_row(std::uint64_t descriptor, unsigned row, DataType type) {
  if (descriptor >> 62 == 0) fault("an operand of wgmma that is not swizzled");
  const unsigned line_bytes = 256 >> (descriptor >> 62);
  const auto field = [&](int shift) { return static_cast<unsigned>(descriptor >> shift & 0x3fff) * 16; };
  Factor words{};
  for (unsigned i = 0; i < 16; ++i) {
    const unsigned address =
        field(0) + row * 2 / line_bytes * field(16) + i / 8 * field(32) + i % 8 * line_bytes + row * 2 % line_bytes;
    std::memcpy(reinterpret_cast<char*>(words.data()) + std::size_t{2} * i,
                shared_bytes_at(swizzled(address, line_bytes), 2, 2), 2);
  }
  return widened(words, type);
}

/// Gives this lane's two rows of the first operand, once the product runs.
std::function<Widened(unsigned)> own_rows(const Statement& s, std::size_t first, bool is_held) {
  const DataType type = factor_type(s);
  const unsigned row = self().lane / 4;
  if (is_held) {
    const auto& lanes = exchange({s.word(first), s.word(first + 1), s.word(first + 2), s.word(first + 3)});
    const std::array rows{held_row(lanes, row, 0, 2, type), held_row(lanes, row, 1, 3, type)};
    return [rows](unsigned half) { return rows.at(half); };
  }
  return
      [=, read = s.has("keep, 1, 1, 1") ? transposed_row : described_row, a = s.at<std::uint64_t>(first),
       warp = self().builtins.thread.x / 32 % 4](unsigned half) { return read(a, warp * 16 + half * 8 + row, type); };
}

void warpgroup_product(const Statement& s) {
  const bool is_held = s.has("}, {");
  const auto count = static_cast<unsigned>(s.order.size() - (is_held ? 6 : 3));
  issue(self().products,
        [=, sums = &s.at<unsigned>(1), accumulates = s.word(0) != 0, a = own_rows(s, count + 1, is_held),
         b = s.at<std::uint64_t>(s.order.size() - 1), type = factor_type(s),
         read = s.has("keep, 1, 1, 0, 1") || s.has("keep, 1, 1, 1, 1") ? transposed_row : described_row] {
          const std::array rows{a(0), a(1)};
          for (unsigned i = 0; i < count; ++i) {
            if (!accumulates) sums[i] = 0;
            accumulate(sums[i], rows[i % 4 / 2], read(b, i / 4 * 8 + self().lane % 4 * 2 + i % 2, type), type);
          }
        });
}

void await_products(const Statement& s) {
  self().products.finish_all_but(s.word(0));
  sync_warp();
}

}  // namespace

std::vector<Instruction> matrix_instructions() {
  return {{"ldmatrix", load_matrices},
          {"stmatrix", store_matrices},
          {"mma.sync.aligned.m16n8", warp_product},
          {"wgmma.mma_async", warpgroup_product},
          {"wgmma.commit_group", [](const Statement&) { self().products.commit(); }},
          {"wgmma.wait_group", await_products}};
}

}  // namespace emulator
