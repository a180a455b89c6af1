// Which column of a CSV holds which field.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/problems/fields.hpp"

namespace convtune {

inline constexpr std::array kRequiredFields{Field::n, Field::c, Field::h, Field::w, Field::k, Field::r, Field::s};

/// The required fields that no heading names.
std::vector<Field> missing_fields(std::span<const std::string> headings);

/// Headings match whatever their letter case and punctuation, and under the usual other names (`batch`, `padding`).
class Columns {
 public:
  /// Throws InputError if two headings name one field, or if one is probably meant for a field that has no column:
  /// ignoring that one would give the field its default without a word.
  explicit Columns(std::vector<std::string> headings);

  std::size_t size() const { return headings_.size(); }
  std::optional<std::size_t> find(Field field) const { return fields_.at(static_cast<std::size_t>(field)); }
  /// Any column, by its name. Throws InputError if there are two.
  std::optional<std::size_t> find(std::string_view name) const;
  /// The headings that name no field, less those that open with `_`.
  std::vector<std::string> ignored() const;

  /// A row's fields, as views of `cells`. Throws InputError if a required cell is empty, or if an ignored column holds
  /// something that would change the problem.
  FieldTexts texts(std::span<const std::string> cells) const;

 private:
  void claim(std::size_t column, Field field);
  /// False only for a field for all axes, whose axes both have columns.
  bool lacks_an_axis(Field field) const;
  void check_heading(std::size_t column) const;
  void check_ignored_cell(std::size_t column, std::string_view cell, const FieldTexts& texts) const;
  /// Of the tensors that a row describes, one must have its type, and one its layout.
  void check_ignored_tensors(std::span<const std::string> cells, const FieldTexts& texts) const;

  std::vector<std::string> headings_;
  std::vector<std::string> keys_;
  std::vector<std::optional<Field>> axis_fields_;  ///< by column: of which its heading may name one axis
  std::array<std::optional<std::size_t>, kFieldCount> fields_;
  std::vector<std::size_t> ignored_;
};

}  // namespace convtune
