#include "core/text.hpp"

#include <gmock/gmock.h>

#include "core/problem.hpp"
#include "support/throws.hpp"

namespace convtune {
namespace {

TEST(Text, SplitKeepsEmptyPieces) {
  EXPECT_THAT(split(",a,,b,", ','), testing::ElementsAre("", "a", "", "b", ""));
  EXPECT_THAT(split("", ','), testing::IsEmpty());
}

TEST(Text, AnIntegerIsTheWholeText) {
  EXPECT_EQ(to_integer("-12"), -12);
  for (const char* text : {"", " 1", "1 ", "1.0", "0x10", "9223372036854775808"}) {
    EXPECT_EQ(to_integer(text), std::nullopt) << text;
  }
}

TEST(Text, BytesKeepThreeDigits) {
  EXPECT_EQ(format_bytes(0), "0 B");
  EXPECT_EQ(format_bytes(12.5 * 1024), "12.5 KiB");
  EXPECT_EQ(format_bytes(300 * 0x1p20), "300 MiB");
  EXPECT_EQ(format_bytes(3.2 * 0x1p30), "3.20 GiB");
}

TEST(Text, AnUnknownNameListsTheKnownOnes) {
  EXPECT_EQ(parse_enum<Layout>("layout", "nchw"), Layout::nchw);
  EXPECT_EQ(error_of([] { parse_enum<Layout>("layout", "chwn"); }), "unknown layout 'chwn': use one of nhwc, nchw");
}

}  // namespace
}  // namespace convtune
