#include "client/render/format.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>
#include <sstream>

#include "client/render/text.h"
#include "common/base/json.h"

namespace ablate {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::string Printed(const Table& table, Format format) {
  std::ostringstream out;
  Print(table, format, out);
  return out.str();
}

std::string CsvField(const Value& value) {
  const std::string csv = Printed({.columns = {"a"}, .rows = {{value}}}, Format::kCsv);
  return csv.substr(3, csv.size() - 5);
}

TEST(Printable, EscapesWhatSteersATerminal) {
  EXPECT_EQ(Printable("a\x1b[2Jb\r\n\t\x7f"), R"(a\x1b[2Jb\r\n\t\x7f)");
  EXPECT_EQ(Printable(std::string_view("a\0b", 3)), R"(a\x00b)");
  EXPECT_EQ(Printable("\xc2\x9b"), R"(\u009b)");
  EXPECT_EQ(Printable("\xe2\x80\xa8"), R"(\u2028)");
  EXPECT_EQ(Printable(std::string{'\xe2', '\x80', '\xae'}), R"(\u202e)");
  EXPECT_EQ(Printable("\xff\xe6\x97"), R"(\xff\xe6\x97)");
  EXPECT_EQ(Printable("a\n\tb\r", "\n\t"), "a\n\tb\\r");
  EXPECT_EQ(Printable("naïve 日本語 🙂"), "naïve 日本語 🙂");
}

TEST(Truncate, CountsColumnsAndKeepsCharactersWhole) {
  EXPECT_EQ(DisplayWidth("日本e\u0301"), 5);
  EXPECT_EQ(Truncate("abcdef", 6), "abcdef");
  EXPECT_EQ(Truncate("abcdefg", 6), "abc...");
  EXPECT_EQ(Truncate("日本語です", 6), "日...");
  EXPECT_EQ(Truncate("abc", 2), "..");
  EXPECT_EQ(Truncate("abc", 0), "");
}

TEST(TableFormat, AlignsByDisplayWidthWithNumbersOnTheRight) {
  const Table table = {.columns = {"name", "value", "note"},
                       .rows = {{"日本語", 1.23456789, "a\nb"},
                                {"e\u0301", int64_t{-7}, Value()},
                                {"", 1234567.8, JsonText{"[1]"}},
                                {"x", std::nan(""), ""}}};
  EXPECT_EQ(Printed(table, Format::kTable),
            "name      value  note\n"
            "日本語  1.23457  a\\nb\n"
            "e\u0301            -7  -\n"
            "        1234568  [1]\n"
            "x           NaN\n");
}

TEST(JsonFormat, KeepsOrderPrecisionAndNesting) {
  const Table table = {.columns = {"z", "sum", "big", "none", "list"},
                       .rows = {{"\"", 0.1 + 0.2, INT64_MAX, Value(), JsonText{"[1,\n2]"}}}};
  EXPECT_EQ(Printed(table, Format::kJson), R"([
  {"z": "\"", "sum": 0.30000000000000004, "big": 9223372036854775807, "none": null, "list": [1,2]}
]
)");
  EXPECT_EQ(Printed({.columns = {"a"}}, Format::kJson), "[]\n");
}

TEST(JsonFormat, WritesNumbersThatAreNotFiniteAsStrings) {
  const Table table = {.columns = {"a", "b", "c"}, .rows = {{std::nan(""), kInfinity, -kInfinity}}};
  EXPECT_EQ(Json::parse(Printed(table, Format::kJson)),
            Json::parse(R"([{"a": "NaN", "b": "Infinity", "c": "-Infinity"}])"));
}

TEST(JsonFormat, LosesNoRepeatedColumn) {
  const Table table = {.columns = {"a", "a", "a_2", "a", "\xfe", "\xff"},
                       .rows = {{"1", "2", "3", "4", "5", "6"}}};
  EXPECT_EQ(Json::parse(Printed(table, Format::kJson)),
            Json::parse(R"([{"a": "1", "a_3": "2", "a_2": "3", "a_4": "4",
                             "\ufffd": "5", "\ufffd_2": "6"}])"));
}

TEST(CsvFormat, QuotesAsTheStandardSays) {
  const Table table = {.columns = {"a,b", "c", "d"},
                       .rows = {{"say \"hi\"", "two\nlines", Value()}, {"", "x;y", 0.1 + 0.2}}};
  EXPECT_EQ(Printed(table, Format::kCsv),
            "\"a,b\",c,d\r\n"
            "\"say \"\"hi\"\"\",\"two\nlines\",\r\n"
            "\"\",\"x;y\",0.30000000000000004\r\n");
  EXPECT_EQ(CsvField(Value()), "\"\"");
}

TEST(CsvFormat, DefusesFormulasButNotNumbers) {
  for (const std::string text : {"=1+1", "+A1", "-1+1", "@SUM(A1)", "  =1", "\uff1d1", "-"}) {
    EXPECT_EQ(CsvField(text), "'" + text);
  }
  EXPECT_EQ(CsvField("\t=1"), "\"'\t=1\"");
  EXPECT_EQ(Printed({.columns = {"=1"}}, Format::kCsv), "'=1\r\n");
  EXPECT_EQ(CsvField(-1.5e-7), "-1.5e-07");
  EXPECT_EQ(CsvField(int64_t{-3}), "-3");
  EXPECT_EQ(CsvField("-2.5"), "-2.5");
  EXPECT_EQ(CsvField("a=b"), "a=b");
}

TEST(EveryFormat, LetsNoControlCharacterOfRandomTextThrough) {
  const std::vector<std::string> pieces = {"\x1b", "\x07", "\x7f",     "\xc2\x9b", "\xc2", "\x9b",
                                           "\"",   "\\",   "\xe6\x97", "日",       ",",    "a"};
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    std::string text;
    for (size_t i = random() % 8; i > 0; --i) text += pieces[random() % pieces.size()];
    const Table table = {.columns = {text}, .rows = {{text}}};
    for (const Format format : {Format::kTable, Format::kJson, Format::kCsv}) {
      const std::string printed = Printed(table, format);
      EXPECT_EQ(printed.find_first_of("\x1b\x07\x7f"), std::string::npos) << seed;
      EXPECT_EQ(printed.find("\xc2\x9b"), std::string::npos) << seed;
      EXPECT_NO_THROW(static_cast<void>(Json(printed).dump())) << "not UTF-8 with seed " << seed;
    }
    EXPECT_EQ(Json::parse(Printed(table, Format::kJson)).at(0).front(),
              Json::parse(DumpJson(text)));
  }
}

}  // namespace
}  // namespace ablate
