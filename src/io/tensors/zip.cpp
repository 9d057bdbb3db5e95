// The records are those of PKWARE's APPNOTE.TXT, section 4.3.

#include "io/tensors/zip.h"

#include "core/memory.h"
#include "io/tensors/compression.h"
#include "io/tensors/inflater.h"

namespace tsrun {
namespace {

using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

constexpr std::string_view local_signature = "PK\3\4";
constexpr std::string_view entry_signature = "PK\1\2";
constexpr std::string_view end_signature = "PK\5\6";
constexpr std::string_view end64_signature = "PK\6\6";
constexpr std::string_view locator_signature = "PK\6\7";
constexpr std::size_t end_size = 22;
constexpr std::size_t locator_size = 20;

constexpr u32 see_zip64 = 0xffffffff;
constexpr u16 zip64_field = 1;
constexpr u16 padding_field = 0xd935;
constexpr u16 zip64_version = 45;
constexpr u16 encrypted_flag = 1;
constexpr u16 utf8_flag = 0x800;
constexpr u16 stored = 0;
constexpr u16 deflated = 8;

void expect(ByteReader& reader, std::string_view signature) {
  const u64 at = reader.position();
  if (reader.take(signature.size()).view() != signature) {
    throw Error("the zip archive is corrupt: the record at byte ", at, " is missing");
  }
}

struct Directory {
  u64 count = 0;
  u64 offset = 0;
};

Directory find_zip64_directory(const Bytes& archive, u64 locator_at) {
  ByteReader locator(archive, locator_at + 8, "the zip directory");
  ByteReader end(archive, locator.little_endian<u64>(), "the zip directory");
  expect(end, end64_signature);
  end.skip(28);  // Record size, versions and disks.
  const auto count = end.little_endian<u64>();
  end.skip(8);  // Directory size.
  return {count, end.little_endian<u64>()};
}

Directory find_directory(const Bytes& archive) {
  const std::string_view bytes = archive.view();
  const std::size_t at = bytes.size() < end_size
                             ? std::string_view::npos
                             : bytes.rfind(end_signature, bytes.size() - end_size);
  if (at == std::string_view::npos) {
    throw Error("the file is truncated: its ", bytes.size(), " bytes end without a zip directory")
        .hint("was a download or a copy cut short?");
  }
  if (at >= locator_size && bytes.substr(at - locator_size).starts_with(locator_signature)) {
    return find_zip64_directory(archive, at - locator_size);
  }
  ByteReader end(archive, at + 10, "the zip directory");
  const auto count = end.little_endian<u16>();
  end.skip(4);  // Directory size.
  return {count, end.little_endian<u32>()};
}

void read_zip64_sizes(const Bytes& extra, ZipMember& member) {
  for (ByteReader fields(extra, 0, "a zip extra field"); fields.left() >= 4;) {
    const auto id = fields.little_endian<u16>();
    ByteReader field(fields.take(fields.little_endian<u16>()), 0, "a Zip64 field");
    if (id != zip64_field) continue;
    for (u64* value : {&member.size, &member.packed_size, &member.offset}) {
      if (*value == see_zip64) *value = field.little_endian<u64>();
    }
  }
}

ZipMember read_entry(ByteReader& reader) {
  ZipMember member;
  expect(reader, entry_signature);
  reader.skip(4);  // Versions.
  member.flags = reader.little_endian<u16>();
  member.method = reader.little_endian<u16>();
  reader.skip(4);  // Time and date.
  member.crc = reader.little_endian<u32>();
  member.packed_size = reader.little_endian<u32>();
  member.size = reader.little_endian<u32>();
  const auto name_size = reader.little_endian<u16>();
  const auto extra_size = reader.little_endian<u16>();
  const auto comment_size = reader.little_endian<u16>();
  reader.skip(8);  // Disk and attributes.
  member.offset = reader.little_endian<u32>();
  member.name = reader.take(name_size).view();
  read_zip64_sizes(reader.take(extra_size), member);
  reader.skip(comment_size);
  return member;
}

Bytes packed_contents(const Bytes& archive, const ZipMember& member) {
  if ((member.flags & encrypted_flag) != 0) throw Error("it is encrypted");
  if (member.method != stored && member.method != deflated) {
    throw Error("zip compression method ", member.method, " is not supported")
        .hint("save it with numpy.savez or numpy.savez_compressed");
  }
  ByteReader reader(archive, member.offset, "the zip member");
  expect(reader, local_signature);
  reader.skip(22);  // The directory has these fields too, and there they are always filled in.
  const auto name_size = reader.little_endian<u16>();
  const auto extra_size = reader.little_endian<u16>();
  if (reader.take(name_size).view() != member.name) {
    throw Error("the zip archive is corrupt: the member has two different names");
  }
  reader.skip(extra_size);
  return reader.take(member.packed_size);
}

/// The bytes of the fields, each as wide as its type.
template <class... Fields>
std::string record(Fields... fields) {
  std::string out;
  (append_little_endian<Fields>(out, fields), ...);
  return out;
}

/// The fields that a local header and a directory entry share. The date is always 1 January 1980,
/// so that the same tensors give the same file.
std::string shared_fields(u32 crc, const std::string& name, const std::string& extra) {
  return record(zip64_version, utf8_flag, stored, u16{0}, u16{0x21}, crc, see_zip64, see_zip64,
                static_cast<u16>(name.size()), static_cast<u16>(extra.size()));
}

}  // namespace

bool is_zip(std::string_view bytes) {
  return bytes.starts_with(local_signature) || bytes.starts_with(end_signature);
}

std::vector<ZipMember> zip_members(const Bytes& archive) {
  const Directory directory = find_directory(archive);
  ByteReader reader(archive, directory.offset, "the zip directory");
  std::vector<ZipMember> members;
  while (members.size() < directory.count) members.push_back(read_entry(reader));
  if (archive.view()
          .substr(std::min(reader.position(), archive.size))
          .starts_with(entry_signature)) {
    throw Error("the zip archive is corrupt: it has more than the ", directory.count,
                " members that it states");
  }
  return members;
}

Bytes unzip(const Bytes& archive, const ZipMember& member,
            Bytes (*inflate)(const Bytes& packed, std::uint64_t size)) {
  const Bytes packed = packed_contents(archive, member);
  Bytes contents = member.method == stored ? packed : inflate(packed, member.size);
  if (checksum_in_pieces(contents) != member.crc) {
    throw Error("the data is corrupt: its checksum (CRC-32) does not match");
  }
  return contents;
}

Bytes unzip_start(const Bytes& archive, const ZipMember& member, std::size_t most) {
  const Bytes packed = packed_contents(archive, member);
  const std::size_t size = std::min<u64>(most, member.size);
  if (member.method == stored) return packed.slice(0, std::min(size, packed.size));
  const Bytes start{allocate_bytes(size), size};
  const std::span room(reinterpret_cast<char*>(start.data.get()), size);
  Inflater inflater(Inflater::Header::None);
  std::size_t filled = 0;
  for (std::string_view rest = packed.view(); filled < size && !inflater.is_at_end();) {
    const std::size_t more = inflater.unpack(rest, room.subspan(filled));
    if (more == 0 && rest.empty()) break;
    filled += more;
  }
  return start.slice(0, filled);
}

void ZipWriter::add(const std::string& name, const Pieces& contents) {
  constexpr std::size_t alignment = 64;
  constexpr std::size_t local_size = 30;
  if (name.size() > UINT16_MAX) throw Error("the name is too long for a zip archive");
  const u32 crc = checksum(contents.views());
  const u64 size = contents.size();
  const u64 offset = archive_.size();

  std::string local_extra = record(zip64_field, u16{16}, size, size);
  const u64 unpadded = offset + local_size + name.size() + local_extra.size() + 4;
  const auto padding = static_cast<u16>((alignment - unpadded % alignment) % alignment);
  local_extra += record(padding_field, padding) + std::string(padding, '\0');
  archive_.add(cat(local_signature, shared_fields(crc, name, local_extra), name, local_extra));
  archive_.add(contents);

  const std::string extra = record(zip64_field, u16{24}, size, size, offset);
  const std::string no_comment_disk_or_attributes(10, '\0');
  directory_ += cat(entry_signature, record(zip64_version), shared_fields(crc, name, extra),
                    no_comment_disk_or_attributes, record(see_zip64), name, extra);
  ++count_;
}

Pieces ZipWriter::finish() {
  const u64 offset = archive_.size();
  const u64 size = directory_.size();
  constexpr u32 no_disks = 0;
  // NumPy knows an empty archive by the plain end record standing first.
  if (count_ > 0) {
    archive_.add(cat(directory_, end64_signature,
                     record(u64{44}, zip64_version, zip64_version, no_disks, no_disks, count_,
                            count_, size, offset),
                     locator_signature, record(no_disks, offset + size, u32{1})));
  }
  const auto count = static_cast<u16>(std::min<u64>(count_, UINT16_MAX));
  const auto narrow = [](u64 value) { return static_cast<u32>(std::min<u64>(value, see_zip64)); };
  archive_.add(
      cat(end_signature, record(no_disks, count, count, narrow(size), narrow(offset), u16{0})));
  return std::move(archive_);
}

}  // namespace tsrun
