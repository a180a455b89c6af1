// Every combination of lists of values, from shape flags or a TOML table.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/problems/fields.hpp"

namespace convtune {

/// The values of `1,8,32`, `8:64:8` or `64:512:x2`, in any mixture. A comma within parentheses separates nothing.
/// Throws InputError for a malformed list, or more than kMaxProblems values.
std::vector<std::string> list_items(std::string_view list);

/// The same, and throws for a value that `field` cannot have.
std::vector<std::string> expand_list(Field field, std::string_view list);

struct Sweep {
  std::string source;  ///< what messages call it
  std::map<Field, std::vector<std::string>> values;
};

/// Those of c, h, k and r that have no values, without which there is no sweep.
std::vector<std::string_view> missing_sizes(const Sweep& sweep);

/// The possible combinations, later fields changing faster. In each, w defaults to h, s to r, and with a d, t to r.
/// Impossible ones are counted in `notes`. Throws InputError if there are over kMaxProblems, or none is possible.
std::vector<StatedLayer> expand_sweep(const Sweep& sweep, std::vector<std::string>& notes);

/// Counts the impossible combinations, and remembers the first.
class SkippedCombinations {
 public:
  /// Counts the problem if it is impossible.
  bool skips(const Problem& problem);
  /// For when no combination was possible.
  [[noreturn]] void fail(std::string_view source) const;
  /// Adds nothing if none was skipped.
  void report(std::string_view source, std::vector<std::string>& notes) const;

 private:
  std::size_t count_ = 0;
  std::string first_;
};

}  // namespace convtune
