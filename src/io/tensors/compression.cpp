#include "io/tensors/compression.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <new>

#include "core/memory.h"
#include "io/tensors/binary.h"

namespace tsrun {
namespace {

constexpr std::size_t most_unpacked = std::size_t{8} << 30;
/// zlib counts in 32 bits.
constexpr std::size_t largest_step = std::size_t{1} << 30;

Error too_large() {
  return Error("the data unpacks to more than the limit of ", byte_size(most_unpacked))
      .hint("store it uncompressed");
}

/// Unpacks into memory that grows with the data, because a damaged file can claim any size.
class Inflater {
 public:
  Inflater(int window_bits, std::string_view packed, std::size_t claimed)
      : packed_size_(packed.size()), rest_(packed), claimed_(claimed) {
    if (inflateInit2(&stream_, window_bits) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  /// Unpacks the next stream. Returns false as soon as the output is larger than `limit`.
  bool unpack(std::size_t limit) {
    inflateReset(&stream_);
    for (int status = Z_OK; status != Z_STREAM_END;) {
      if (out_.size == capacity_) grow(limit);
      status = step();
      if (out_.size > limit) return false;
      if (status == Z_MEM_ERROR) throw std::bad_alloc();
      if (status != Z_OK && status != Z_STREAM_END) throw failure(status);
    }
    return true;
  }

  std::string_view rest() const { return rest_; }
  const Bytes& output() const { return out_; }

 private:
  void grow(std::size_t limit) {
    std::size_t wanted = capacity_ == 0 ? packed_size_ * 8 + 4096 : capacity_ * 2;
    // The spare byte lets zlib reach the end of the stream without asking for more.
    if (claimed_ >= capacity_) wanted = std::min(wanted, claimed_ + 1);
    capacity_ = std::min(wanted, limit + 1);
    auto larger = allocate_bytes(capacity_);
    std::copy_n(out_.data.get(), out_.size, larger.get());
    out_.data = std::move(larger);
  }

  int step() {
    const std::size_t offered = std::min(rest_.size(), largest_step);
    const std::size_t room = std::min(capacity_ - out_.size, largest_step);
    stream_.next_in = reinterpret_cast<const Bytef*>(rest_.data());
    stream_.avail_in = static_cast<uInt>(offered);
    stream_.next_out = reinterpret_cast<Bytef*>(out_.data.get() + out_.size);
    stream_.avail_out = static_cast<uInt>(room);
    const int status = inflate(&stream_, Z_NO_FLUSH);
    rest_.remove_prefix(offered - stream_.avail_in);
    out_.size += room - stream_.avail_out;
    return status;
  }

  Error failure(int status) const {
    if (status == Z_BUF_ERROR) {
      return Error("the file is truncated: the compressed data breaks off after ", packed_size_,
                   " bytes (", out_.size, " unpacked)")
          .hint("was a download or a copy cut short?");
    }
    return Error("the compressed data is corrupt near byte ", packed_size_ - rest_.size(), " of ",
                 packed_size_, ": ", stream_.msg != nullptr ? stream_.msg : "unknown cause");
  }

  z_stream stream_{};
  std::size_t packed_size_;
  std::string_view rest_;
  std::size_t claimed_;
  Bytes out_;
  std::size_t capacity_ = 0;
};

}  // namespace

bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

Bytes gunzip(const Bytes& file) {
  constexpr int with_gzip_header = MAX_WBITS + 16;
  // The last four bytes give the size, if the file is whole and has one member.
  ByteReader trailer(file, std::max<std::size_t>(file.size, 4) - 4, "the gzip header");
  Inflater inflater(with_gzip_header, file.view(), trailer.little_endian<std::uint32_t>());
  do {
    if (!inflater.unpack(most_unpacked)) throw too_large();
  } while (is_gzip(inflater.rest()));
  return inflater.output();
}

Bytes inflate_raw(const Bytes& packed, std::uint64_t size) {
  if (size > most_unpacked) throw too_large();
  Inflater inflater(-MAX_WBITS, packed.view(), size);
  const bool fits = inflater.unpack(size);
  if (!fits || inflater.output().size != size) {
    throw Error("the compressed data is corrupt: it should unpack to ", size, " bytes, but gives ",
                fits ? cat(inflater.output().size) : "more");
  }
  return inflater.output();
}

std::optional<Bytes> inflate_zlib(std::string_view packed, std::size_t limit) {
  Inflater inflater(MAX_WBITS, packed, limit);
  if (inflater.unpack(std::min(limit, most_unpacked))) return inflater.output();
  if (limit > most_unpacked) throw too_large();
  return std::nullopt;
}

std::string deflate_zlib(std::string_view bytes) {
  uLongf size = compressBound(bytes.size());
  std::string packed(size, '\0');
  const int status = compress(reinterpret_cast<Bytef*>(packed.data()), &size,
                              reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  if (status != Z_OK) throw std::bad_alloc();
  packed.resize(size);
  return packed;
}

std::uint32_t checksum(const std::vector<std::string_view>& parts) {
  uLong crc = 0;
  for (const std::string_view part : parts) {
    crc = crc32_z(crc, reinterpret_cast<const Bytef*>(part.data()), part.size());
  }
  return static_cast<std::uint32_t>(crc);
}

}  // namespace tsrun
