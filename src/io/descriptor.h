#pragma once

#include <unistd.h>

#include <string>
#include <utility>

namespace tsrun {

/// An open file, closed at the end of its scope. Negative if opening failed.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int get() const { return number_; }
  /// Some file systems report a failed write only now.
  bool close() { return ::close(std::exchange(number_, -1)) == 0; }

 private:
  int number_;
};

/// A file, a pipe or, for "-", standard input. Throws as read_file() does.
Descriptor open_for_reading(const std::string& path);

}  // namespace tsrun
