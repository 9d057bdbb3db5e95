#include "io/tensors/inflater.h"

#include <zlib.h>

#include <algorithm>
#include <new>

namespace tsrun {

Inflater::Inflater(Header header) : stream_(std::make_unique<z_stream>()) {
  const int window_bits =
      header == Header::None ? -MAX_WBITS : MAX_WBITS + (header == Header::Gzip ? 16 : 0);
  if (inflateInit2(stream_.get(), window_bits) != Z_OK) throw std::bad_alloc();
}

Inflater::~Inflater() { inflateEnd(stream_.get()); }

std::size_t Inflater::unpack(std::string_view& packed, std::span<char> room) {
  // zlib counts in 32 bits.
  constexpr std::size_t largest_step = std::size_t{1} << 30;
  if (is_at_end_) inflateReset(stream_.get());
  stream_->next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
  stream_->avail_in = static_cast<uInt>(std::min(packed.size(), largest_step));
  stream_->next_out = reinterpret_cast<Bytef*>(room.data());
  stream_->avail_out = static_cast<uInt>(std::min(room.size(), largest_step));
  const int status = inflate(stream_.get(), Z_SYNC_FLUSH);
  const std::size_t taken = reinterpret_cast<const char*>(stream_->next_in) - packed.data();
  const std::size_t given = reinterpret_cast<char*>(stream_->next_out) - room.data();
  packed.remove_prefix(taken);
  taken_ += taken;
  given_ += given;
  is_at_end_ = status == Z_STREAM_END;
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  if (status == Z_OK || status == Z_BUF_ERROR || is_at_end_) return given;
  throw Error("the compressed data is corrupt near byte ", taken_, ": ",
              stream_->msg != nullptr ? stream_->msg : "unknown cause");
}

Error Inflater::truncation() const {
  return Error("the file is truncated: the compressed data breaks off after ", taken_, " bytes (",
               given_, " unpacked)")
      .hint("was a download or a copy cut short?");
}

}  // namespace tsrun
