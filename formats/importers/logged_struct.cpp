#include "formats/importers/logged_struct.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "formats/text/cell_text.hpp"

namespace convtune {

LoggedStruct LoggedStruct::under(LoggedFields fields) {
  std::size_t end = 1;
  while (end < fields.size() && fields[end].indent > fields[0].indent) ++end;
  return {fields[0].name, fields.subspan(1, end - 1), fields[0].type};
}

double LoggedStruct::real(std::string_view name) const { return read_real(name, text(name), DecimalMark::point); }

LoggedSizes LoggedStruct::sizes(std::string_view name, std::size_t count) const {
  const std::string_view list = text(name);
  const auto fail = [&](std::string_view wanted) {
    return InputError(fmt::format("{} of {} at line {} is {}, not {}", name, name_, require(name).front().line,
                                  excerpt(list), wanted));
  };
  if (!list.starts_with('[') || !list.ends_with(']')) throw fail("a list");
  LoggedSizes values;
  for (const auto item : split(list.substr(1, list.size() - 2), ',')) {
    const auto value = to_integer(trim_spaces(item));
    if (!value) throw fail("a list of whole numbers");
    values.push_back(*value);
  }
  if (count != 0 && values.size() != count) throw fail(fmt::format("a list of {}", count));
  return values;
}

LoggedFields LoggedStruct::from(std::string_view name) const {
  const auto found = std::ranges::find_if(
      fields_, [&](const LoggedField& field) { return field.indent == fields_[0].indent && field.name == name; });
  return {found, fields_.end()};
}

LoggedFields LoggedStruct::require(std::string_view name) const {
  if (!has(name)) throw InputError(fmt::format("{} lacks {}", name_, name));
  return from(name);
}

}  // namespace convtune
