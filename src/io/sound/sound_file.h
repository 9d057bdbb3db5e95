#pragma once

#include <sndfile.h>

#include <memory>
#include <string>
#include <string_view>

#include "io/shared_library.h"

namespace tsrun {

struct SoundFileLibrary {
  SharedLibrary library{"libsndfile.so.1", "libsndfile1"};
  TSRUN_IMPORT(sf_open_virtual);
  TSRUN_IMPORT(sf_readf_float);
  TSRUN_IMPORT(sf_writef_short);
  TSRUN_IMPORT(sf_error);
  TSRUN_IMPORT(sf_strerror);
  TSRUN_IMPORT(sf_close);
};

const SoundFileLibrary& sndfile();

/// A file of libsndfile's that lies in memory.
class SoundFile {
 public:
  /// To be read. The bytes must outlive it.
  explicit SoundFile(std::string_view bytes);
  /// To be written to `out`, which is whole once this is gone.
  SoundFile(std::string& out, const SF_INFO& info);
  SoundFile(const SoundFile&) = delete;
  SoundFile& operator=(const SoundFile&) = delete;

  SNDFILE* handle() const { return handle_.get(); }
  const SF_INFO& info() const { return info_; }

 private:
  void open(int mode);
  sf_count_t seek(sf_count_t offset, int from);
  sf_count_t read(void* to, sf_count_t count);
  sf_count_t write(const void* from, sf_count_t count);

  std::string_view bytes_;
  std::string* out_ = nullptr;
  sf_count_t at_ = 0;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, decltype(&sf_close)> handle_{nullptr, sndfile().sf_close};
};

}  // namespace tsrun
