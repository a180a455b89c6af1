#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/files.hpp"

namespace convtune {

/// Lines of text over one end of a socket pair.
class Channel {
 public:
  explicit Channel(FileDescriptor socket) : socket_(std::move(socket)) {}

  /// False if the other end is closed.
  bool send(std::string line);

  enum class Silence { closed, timed_out, abandoned };
  struct Received {
    std::string line;
    std::optional<Silence> silence;
  };

  /// With no limit, waits for as long as the other end lives. With one, asks `must_stop` ten times a second.
  Received receive(std::optional<double> limit_s, const std::function<bool()>& must_stop = {});

  void close() { socket_ = FileDescriptor(); }

 private:
  FileDescriptor socket_;
  std::string unread_;
};

}  // namespace convtune
