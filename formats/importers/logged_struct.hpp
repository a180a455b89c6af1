// The arguments of one call in cuDNN's API log.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace convtune {

/// A line such as `i!     dimA: type=int; val=[4,3,64,48];`. The deeper lines after it are its members.
struct LoggedField {
  std::size_t line = 0;
  std::size_t indent = 0;
  std::string name;
  std::string type;
  std::string value;  ///< without the number that follows an enum's name
};

using LoggedFields = std::span<const LoggedField>;
using LoggedSizes = std::vector<std::int64_t>;

/// The members of one field, or the arguments of a call. Asking for a member that is not there throws InputError.
class LoggedStruct {
 public:
  LoggedStruct(std::string_view name, LoggedFields fields, std::string_view type = "")
      : name_(name), type_(type), fields_(fields) {}

  /// The members of the first of `fields`.
  static LoggedStruct under(LoggedFields fields);

  std::string_view type() const { return type_; }
  bool has(std::string_view name) const { return !from(name).empty(); }
  bool says(std::string_view name, std::string_view value) const { return has(name) && text(name) == value; }
  LoggedStruct member(std::string_view name) const { return under(require(name)); }
  std::string_view text(std::string_view name) const { return require(name).front().value; }
  double real(std::string_view name) const;
  /// A `count` of 0 allows any number of them.
  LoggedSizes sizes(std::string_view name, std::size_t count = 0) const;

 private:
  LoggedFields from(std::string_view name) const;
  LoggedFields require(std::string_view name) const;

  std::string_view name_;
  std::string_view type_;
  LoggedFields fields_;
};

}  // namespace convtune
