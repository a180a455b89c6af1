#include "report/page/html.hpp"

#include <gmock/gmock.h>

#include "report/page/layer_data.hpp"
#include "shaped.hpp"

namespace convtune::samples {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(LayerData, OverItsBudgetKeepsFinalistsFailuresAndTheFastest) {
  std::vector results{layer_of("a", 1,
                               {timed("tiled", "slow-pruned", 9), timed("tiled", "fast-pruned", 8),
                                timed("tiled", "failure", 99), timed("tiled", "finalist", 50)})};
  for (std::size_t i = 0; i < 3; ++i) {
    results[0].candidates[i].stage = Stage::screen;
    results[0].candidates[i].status = i < 2 ? Status::pruned : Status::wrong;
  }
  EXPECT_THAT(layer_data_json(refs(results), 4), HasSubstr("slow-pruned"));
  EXPECT_THAT(layer_data_json(refs(results), 3),
              testing::AllOf(Not(HasSubstr("slow-pruned")), HasSubstr("fast-pruned"), HasSubstr(R"("leftOut":1)")));
  EXPECT_THAT(layer_data_json(refs(results), 0), testing::AllOf(HasSubstr("failure"), HasSubstr("finalist")));
}

TEST(HtmlReport, TakesNoResultsAndNoTextForASlot) {
  EXPECT_THAT(html_report({}), HasSubstr("No results"));
  EXPECT_THAT(html_report(std::vector{shaped("n1c8h8w8_k8r1s1", 1, "{data}\xff")}, "{body}", "<b>"),
              testing::AllOf(HasSubstr("<h1>{body}</h1>"), HasSubstr("{data}?"), HasSubstr(">&lt;b&gt;</p>")));
}

}  // namespace
}  // namespace convtune::samples
