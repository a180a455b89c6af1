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

TEST(Text, OnlyPrintableTextGetsThrough) {
  EXPECT_EQ(printable("a\x1b[2J\n\x7f\xC2\x9B\xFF\xE0\x80\x80 畳み込み \xE7"), "a?[2J???????? 畳み込み ?");
  // A surrogate, a code beyond Unicode, a right-to-left override, U+FFFF, and then a character of four bytes.
  EXPECT_EQ(printable("\xED\xA0\x80 \xF4\x90\x80\x80 \xE2\x80\xAE\xE2\x80\xAC \xEF\xBF\xBF 𝑥"),
            "??? ???? ?????? ??? 𝑥");
  EXPECT_EQ(shorten("ééééé-middle-ààààà", 9), "ééé...ààà");
  EXPECT_EQ(shorten("short", 5), "short");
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
