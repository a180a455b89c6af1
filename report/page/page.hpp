// What the report's page and the comparison's have in common.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace convtune {

/// `title` is text and `body` is HTML. `assets` name the styles and scripts to put in, besides the common style.
std::string whole_page(std::string_view title, std::string_view body, std::initializer_list<std::string_view> assets);

/// `<tag>text</tag>`, with the text escaped; nothing if it is empty. `tag` may go on with attributes.
std::string html_element(std::string_view tag, std::string_view text);
std::string html_elements(std::string_view tag, const std::vector<std::string>& texts);

}  // namespace convtune
