#pragma once

#include <gmock/gmock.h>

#include "kernels/compiler.hpp"

namespace convtune {

inline void expect_all_to_compile(Compiler& compiler, const std::vector<std::string>& sources) {
  for (const auto& source : sources) compiler.start(source, Need::soon);
  for (const auto& source : sources) EXPECT_THAT(compiler.compile(source), testing::StartsWith("\177ELF"));
}

}  // namespace convtune
