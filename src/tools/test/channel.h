#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

namespace tsrun {

/// One end of a socket. A message is its number of parts, and each part after its length.
class Channel {
 public:
  using Message = std::vector<std::string>;

  explicit Channel(int descriptor = -1) : descriptor_(descriptor) {}
  int descriptor() const { return descriptor_; }

  /// If the other end has gone, the next read shows it.
  void write(const Message& message) const {
    std::string bytes;
    const auto add_size = [&](std::size_t size) {
      bytes.append(reinterpret_cast<const char*>(&size), sizeof size);
    };
    add_size(message.size());
    for (const std::string& part : message) {
      add_size(part.size());
      bytes += part;
    }
    for (std::string_view rest = bytes; !rest.empty();) {
      const ssize_t sent = send(descriptor_, rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) return;
      rest.remove_prefix(std::max<ssize_t>(sent, 0));
    }
  }

  /// Waits for more bytes. False if the other end has gone.
  bool fill() {
    std::array<char, 16384> buffer{};
    const ssize_t size = read(descriptor_, buffer.data(), buffer.size());
    if (size > 0) unread_.append(buffer.data(), size);
    return size > 0 || (size < 0 && errno == EINTR);
  }

  /// The next message, if all of it has arrived.
  std::optional<Message> take() {
    std::string_view rest = unread_;
    const auto take_size = [&](std::size_t& size) {
      if (rest.size() < sizeof size) return false;
      std::memcpy(&size, rest.data(), sizeof size);
      rest.remove_prefix(sizeof size);
      return true;
    };
    std::size_t parts = 0;
    if (!take_size(parts)) return std::nullopt;
    Message message;
    for (std::size_t size = 0; message.size() < parts; rest.remove_prefix(size)) {
      if (!take_size(size) || rest.size() < size) return std::nullopt;
      message.emplace_back(rest.substr(0, size));
    }
    unread_.erase(0, unread_.size() - rest.size());
    return message;
  }

 private:
  int descriptor_;
  std::string unread_;
};

}  // namespace tsrun
