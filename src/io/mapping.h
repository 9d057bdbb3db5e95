#pragma once

#include "io/descriptor.h"
#include "io/file.h"

namespace tsrun {

/// The deleter of the Bytes of a mapped file.
struct Unmap {
  std::byte* start;
  std::size_t size;
  std::shared_ptr<Descriptor> file;  ///< Kept open only for large_data.h.

  void operator()(std::byte* memory) const;
};

/// Without data if the file cannot be mapped. It is read-only, since its readers share it.
Bytes map_whole(int descriptor, std::size_t size);

/// What read_file() gives for a file that is open already.
Bytes read_descriptor(int descriptor, const std::string& path);

}  // namespace tsrun
