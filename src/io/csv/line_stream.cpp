#include "io/csv/line_stream.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

#include "core/error.h"
#include "io/descriptor.h"
#include "io/file.h"
#include "io/tensors/compression.h"
#include "io/tensors/inflater.h"
#include "io/tensors/zip.h"

namespace tsrun::csv {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t block_size = std::size_t{64} << 10;
using Block = std::array<char, block_size>;

/// The byte-order mark of wide text, even if it lacks one: its first character is then ASCII.
std::string_view wide_mark_of(std::string_view start) {
  for (const std::string_view mark :
       {"\xff\xfe\0\0"sv, "\0\0\xfe\xff"sv, "\xff\xfe"sv, "\xfe\xff"sv}) {
    if (start.starts_with(mark)) return mark;
  }
  if (start.size() < 2 || (start[0] == 0) == (start[1] == 0)) return {};
  return start[0] == 0 ? "\xfe\xff" : "\xff\xfe";
}

/// How many bytes of wide text hold whole characters.
std::size_t whole_characters(std::string_view bytes, std::string_view mark) {
  const std::size_t size = bytes.size() - bytes.size() % mark.size();
  if (mark.size() != 2 || size == 0) return size;
  const char high_byte = bytes[mark[0] == '\xff' ? size - 1 : size - 2];
  return (high_byte & 0xfc) == 0xd8 ? size - 2 : size;
}

void check_is_text(std::string_view start) {
  if (is_zip(start) || start.starts_with("\xd0\xcf\x11\xe0")) {
    throw Error("this is a workbook or an archive, not CSV").hint("save the sheet as CSV");
  }
  if (!looks_like_text(start)) throw Error("this is a binary file, not CSV");
}

}  // namespace

class LineStream::File {
 public:
  explicit File(const std::string& path) : file_(open_for_reading(path)) {}
  explicit File(Bytes contents) : contents_(std::move(contents)) {}

  /// What has arrived, until the next call. Empty only at the end.
  std::string_view read() {
    if (contents_) {
      const std::string_view block = contents_->view().substr(taken_, block_size);
      taken_ += block.size();
      return block;
    }
    while (true) {
      const ssize_t got = ::read(file_.get(), block_.data(), block_.size());
      if (got >= 0) return {block_.data(), static_cast<std::size_t>(got)};
      if (errno != EINTR && errno != EAGAIN) {
        throw Error("cannot read the file: ", system_reason(errno));
      }
      is_ready(-1);
    }
  }

  bool is_ready(int milliseconds = 0) const {
    if (contents_) return true;
    pollfd request{file_.get(), POLLIN, 0};
    return poll(&request, 1, milliseconds) > 0;
  }

  std::optional<double> progress() const {
    struct stat status = {};
    if (fstat(file_.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
      return std::nullopt;
    return static_cast<double>(lseek(file_.get(), 0, SEEK_CUR)) /
           static_cast<double>(status.st_size);
  }

 private:
  Descriptor file_{-1};
  std::optional<Bytes> contents_;  ///< In place of `file_`.
  std::size_t taken_ = 0;
  Block block_;
};

/// Unpacks the members of a gzip file, a block at a time.
class LineStream::Unpacker {
 public:
  Unpacker() {
    constexpr int with_gzip_header = MAX_WBITS + 16;
    if (inflateInit2(&stream_, with_gzip_header) != Z_OK) throw std::bad_alloc();
  }
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;
  ~Unpacker() { inflateEnd(&stream_); }

  bool needs_input() const { return stream_.avail_in == 0 && !is_full_; }

  /// Nothing stands for the end of the file.
  void give(std::string_view packed) {
    if (packed.empty() && !inflater_.is_at_end()) throw inflater_.truncation();
    packed_ = packed;
    rest_ = packed_;
  }

  std::string_view unpack() {
    const std::size_t size = inflater_.unpack(rest_, block_);
    is_full_ = size == block_size && !inflater_.is_at_end();
    return {block_.data(), size};
  }

 private:
  Inflater inflater_{Inflater::Header::Gzip};
  bool is_full_ = false;
  std::string packed_;
  std::string_view rest_;  ///< Of `packed_`.
  Block block_;
};

LineStream::LineStream(const std::string& path) : file_(std::make_unique<File>(path)) {}
LineStream::LineStream(Bytes contents) : file_(std::make_unique<File>(std::move(contents))) {}
LineStream::~LineStream() = default;

bool LineStream::read(std::string& out) {
  while (whole_lines_ == 0 && !has_ended_) advance();
  out.append(text_, 0, whole_lines_);
  text_.erase(0, whole_lines_);
  return std::exchange(whole_lines_, 0) > 0;
}

bool LineStream::is_ready(int milliseconds) {
  while (whole_lines_ == 0 && !has_ended_) {
    if ((!unpacker_ || unpacker_->needs_input()) && !file_->is_ready(milliseconds)) return false;
    advance();
  }
  return true;
}

std::string_view LineStream::peek() {
  while (true) {
    const std::size_t first = text_.find_first_not_of(" \t\r\n");
    if (first != std::string::npos) return std::string_view(text_).substr(first);
    if (has_ended_) return {};
    advance();
  }
}

std::optional<double> LineStream::progress() const { return file_->progress(); }

/// Takes one more block, waiting for the file at most once.
void LineStream::advance() {
  if (!unpacker_ || unpacker_->needs_input()) {
    const std::string_view block = file_->read();
    has_ended_ = block.empty();
    if (unpacker_) unpacker_->give(block);
    if (!unpacker_) bytes_ += block;
  }
  if (!unpacker_ && !knows_encoding_ && is_gzip(bytes_) && !has_ended_) {
    unpacker_ = std::make_unique<Unpacker>();
    unpacker_->give(std::exchange(bytes_, {}));
  }
  if (unpacker_ && !has_ended_) bytes_ += unpacker_->unpack();

  const std::size_t old_size = text_.size();
  decode();
  if (has_ended_ && !text_.empty()) text_ += '\n';
  const std::size_t last = std::string_view(text_).substr(old_size).find_last_of("\r\n");
  if (last != std::string_view::npos) whole_lines_ = old_size + last + 1;
  if (text_.size() > longest_record) {
    throw Error("a line is longer than the limit of ", byte_size(longest_record));
  }
}

void LineStream::decode() {
  if (!knows_encoding_) {
    const bool has_line = bytes_.find_first_of("\r\n") != std::string::npos;
    if (bytes_.size() < 4 && !has_line && !has_ended_) return;
    knows_encoding_ = true;
    wide_mark_ = wide_mark_of(bytes_);
    if (wide_mark_.empty()) check_is_text(bytes_);
    const std::string_view mark = wide_mark_.empty() ? "\xef\xbb\xbf"sv : wide_mark_;
    if (bytes_.starts_with(mark)) bytes_.erase(0, mark.size());
  }
  std::size_t size = bytes_.size();
  if (wide_mark_.empty()) {
    text_ += bytes_;
  } else {
    if (!has_ended_) size = whole_characters(bytes_, wide_mark_);
    try {
      text_ += decode_source({}, wide_mark_ + bytes_.substr(0, size))->text;
    } catch (const Error& error) {
      // Its place is counted from the start of the block.
      throw Error(error.message()).hint("save the file as UTF-8");
    }
  }
  bytes_.erase(0, size);
}

}  // namespace tsrun::csv
