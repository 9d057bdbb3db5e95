#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <optional>
#include <string>
#include <vector>

#include "tools/ranks/packing.h"

namespace tsrun {

/// One end of a socket. A message is packed as between ranks, and sent as one text.
class Channel {
 public:
  using Message = std::vector<std::string>;

  explicit Channel(int descriptor = -1) : descriptor_(descriptor) {}
  int descriptor() const { return descriptor_; }

  /// If the other end has gone, the next read shows it.
  void write(const Message& message) const {
    std::string bytes;
    put_text(bytes, pack(message));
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
    if (!starts_with_text(unread_)) return std::nullopt;
    std::string_view rest = unread_;
    Message message = unpack(take_text(rest));
    unread_.erase(0, unread_.size() - rest.size());
    return message;
  }

 private:
  int descriptor_;
  std::string unread_;
};

}  // namespace tsrun
