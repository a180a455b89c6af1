#include "bench/eight_bits.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "core/element.hpp"

namespace convtune {
namespace {

/// On every value, every tie between two, and both sides of each tie.
template <class Code>
void expect_to_agree_with_the_host(DataType type) {
  const auto expect_same_code = [&](double number) {
    unsigned char code = 0;
    store_element(&code, 0, type, number);
    EXPECT_EQ(Code::value(Code::nearest(number)), Code::value(code)) << number;
  };
  for (int bits = 0; bits < 256; ++bits) {
    const auto code = static_cast<unsigned char>(bits);
    const double value = load_element(&code, 0, type);
    EXPECT_EQ(std::isnan(value), std::isnan(Code::value(code)));
    if (std::isnan(value)) continue;
    EXPECT_EQ(Code::value(code), value);
    const double tie = (value + Code::value(static_cast<unsigned char>(bits + 1))) / 2;
    for (const double number : {value, tie, std::nextafter(tie, 1e9), std::nextafter(tie, -1e9), 3 * value}) {
      if (!std::isnan(number)) expect_same_code(number);
    }
  }
  for (const double number : {HUGE_VAL, -HUGE_VAL}) expect_same_code(number);
}

TEST(EightBitCodes, AgreeWithThoseOfTheHost) {
  expect_to_agree_with_the_host<Fp8Code>(DataType::fp8);
  expect_to_agree_with_the_host<Int8Code>(DataType::int8);
  EXPECT_EQ(Fp8Code::value(Fp8Code::nearest(1e9)), 448);
  EXPECT_EQ(Fp8Code::value(Fp8Code::nearest(17)), 16);
  EXPECT_EQ(Int8Code::value(Int8Code::nearest(-2.5)), -2);
  EXPECT_TRUE(std::isnan(Fp8Code::value(Fp8Code::nearest(NAN))));
}

}  // namespace
}  // namespace convtune
