#include "cache/format.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "cache/cache.hpp"
#include "core/error.hpp"
#include "core/json.hpp"
#include "samples.hpp"

namespace convtune::samples {
namespace {

// Released files must open for ever: add fixtures, and never edit this one.
constexpr const char* kVersion1Fixture = "tests/cache/version1.jsonl";

TEST(CacheFormat, Version1AlwaysOpens) {
  const Cache cache = Cache::read(kVersion1Fixture);
  EXPECT_THAT(cache.warnings(), testing::IsEmpty());
  EXPECT_EQ(cache.entries().size(), 2);
  const CacheEntry* entry = cache.find({result_of({}).layer.problem, "Example GPU", 132, L2Mode::cold});
  ASSERT_NE(entry, nullptr);
  EXPECT_EQ(entry->ceilings, (Ceilings{700, 3000, 1.5}));
  EXPECT_EQ(entry->searched.at(1), (ProviderSearch{tiled(), Effort::exhaustive, {4096, true, 0.01, {"tile=16"}}}));
  EXPECT_EQ(lookup(*entry, std::vector{tiled()})->timing, (Timing{10, 9.5, 10.5, 20}));
  EXPECT_EQ(lookup(*entry, std::vector{legacy()})->claimed_us, 31);
  EXPECT_EQ(find_role(entry->candidates, Role::get_v7)->status, Status::wrong);
}

TEST(CacheFormat, EntriesRoundTrip) {
  for (CacheEntry entry : Cache::read(kVersion1Fixture).entries()) {
    entry.name = "two\nlines, \"convtune-cache\"";
    EXPECT_EQ(parse_entry(entry_line(entry)), entry);
    EXPECT_EQ(entry_line(entry).find('\n'), std::string::npos);
    EXPECT_EQ(parse_header(entry_line(entry)), std::nullopt);
  }
}

TEST(CacheFormat, TheKeyIsSeenInAnyOrderUnlessTheLineIsTorn) {
  for (const CacheEntry& entry : Cache::read(kVersion1Fixture).entries()) {
    EXPECT_EQ(peek_key(entry_line(entry)), entry.key());
  }
  CacheEntry odd = full_entry();
  odd.environment.gpu = "back\\slash";
  EXPECT_EQ(peek_key(entry_line(odd)), odd.key());
  nlohmann::json sorted = nlohmann::json::parse(entry_line(odd));
  sorted["added_later"] = {{"problem", "n1c1h1w1_k1r1s1"}, {"gpu", "another"}};
  EXPECT_EQ(peek_key(sorted.dump()), odd.key());
  sorted["environment"].erase("gpu");
  EXPECT_EQ(peek_key(sorted.dump()), std::nullopt);
  EXPECT_EQ(peek_key(entry_line(full_entry()).substr(0, 500)), std::nullopt);
}

TEST(CacheFormat, AnErrorThatIsNotANumberDoesNotSpoilTheLine) {
  CacheEntry entry = full_entry();
  entry.candidates.back().status = Status::wrong;
  entry.candidates.back().error = std::nan("");
  EXPECT_EQ(parse_entry(entry_line(entry)).candidates.back().error, std::nullopt);
}

TEST(CacheFormat, AnyDamageIsReadOrReported) {
  std::mt19937 random(2);
  const std::string line = entry_line(full_entry());
  int reported = 0;
  for (int round = 0; round < 500; ++round) {
    std::string damaged = line;
    damaged.replace(random() % line.size(), random() % 4, 1, static_cast<char>(random()));
    try {
      const CacheKey key = parse_entry(damaged).key();
      EXPECT_EQ(peek_key(damaged).value_or(key), key);
    } catch (const InputError&) {
      ++reported;
    }
  }
  EXPECT_GT(reported, 400);
}

/// Every key is described by the schema, and every key that it requires is there.
void expect_described(const Json& value, const Json& schema, const Json& root) {
  if (schema.contains("$ref")) {
    expect_described(value, root.at(Json::json_pointer(schema.at("$ref").get<std::string>().substr(1))), root);
  } else if (schema.contains("items")) {
    for (const Json& item : value) expect_described(item, schema.at("items"), root);
  } else if (schema.contains("enum")) {
    EXPECT_NE(std::find(schema.at("enum").begin(), schema.at("enum").end(), value), schema.at("enum").end()) << value;
  } else if (schema.contains("properties")) {
    for (const Json& key : schema.value("required", Json::array())) EXPECT_TRUE(value.contains(key.get<std::string>()));
    for (const auto& item : value.items()) expect_described(item.value(), schema.at("properties").at(item.key()), root);
  }
}

TEST(CacheExport, SpellsOutTheProblemAndFollowsTheSchema) {
  const Json document = Json::parse(export_json(Cache::read(kVersion1Fixture).entries()));
  const Json schema = Json::parse(export_schema());
  expect_described(document, schema, schema);
  const Json& problem = document.at("entries").at(1).at("problem");
  EXPECT_EQ(problem.at("t"), 3);
  EXPECT_EQ(problem.at("stride_d"), 1);
  EXPECT_EQ(problem.at("stride_h"), 2);
  EXPECT_EQ(problem.at("pass"), "dgrad");
  EXPECT_EQ(document.at("entries").at(0).at("candidates").at(1).at("versions").at("cudnn"), "9.19.0");
}

TEST(CacheExport, HasVersionTwoOnlyForWhatVersionOneCannotDescribe) {
  std::vector entries{full_entry(), full_entry()};
  Measurement& candidate = entries[1].candidates.at(0);
  candidate.second_size = "41x43";
  candidate.plan = {.prepared_bytes = 64, .any_size = true};
  EXPECT_EQ(Json::parse(export_json(entries)).at("version"), 1);
  entries[1].problem = parse_problem("n1c4h4w4_k4r1s1_pre:silu_residual_xof5_yof6_residualof7_const").problem;
  const Json document = Json::parse(export_json(entries));
  const Json schema = Json::parse(export_schema());
  expect_described(document, schema, schema);
  EXPECT_EQ(document.at("version"), 2);
  EXPECT_THAT(document.at("entries").at(1).at("problem").dump(),
              testing::EndsWith(R"("prologue":"silu","x_channels":5,"y_channels":6,"residual_channels":7,)"
                                R"("constant_filter":true,"output_dtype":"fp16"})"));
}

template <class Enum>
void expect_listed(const Json& schema, const char* pointer) {
  EXPECT_EQ(schema.at("$defs").at(Json::json_pointer(pointer)).at("enum"), Json(enum_names(Enum{}))) << pointer;
}

TEST(CacheExport, TheSchemaListsEveryName) {
  const Json schema = Json::parse(export_schema());
  expect_listed<DataType>(schema, "/problem/properties/dtype");
  expect_listed<Layout>(schema, "/problem/properties/layout");
  expect_listed<Pass>(schema, "/problem/properties/pass");
  expect_listed<Status>(schema, "/candidate/properties/status");
  expect_listed<Numerics>(schema, "/plan/properties/numerics");
  expect_listed<Effort>(schema, "/search/properties/effort");
  expect_listed<Role>(schema, "/role");
}

}  // namespace
}  // namespace convtune::samples
