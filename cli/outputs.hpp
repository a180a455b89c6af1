// Keeps a command's output from replacing a file that the user would miss.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace convtune {

/// Neither need exist.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

/// The kinds of table that convtune reads. An output may replace an older one of its own kind only.
enum class TableKind { none, problems, results };

/// Throws InputError if `flag` cannot write `output`, or would overwrite one of `inputs`, any cache, or a table of
/// another kind than `own`. Among `inputs`, `-` is standard input, and what names no file is passed over.
void check_output(std::string_view flag, const std::string& output, const std::vector<std::string>& inputs,
                  TableKind own = TableKind::none);

}  // namespace convtune
