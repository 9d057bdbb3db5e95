#pragma once

#include "io/tensors/binary.h"

namespace tsrun {

/// A file in a zip archive, as the archive's directory describes it.
struct ZipMember {
  std::string name;
  std::uint16_t flags = 0;
  std::uint16_t method = 0;
  std::uint32_t crc = 0;
  std::uint64_t packed_size = 0;
  std::uint64_t size = 0;
  std::uint64_t offset = 0;  ///< Of its local header.
};

bool is_zip(std::string_view bytes);
std::vector<ZipMember> zip_members(const Bytes& archive);

/// The contents, checked against their CRC. A stored member shares the archive's memory.
/// `inflate` is one of the two in compression.h.
Bytes unzip(const Bytes& archive, const ZipMember& member,
            Bytes (*inflate)(const Bytes& packed, std::uint64_t size));

/// The first `most` bytes of the contents, unchecked.
Bytes unzip_start(const Bytes& archive, const ZipMember& member, std::size_t most);

/// Builds a Zip64 archive of stored members, each aligned so that it can be used where it lies.
class ZipWriter {
 public:
  void add(const std::string& name, const Pieces& contents);
  Pieces finish();

 private:
  Pieces archive_;
  std::string directory_;
  std::uint64_t count_ = 0;
};

}  // namespace tsrun
