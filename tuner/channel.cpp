#include "tuner/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace convtune {

bool Channel::send(std::string line) {
  line += '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) rest.remove_prefix(static_cast<std::size_t>(sent));
  }
  return true;
}

Channel::Received Channel::receive(std::optional<double> limit_s, const std::function<bool()>& must_stop) {
  // The wait is counted in short turns, so the time that a user keeps the job suspended counts as only one.
  constexpr int turn_ms = 100;
  double waited_s = 0;
  std::array<char, 16384> block{};
  while (unread_.find('\n') == std::string::npos) {
    if (limit_s && waited_s >= *limit_s) return {.silence = Silence::timed_out};
    if (must_stop && must_stop()) return {.silence = Silence::abandoned};
    pollfd readable{.fd = socket_.get(), .events = POLLIN};
    if (poll(&readable, 1, limit_s ? turn_ms : -1) <= 0) {
      waited_s += turn_ms / 1e3;
      continue;
    }
    const ssize_t got = recv(socket_.get(), block.data(), block.size(), 0);
    if (got == 0 || (got < 0 && errno != EINTR)) return {.silence = Silence::closed};
    if (got > 0) unread_.append(block.data(), static_cast<std::size_t>(got));
  }
  Received received{.line = unread_.substr(0, unread_.find('\n'))};
  unread_.erase(0, received.line.size() + 1);
  return received;
}

}  // namespace convtune
