#include "core/json.hpp"

#include <gtest/gtest.h>

#include "core/error.hpp"
#include "support/random_values.hpp"

namespace convtune {
namespace {

template <class Value>
Value through_json(const Value& value) {
  const std::string line = to_line(Json(value));
  EXPECT_EQ(line.find('\n'), std::string::npos);
  return Json::parse(line).get<Value>();
}

TEST(Json, RoundTripsRandomValues) {
  RandomValues random(6);
  for (int trial = 0; trial < 300; ++trial) {
    const Problem problem = random.problem();
    const Measurement measurement = random.measurement();
    const Ceilings ceilings{random.time_us() / 3, random.time_us() / 7, random.time_us()};
    const Environment environment{random.text(), trial, random.text(), random.text(), random.text()};
    const ProviderInfo provider{random.text(), random.coin(), {{"cudnn", random.text()}, {random.text(), "1"}}};
    ASSERT_EQ(through_json(problem), problem);
    ASSERT_EQ(through_json(measurement), measurement);
    ASSERT_EQ(through_json(ceilings), ceilings);
    ASSERT_EQ(through_json(environment), environment);
    ASSERT_EQ(through_json(provider), provider);
  }
}

TEST(Json, IgnoresKeysOfLaterVersionsAndRefusesBadValues) {
  Json json = Json::parse(R"({"provider":"tiled","config":"","status":"ok","stage":"final","roles":[],"later":1})");
  EXPECT_TRUE(json.get<Measurement>().is_ok_finalist());
  json["status"] = "fine";
  EXPECT_THROW(json.get<Measurement>(), InputError);
  json.erase("status");
  EXPECT_THROW(json.get<Measurement>(), Json::exception);
  EXPECT_THROW(Json("n0c1h1w1_k1r1s1").get<Problem>(), InputError);
}

TEST(Json, ReplacesBytesThatAreNotUtf8) { EXPECT_EQ(to_line(Json("a\xFF")), "\"a\uFFFD\""); }

}  // namespace
}  // namespace convtune
