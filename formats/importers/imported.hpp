// What the readers of other tools' files share.
#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "formats/problems/fields.hpp"

namespace convtune {

/// The other tool's convolution is no Problem. The message names what it has: "negative padding".
struct Indescribable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A decimal integer within 2^30 of zero, so that sums of a few products of two cannot overflow. Throws InputError.
std::int64_t read_extent(std::string_view what, std::string_view text);

/// Sets `pad_end` so that the axis has `output` positions, and equal to `pad` if that will do. Throws Indescribable if
/// it would take negative padding. The stride must be positive.
void fit_end_padding(Axis& axis, std::int64_t output);

inline constexpr std::string_view kInt32OutputRemark = "took an int32 output as fp32, which has as many bytes";

/// The layers of one file. Repeats merge as they come, so a log of any length takes little memory.
class ImportedLayers {
 public:
  explicit ImportedLayers(std::string_view source) : source_(source) {}

  /// Runs `action`. An Indescribable from it is counted as skipped; an InputError gains the file and `line`.
  template <class Action>
  void read_at(std::size_t line, const Action& action) {
    line_ = line;
    try {
      action();
    } catch (const Indescribable& reason) {
      remark(std::string("skipped, for ") + reason.what());
    } catch (const InputError& error) {
      fail(error.what());
    }
  }

  /// Throws InputError if the problem is impossible, or a limit is passed. What only convtune's 8-bit types lack gives
  /// a remark instead.
  void add(StatedLayer layer);

  /// Counts something that the user should hear of, at the line being read.
  void remark(std::string_view text);

  /// Adds the remarks to `notes`. With no layer, throws InputError with the remarks, or else with `hint`.
  std::vector<StatedLayer> finish(std::vector<std::string>& notes, std::string_view hint = "it holds only comments");

 private:
  struct Tally {
    std::size_t times = 0;
    std::size_t first_line = 0;
  };

  /// False if it is to be skipped.
  bool fit_eight_bits(Problem& problem);
  [[noreturn]] void fail(std::string_view cause) const;

  std::string source_;
  std::size_t line_ = 0;
  std::vector<StatedLayer> layers_;
  std::map<Problem, std::size_t> places_;
  std::size_t added_ = 0;
  std::map<std::string, Tally> remarks_;
};

}  // namespace convtune
