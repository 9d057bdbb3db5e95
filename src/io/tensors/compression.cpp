#include "io/tensors/compression.h"

#include <zlib.h>

#include <algorithm>
#include <new>

#include "core/memory.h"
#include "io/large_data.h"
#include "io/tensors/binary.h"
#include "io/tensors/inflater.h"

namespace tsrun {
namespace {

constexpr std::size_t most_unpacked = std::size_t{8} << 30;

Error too_large() {
  return Error("the data unpacks to more than the limit of ", byte_size(most_unpacked))
      .hint("store it uncompressed");
}

/// Unpacks into memory that grows with the data, because a damaged file can claim any size.
class WholeInflater {
 public:
  WholeInflater(Inflater::Header header, std::string_view packed, std::size_t claimed)
      : inflater_(header), packed_size_(packed.size()), rest_(packed), claimed_(claimed) {}

  /// Unpacks the next stream. Returns false as soon as the output is larger than `limit`.
  bool unpack(std::size_t limit) {
    do {
      if (out_.size == capacity_) grow(limit);
      char* const start = reinterpret_cast<char*>(out_.data.get());
      const std::size_t size = inflater_.unpack(rest_, {start + out_.size, start + capacity_});
      out_.size += size;
      if (out_.size > limit) return false;
      if (size == 0 && rest_.empty() && !inflater_.is_at_end()) throw inflater_.truncation();
    } while (!inflater_.is_at_end());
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

  Inflater inflater_;
  std::size_t packed_size_;
  std::string_view rest_;
  std::size_t claimed_;
  Bytes out_;
  std::size_t capacity_ = 0;
};

Error wrong_size(std::uint64_t claimed, const std::string& found) {
  return Error("the compressed data is corrupt: it should unpack to ", claimed,
               " bytes, but gives ", found);
}

/// What follows the last stream is ignored.
Bytes unpack_to_spool(Inflater::Header header, const Bytes& packed, std::uint64_t limit) {
  Inflater inflater(header);
  Spool spool;
  std::string room(data_piece_bytes, '\0');
  bool has_ended = false;
  for_each_piece(packed, [&](std::string_view rest) {
    for (bool is_full = false; !has_ended && (is_full || !rest.empty());) {
      has_ended = inflater.is_at_end() && (header != Inflater::Header::Gzip || rest[0] != '\x1f');
      const std::size_t size = has_ended ? 0 : inflater.unpack(rest, room);
      if (spool.size() + size > limit) throw wrong_size(limit, "more");
      spool.add({room.data(), size});
      is_full = size == room.size() && !inflater.is_at_end();
    }
  });
  if (!inflater.is_at_end()) throw inflater.truncation();
  return spool.finish();
}

}  // namespace

bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

Bytes gunzip(const Bytes& file) {
  // The last four bytes give the size, if the file is whole and has one member.
  ByteReader trailer(file, std::max<std::size_t>(file.size, 4) - 4, "the gzip header");
  WholeInflater inflater(Inflater::Header::Gzip, file.view(),
                         trailer.little_endian<std::uint32_t>());
  do {
    if (!inflater.unpack(most_unpacked)) throw too_large();
  } while (is_gzip(inflater.rest()));
  return inflater.output();
}

Bytes inflate_raw(const Bytes& packed, std::uint64_t size) {
  if (size > most_unpacked) throw too_large();
  WholeInflater inflater(Inflater::Header::None, packed.view(), size);
  const bool fits = inflater.unpack(size);
  if (!fits || inflater.output().size != size)
    throw wrong_size(size, fits ? cat(inflater.output().size) : "more");
  return inflater.output();
}

Bytes gunzip_to_spool(const Bytes& file) {
  return unpack_to_spool(Inflater::Header::Gzip, file, UINT64_MAX);
}

Bytes inflate_to_spool(const Bytes& packed, std::uint64_t size) {
  Bytes contents = unpack_to_spool(Inflater::Header::None, packed, size);
  if (contents.size != size) throw wrong_size(size, cat(contents.size));
  return contents;
}

std::optional<Bytes> inflate_zlib(std::string_view packed, std::size_t limit) {
  WholeInflater inflater(Inflater::Header::Zlib, packed, limit);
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

std::uint32_t checksum_in_pieces(const Bytes& bytes) {
  uLong crc = 0;
  for_each_piece(bytes, [&](std::string_view piece) {
    crc = crc32_z(crc, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
  });
  return static_cast<std::uint32_t>(crc);
}

}  // namespace tsrun
