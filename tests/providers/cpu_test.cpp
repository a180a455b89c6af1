#include <gtest/gtest.h>

#include "core/problem_text.hpp"
#include "providers/providers.hpp"
#include "support/awkward_problems.hpp"
#include "support/rig.hpp"

namespace convtune {
namespace {

TEST(CpuProviders, MatchTheReferenceOnRandomProblems) {
  Rig rig({});
  const auto providers = make_providers(rig.device, rig.compiler);
  ASSERT_EQ(providers.size(), 2);
  AwkwardProblems problems(5, 3e5);
  for (int i = 0; i < 240; ++i) {
    const Problem problem = problems.next_of_any_kind();
    for (const auto& provider : providers) {
      if (problem.pass != Pass::fwd && provider->info().name == "cpu-im2col") continue;
      const auto proposals = provider->propose(problem, Effort::normal);
      const auto& config = proposals.at(static_cast<std::size_t>(i) % proposals.size()).config;
      EXPECT_EQ(rig.verify(problem, *provider->plan(problem, config)).fault, "") << to_text(problem) << " " << config;
    }
  }
}

}  // namespace
}  // namespace convtune
