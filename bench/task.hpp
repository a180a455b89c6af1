// The verifier's work on tensors, element by element: filling, the fp64 reference, and comparing. The host compiler
// builds this file for the CPU device and NVRTC builds it for the GPU, so tests with no GPU run the same arithmetic. It
// shares no code with any candidate.
#pragma once

#include "bench/step_references.hpp"

namespace convtune {

using Bits = unsigned long long;

/// Values that depend only on the seed and the index, so they can be made again to see whether they were changed.
struct Pattern {
  Bits seed;
  double largest;  ///< uniform in [-largest, largest]
  bool whole;      ///< whole numbers other than 0...
  double density;  ///< ...in this share of the places, and 0 in the rest
  double centre;   ///< added to values that are not whole
};

struct Task {
  enum class Kind {
    fill,                ///< tensor <- pattern
    fill_byte,           ///< tensor's bytes <- `byte`
    find_altered,        ///< where tensor differs from pattern
    find_not_byte,       ///< where tensor's bytes differ from `byte`
    find_unwritten,      ///< where tensor is not finite, or is `least`
    reference,           ///< reference.values += its sums
    epilogue,            ///< reference.values <- what its epilogue makes of them
    compare,             ///< where the output is further from reference.values than `bound`
    fingerprint,         ///< of tensor's 64-bit words
    prologue,            ///< prologue.to <- its values
    add_means,           ///< statistics.sums += the output's values
    add_variances,       ///< statistics.sums += their squared distances from the means
    compare_statistics,  ///< where statistics.given are too far from what those give
  };

  Kind kind;
  Count items;
  void* tensor;
  Count run_length;  ///< if not 0, the items lie in runs of this many, which start `run_step` apart
  Count run_step;
  Pattern pattern;
  unsigned char byte;
  Reference reference;
  PrologueReference prologue;
  StatisticsReference statistics;
  double typical;  ///< the size of a typical output, which errors are measured against
  double bound;
  bool is_bound_before_rounding;  ///< so the output must be what some value within the bound rounds to
  double least;                   ///< if not 0, the poison of a type that has no NaN

  Count index(Count item) const { return run_length == 0 ? item : item / run_length * run_step + item % run_length; }
};

inline Task fill_task(void* tensor, Count items, const Pattern& pattern) {
  Task task{};
  task.kind = Task::Kind::fill;
  task.items = items;
  task.tensor = tensor;
  task.pattern = pattern;
  return task;
}

struct Findings {
  Bits count = 0;
  Bits first = ~Bits{0};  ///< the lowest index found
  double worst_error = 0;
  Bits fingerprint = 0;  ///< a sum, so the order of its terms does not matter

  void add(Count index) {
    ++count;
    first = static_cast<Bits>(index) < first ? static_cast<Bits>(index) : first;
  }
};

inline Bits scrambled(Bits value) {
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}

inline double pattern_value(const Pattern& pattern, Count index) {
  const Bits bits = scrambled(scrambled(pattern.seed) + static_cast<Bits>(index) * 0x9e3779b97f4a7c15);
  const double unit = static_cast<double>(bits >> 11) * 0x1p-53;
  if (!pattern.whole) return pattern.centre + (2 * unit - 1) * pattern.largest;
  if (unit >= pattern.density) return 0;
  const unsigned size = 1 + static_cast<unsigned>(bits >> 1 & 1023) % static_cast<unsigned>(pattern.largest);
  return (bits & 1) != 0 ? size : -static_cast<double>(size);
}

inline double magnitude(double value) { return value < 0 ? -value : value; }
inline bool is_finite(double value) { return value - value == 0; }  // NOLINT(misc-redundant-expression)

template <class Access>
void compare_element(const Task& task, Count item, Findings& findings) {
  const View& output = task.reference.output();
  const Count index = OutputPlace(task.reference, item).in(output);
  const double given = Access::load(output.data, index);
  const double exact = task.reference.values[item];
  const double size = magnitude(exact) + task.typical;
  const double error = magnitude(given - (task.is_bound_before_rounding ? Access::round(exact) : exact)) / size;
  const double slack = task.bound * size;
  const bool is_right = task.is_bound_before_rounding
                            ? given >= Access::round(exact - slack) && given <= Access::round(exact + slack)
                            : error <= task.bound;
  if (!is_right) findings.add(index);
  if (is_finite(error) && error > findings.worst_error) findings.worst_error = error;
}

/// `Access` loads and stores elements of the task's type as doubles, loads those of the sums' type too, and adds
/// to a double that other items add to. `kind` is the task's, given apart so that it can be a constant.
template <class Access>
void run_item(Task::Kind kind, const Task& task, Count item, Findings& findings) {
  switch (kind) {
    case Task::Kind::fill:
      Access::store(task.tensor, task.index(item), pattern_value(task.pattern, item));
      break;
    case Task::Kind::fill_byte:
      static_cast<unsigned char*>(task.tensor)[task.index(item)] = task.byte;
      break;
    case Task::Kind::find_altered:
      if (Access::load(task.tensor, task.index(item)) != Access::round(pattern_value(task.pattern, item)))
        findings.add(item);
      break;
    case Task::Kind::find_not_byte:
      if (static_cast<const unsigned char*>(task.tensor)[task.index(item)] != task.byte) findings.add(item);
      break;
    case Task::Kind::find_unwritten: {
      const double value = Access::load(task.tensor, task.index(item));
      if (!is_finite(value) || (task.least != 0 && value == task.least)) findings.add(task.index(item));
      break;
    }
    case Task::Kind::reference:
      compute_reference<Access>(task.reference, item);
      break;
    case Task::Kind::epilogue:
      apply_epilogue<Access>(task.reference, item);
      break;
    case Task::Kind::compare:
      compare_element<Access>(task, item, findings);
      break;
    case Task::Kind::prologue:
      compute_prologue<Access>(task.prologue, item);
      break;
    case Task::Kind::add_means:
    case Task::Kind::add_variances:
      add_to_statistics<Access>(task.statistics, kind == Task::Kind::add_variances, item);
      break;
    case Task::Kind::compare_statistics:
      if (!is_statistic_right<Access>(task.statistics, item)) findings.add(item);
      break;
    case Task::Kind::fingerprint:
      findings.fingerprint +=
          scrambled(scrambled(static_cast<Bits>(item)) + static_cast<const Bits*>(task.tensor)[item]);
      break;
  }
}

}  // namespace convtune
