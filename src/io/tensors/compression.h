#pragma once

#include <cstdint>
#include <optional>

#include "io/file.h"

namespace tsrun {

bool is_gzip(std::string_view bytes);
Bytes gunzip(const Bytes& file);

/// Unpacks a bare deflate stream that claims to hold `size` bytes.
Bytes inflate_raw(const Bytes& packed, std::uint64_t size);

/// The same two for data that may be larger than memory: see io/large_data.h.
Bytes gunzip_to_spool(const Bytes& file);
Bytes inflate_to_spool(const Bytes& packed, std::uint64_t size);

/// Unpacks a zlib stream. Gives nothing, and stops at once, if it holds more than `limit` bytes.
std::optional<Bytes> inflate_zlib(std::string_view packed, std::size_t limit);
std::string deflate_zlib(std::string_view bytes);

/// The CRC-32 of zip and gzip, of the parts one after another.
std::uint32_t checksum(const std::vector<std::string_view>& parts);
std::uint32_t checksum_in_pieces(const Bytes& bytes);

}  // namespace tsrun
