#pragma once

#include <array>

#include "bench/arena.hpp"

namespace convtune {

struct Verdict {
  std::string fault;            ///< in words; empty if the plan passed
  std::optional<double> error;  ///< on random values, if it got that far
  Coverage coverage = Coverage::full;
  std::optional<Bits> fingerprint;  ///< of the outputs on random values
};

/// Computes the fp64 reference of the arena's first set of operands, into its reference number `which`.
void compute_reference_in(Backend& backend, const Arena& arena, int which);

/// Checks plans for the problem that the arena holds, on its first set of operands, which is left with random values.
class Verifier {
 public:
  Verifier(Backend& backend, Arena& arena) : backend_(backend), arena_(arena) {}

  /// Runs the plan backwards on whole numbers and then, with the workspace as that left it, on random values.
  /// Statistics are also checked on values far from zero. A constant filter is prepared anew for each check.
  /// `timed`, if given, is the recording that the timer replays: it must leave the same output, in the first set.
  Verdict verify(const Plan& plan, const Recording& timed = {});

  /// Whether `runs` launches on the same random values, forwards and backwards, all give the same bits. `first` is a
  /// verdict's fingerprint, which then stands for one of them.
  bool is_repeatable(const Plan& plan, int runs, std::optional<Bits> first = {});

 private:
  enum class Check { integers, random };

  Recording launch_of(const Plan& plan, bool backwards) const;
  Verdict run_check(const Plan& plan, Check check, const Recording& run);
  /// Fills the inputs, poisons the outputs, and runs. Says what was written that should not be.
  std::string run_on(const Plan& plan, const OperandPatterns& patterns, const Recording& run);
  void poison_outputs();
  Bits fingerprint_of(void* words, std::int64_t bytes);
  Bits fingerprint_of_outputs();
  void compute_reference(Check check);
  Bits fingerprint_of_reference(Check check);
  std::string check_statistics();
  std::string find_stray_write(const Plan& plan, const OperandPatterns& patterns);
  std::string describe_mismatch(const Findings& findings, Check check, double bound);

  Backend& backend_;
  Arena& arena_;
  std::array<std::optional<Bits>, 2> references_;  ///< the fingerprint of each, once it is computed
};

}  // namespace convtune
