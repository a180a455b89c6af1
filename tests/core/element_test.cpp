#include "core/element.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace convtune {
namespace {

double stored_as(DataType type, double value) {
  std::array<double, 4> tensor{};
  store_element(tensor.data(), 2, type, value);
  EXPECT_EQ(load_element(tensor.data(), 1, type), 0);
  EXPECT_EQ(load_element(tensor.data(), 3, type), 0);
  return load_element(tensor.data(), 2, type);
}

TEST(Element, RoundsToTheNearestEvenValueOfItsType) {
  EXPECT_EQ(stored_as(DataType::fp16, 2049), 2048);
  EXPECT_EQ(stored_as(DataType::fp16, 2051), 2052);
  EXPECT_EQ(stored_as(DataType::bf16, -259), -260);
  EXPECT_EQ(stored_as(DataType::tf32, 2049), 2049);
  EXPECT_EQ(stored_as(DataType::fp32, 16'777'217), 16'777'216);
  EXPECT_EQ(stored_as(DataType::fp64, 0.1), 0.1);
}

TEST(Element, KeepsNanAndOverflowsToInfinity) {
  EXPECT_TRUE(std::isnan(stored_as(DataType::bf16, std::nan(""))));
  EXPECT_TRUE(std::isinf(stored_as(DataType::fp16, 70'000)));
}

}  // namespace
}  // namespace convtune
