#include "core/config.hpp"

#include <gmock/gmock.h>

#include "support/random_values.hpp"
#include "support/throws.hpp"

namespace convtune {
namespace {

struct TileConfig {
  int tile_m = 0;
  int stages = 0;

  static constexpr auto settings() {
    return std::array{Setting<TileConfig>{"tile_m", &TileConfig::tile_m, 16, 256},
                      Setting<TileConfig>{"stages", &TileConfig::stages, -1, 8}};
  }
  bool operator==(const TileConfig&) const = default;
};

TEST(Config, RoundTripsThroughText) {
  EXPECT_EQ(format_config(TileConfig{128, 3}), "tile_m=128 stages=3");
  RandomValues random(5);
  for (int trial = 0; trial < 200; ++trial) {
    const TileConfig config{static_cast<int>(random.between(16, 256)), static_cast<int>(random.between(-1, 8))};
    ASSERT_EQ(parse_config<TileConfig>(format_config(config)), config);
  }
}

TEST(Config, OnlyNumbersWithinRangeGetThrough) {
  for (const char* text : {"", "tile_m=128", "stages=3 tile_m=128", "tile_m=15 stages=3", "tile_m=257 stages=3",
                           "tile_m=128 stages=3 more=1", "tile_m=128; stages=3", "tile_m=64*2 stages=3",
                           "tile_m= stages=3", "tile_m=4294967424 stages=3", "tile_m=128=1 stages=3"}) {
    EXPECT_THAT(error_of<Unsupported>([&] { parse_config<TileConfig>(text); }),
                testing::StartsWith("bad configuration"))
        << text;
  }
}

}  // namespace
}  // namespace convtune
