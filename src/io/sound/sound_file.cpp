#include "io/sound/sound_file.h"

#include <mutex>

#include "core/error.h"

namespace tsrun {

const SoundFileLibrary& sndfile() {
  static const SoundFileLibrary loaded;
  return loaded;
}

SoundFile::SoundFile(std::string_view bytes) : bytes_(bytes) { open(SFM_READ); }

SoundFile::SoundFile(std::string& out, const SF_INFO& info) : out_(&out), info_(info) {
  open(SFM_WRITE);
}

void SoundFile::open(int mode) {
  static constexpr auto own = [](void* self) { return static_cast<SoundFile*>(self); };
  SF_VIRTUAL_IO access = {
      [](void* self) -> sf_count_t { return std::ssize(own(self)->bytes_); },
      [](sf_count_t offset, int from, void* self) { return own(self)->seek(offset, from); },
      [](void* to, sf_count_t count, void* self) { return own(self)->read(to, count); },
      [](const void* from, sf_count_t count, void* self) { return own(self)->write(from, count); },
      [](void* self) { return own(self)->at_; }};
  // The library keeps the cause of a failure to open in one place for all threads.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  handle_.reset(sndfile().sf_open_virtual(&access, mode, &info_, this));
  if (!handle_) throw Error("cannot open the sound: ", sndfile().sf_strerror(nullptr));
}

sf_count_t SoundFile::seek(sf_count_t offset, int from) {
  const sf_count_t start = from == SEEK_CUR ? at_ : from == SEEK_END ? std::ssize(bytes_) : 0;
  if (offset < -start || offset > INT64_MAX - start) return -1;
  return at_ = start + offset;
}

sf_count_t SoundFile::read(void* to, sf_count_t count) {
  if (at_ >= std::ssize(bytes_) || count < 0) return 0;
  const auto copied = static_cast<sf_count_t>(bytes_.copy(static_cast<char*>(to), count, at_));
  at_ += copied;
  return copied;
}

sf_count_t SoundFile::write(const void* from, sf_count_t count) {
  if (at_ > std::ssize(*out_)) out_->resize(at_);
  bytes_ = out_->replace(at_, count, static_cast<const char*>(from), count);
  at_ += count;
  return count;
}

}  // namespace tsrun
