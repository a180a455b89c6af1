#include "formats/helpers.hpp"
#include "formats/text/cell_text.hpp"
#include "formats/text/csv_reader.hpp"
#include "formats/text/csv_writer.hpp"
#include "formats/text/text_file.hpp"

namespace convtune {
namespace {

using namespace std::string_literals;

TEST(Csv, WritesShortNumbersAndEmptyCellsForNoValue) {
  EXPECT_EQ(CsvLine().integer({}).integer(-3).time(1.23456).real(0.00012345, 3).boolean(true).time({}).str(),
            ",-3,1.235,0.000123,true,\n");
}

TEST(Csv, AFormulaStaysText) {
  EXPECT_EQ(CsvLine().text("=cmd()").text("@a").text("-1,\"").text("'=a").text("'a").str(),
            "'=cmd(),'@a,\"'-1,\"\"\",''=a,'a\n");
}

TEST(Csv, AnyTextRoundTrips) {
  RandomValues random(1);
  for (int trial = 0; trial < 3000; ++trial) {
    const std::string first = random.text();
    const std::string second = random.text();
    const std::string line = CsvLine().text(first).text(second).str();
    CsvReader reader(line, ',');
    const CsvRecord record = reader.next().value();
    ASSERT_FALSE(record.is_comment || reader.next()) << line;
    ASSERT_EQ(record.cells.size(), 2) << line;
    ASSERT_EQ(unguard_formula(record.cells[0]), first);
    ASSERT_EQ(unguard_formula(record.cells[1]), second);
  }
}

TEST(Csv, CountsLinesThroughQuotesAndComments) {
  CsvReader reader("\"a\nb\" , c\n# 5\" disk,\"\nd", ',');
  EXPECT_THAT(reader.next().value().cells, ElementsAre("a\nb", "c"));
  EXPECT_TRUE(reader.next().value().is_comment);
  EXPECT_THAT(reader.next().value().cells, ElementsAre("d"));
  EXPECT_EQ(reader.line(), 4);
}

TEST(CellText, ReadsWholeNumbersAsProgramsSaveThem) {
  for (const char* text : {"1024", "+1024", "1024.0", "1024,00", "1.024e+03", "1,024", "1 024", "1,024.0", "01024"}) {
    EXPECT_EQ(read_whole("c", text), 1024) << text;
  }
  for (const auto& [text, cause] : Cases{{"1.024", "ambiguous"},
                                         {"1,000", "ambiguous"},
                                         {"1.5", "not a whole"},
                                         {"1,5", "not a whole"},
                                         {"3x3", "not a whole"},
                                         {"nan", "not a whole"},
                                         {"99999999999999999999", "too large"}}) {
    EXPECT_THAT(error_of([&] { read_whole("c", text); }), HasSubstr(cause)) << text;
  }
}

TEST(CellText, ReadsRealsWithEitherDecimalMark) {
  EXPECT_EQ(read_real("t", "1,234", DecimalMark::comma), 1.234);
  EXPECT_EQ(read_real("t", "1.234,5", DecimalMark::comma), 1234.5);
  EXPECT_EQ(read_real("t", "1,234.5", DecimalMark::point), 1234.5);
  EXPECT_EQ(read_real("t", "1.234", DecimalMark::point), 1.234);
  EXPECT_THAT(error_of([] { read_real("t", "1,234", DecimalMark::point); }), HasSubstr("ambiguous"));
  EXPECT_THAT(error_of([] { read_real("t", "1.234", DecimalMark::comma); }), HasSubstr("ambiguous"));
}

TEST(TextFile, DecodesWhatWindowsSaves) {
  for (const auto& bytes : {"\xEF\xBB\xBFné\r\n"s, "né\r"s, "n\xE9\n"s, "\xFF\xFEn\0\xE9\0\r\0\n\0"s,
                            "\xFE\xFF\0n\0\xE9\0\n"s, "n\0\xE9\0\n\0"s}) {
    EXPECT_EQ(decode_text(bytes, "f"), "né\n");
  }
  EXPECT_THAT(error_of([] { decode_text("PK\3\4\0\0"s, "f"); }), HasSubstr("f: is not a text file"));
}

}  // namespace
}  // namespace convtune
