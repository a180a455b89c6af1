#pragma once

#include <array>

#include "bench/arena.hpp"
#include "bench/numerics.hpp"

namespace convtune {

struct Verdict {
  std::string fault;            ///< in words; empty if the plan passed
  std::optional<double> error;  ///< on random values, if it got that far
  Coverage coverage = Coverage::full;
};

/// The task that computes the fp64 reference of `x` and `w` for `pixels`.
Task reference_task(const Problem& problem, const Operands& operands, PixelList pixels, double* reference);

/// Checks plans for the problem that the arena holds, on its first set of operands, which is left with random values.
class Verifier {
 public:
  Verifier(Backend& backend, Arena& arena) : backend_(backend), arena_(arena) {}

  /// Runs the plan on whole numbers and then, with the workspace as that left it, on random values.
  /// `timed`, if given, is the recording that the timer replays: it must leave the same output, in the first set.
  Verdict verify(const Plan& plan, const Recording& timed = {});

 private:
  enum class Check { integers, random };

  void fill_inputs(const OperandPatterns& patterns);
  Verdict run_check(const Plan& plan, Check check, const Recording& run);
  std::string find_stray_write(const Plan& plan, const OperandPatterns& patterns);
  std::string describe_mismatch(const Findings& findings, Check check, double bound);

  Backend& backend_;
  Arena& arena_;
  std::array<bool, 2> has_reference_{};
};

}  // namespace convtune
