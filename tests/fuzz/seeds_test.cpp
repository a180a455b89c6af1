#include <gtest/gtest.h>

#include "core/files.hpp"
#include "fuzz/targets.hpp"

namespace convtune {
namespace {

// A seed named refused* once showed a fault. The others must be accepted, or fuzzing would start from error paths.
TEST(FuzzSeeds, EachIsAcceptedOrRefusedAsItsNameSays) {
  const std::filesystem::path seeds = "tests/fuzz/seeds";
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(seeds)), std::ssize(fuzz_targets()));
  for (const FuzzTarget& target : fuzz_targets()) {
    for (const auto& file : std::filesystem::directory_iterator(seeds / target.name)) {
      SCOPED_TRACE(file.path());
      EXPECT_NE(run_fuzz_target(target, read_file(file)), file.path().filename().string().starts_with("refused"));
    }
  }
}

}  // namespace
}  // namespace convtune
