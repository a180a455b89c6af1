#include "runtime/footprint.hpp"

#include <gtest/gtest.h>

#include <bitset>

#include "support/random_values.hpp"

namespace convtune {
namespace {

TEST(Footprint, OverlapsExactlyWhereAByteIsShared) {
  const std::array<char, 64> memory{};
  const auto bytes_taken = [&](const Occupied& operand) {
    std::bitset<64> taken;
    const auto& [count, length, step] = operand.footprint;
    for (std::int64_t i = 0; i < count * length; ++i) {
      const std::int64_t within = i / length * step + i % length;
      taken.set(static_cast<std::size_t>(static_cast<const char*>(operand.start) - memory.data() + within));
    }
    return taken;
  };
  RandomValues random(1);
  const auto draw = [&](std::int64_t step) {
    return Occupied{"", memory.data() + random.between(0, 20),
                    random.between(0, 3) == 0 ? Footprint::packed(random.between(0, 12))
                                              : Footprint{{random.between(1, 4), random.between(1, step - 1), step}}};
  };
  for (int i = 0; i < 20'000; ++i) {
    const Occupied a = draw(8);
    const Occupied b = draw(i % 2 == 0 ? 8 : 6);
    const bool is_shared = (bytes_taken(a) & bytes_taken(b)).any();
    const bool is_exact = i % 2 == 0 || a.footprint.count == 1 || b.footprint.count == 1;
    if (!is_exact && !is_shared) continue;
    ASSERT_EQ(a.overlaps(b), is_shared) << i;
  }
}

}  // namespace
}  // namespace convtune
