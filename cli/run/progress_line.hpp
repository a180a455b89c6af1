#pragma once

#include <unistd.h>

#include <utility>

#include "cli/messages.hpp"
#include "report/terminal/progress.hpp"

namespace convtune {

/// On a terminal, one line that is written over; in a log, a line a layer.
class ProgressLine {
 public:
  void show(const Progress& progress, std::string_view name) {
    clear();
    if (is_terminal_) {
      write_message(shorten(progress.line(name), 79));
      is_shown_ = true;
    } else if (progress.total > 1) {
      print_line("{}", progress.line(name));
    }
  }

  void clear() {
    if (std::exchange(is_shown_, false)) write_message("\r\033[K");
  }

 private:
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  bool is_shown_ = false;
};

}  // namespace convtune
