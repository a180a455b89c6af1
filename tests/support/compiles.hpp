#pragma once

#include <gmock/gmock.h>

#include "bench/backend.hpp"
#include "kernels/compiler.hpp"

namespace convtune {

/// Of every kind of task: an instruction that a target lacks fails only where it is not dead code.
inline void add_verifier_sources(std::vector<std::string>& sources, DataType type) {
  for (int kind = 0; kind <= static_cast<int>(Task::Kind::compare_statistics); ++kind)
    sources.push_back(task_source(type, static_cast<Task::Kind>(kind)));
}

inline void expect_all_to_compile(Compiler& compiler, const std::vector<std::string>& sources) {
  for (const auto& source : sources) compiler.start(source, Need::soon);
  for (const auto& source : sources) EXPECT_THAT(compiler.compile(source), testing::StartsWith("\177ELF"));
}

}  // namespace convtune
