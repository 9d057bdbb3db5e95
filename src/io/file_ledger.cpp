#include "io/file_ledger.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "core/error.h"
#include "io/file.h"

namespace tsrun {
namespace {

/// The same under every name and link.
using FileId = std::pair<dev_t, ino_t>;

/// Only regular files have contents to lose.
std::optional<FileId> id_of(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileId(status.st_dev, status.st_ino);
}

/// A flag that the worker processes of a command share with it.
std::shared_ptr<bool> shared_flag() {
  void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<bool*>(page), [](bool* flag) { munmap(flag, 1); }};
}

struct ReservedOutput {
  std::string option;
  std::string path;
  FileRole role;
  std::shared_ptr<bool> is_input;  ///< Null if there was no file to lose.
};

/// Files are kept by path too, because a new file may get the number of one that was replaced.
struct Ledger {
  std::mutex mutex;
  std::map<FileId, std::set<std::pair<std::string, FileRole>>> reads;
  std::vector<ReservedOutput> outputs;
};

std::optional<Ledger> ledger;
thread_local FileRole current_role = FileRole::Plain;

bool is_kept() { return ledger && current_role != FileRole::Exempt; }

bool clashes_with(FileRole other) { return other == FileRole::Plain || other != current_role; }

Error also_an_input(const std::string& output, const std::string& input) {
  const std::string other_name = input == output         ? ""
                                 : input == "/dev/stdin" ? ", as standard input"
                                                         : cat(", as '", input, "'");
  return Error("the output '", output, "' is also an input", other_name)
      .as(Error::Kind::Missing)
      .hint("a file that the command reads is never replaced; write to another one");
}

bool is_stream(const std::string& path) {
  struct stat status = {};
  return path == "-" || path == "/dev/stdout" || path == "/dev/stderr" ||
         (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode));
}

}  // namespace

InRole::InRole(FileRole role) : outer_(current_role) {
  if (outer_ != FileRole::Exempt) current_role = role;
}

InRole::~InRole() { current_role = outer_; }

FileLedger::FileLedger() { ledger.emplace(); }

FileLedger::~FileLedger() { ledger.reset(); }

void reserve_output(std::string_view option, const std::string& path) {
  if (!is_kept() || is_stream(path)) return;
  check_replaceable(path);
  const std::optional<FileId> id = id_of(path);
  const std::lock_guard lock(ledger->mutex);
  for (const ReservedOutput& other : ledger->outputs) {
    if (id ? id == id_of(other.path) : real_path(other.path) == real_path(path))
      throw Error(other.option, " and ", option, " name the same file").in_file(path);
  }
  ledger->outputs.push_back(
      {std::string(option), path, current_role, id ? shared_flag() : nullptr});
}

void note_read(const std::string& path) {
  const std::string name = path == "-" ? "/dev/stdin" : path;
  const std::optional<FileId> id = is_kept() ? id_of(name) : std::nullopt;
  if (!id) return;
  const std::lock_guard lock(ledger->mutex);
  ledger->reads[*id].emplace(name, current_role);
  for (const ReservedOutput& output : ledger->outputs) {
    if (!output.is_input || !clashes_with(output.role) || id_of(output.path) != id) continue;
    *output.is_input = true;
    throw also_an_input(output.path, name);
  }
}

void check_replaceable(const std::string& path) {
  const std::optional<FileId> id = is_kept() && !is_stream(path) ? id_of(path) : std::nullopt;
  if (!id) return;
  const std::lock_guard lock(ledger->mutex);
  if (const auto reads = ledger->reads.find(*id); reads != ledger->reads.end()) {
    for (const auto& [input, role] : reads->second) {
      if (clashes_with(role) && id_of(input) == id) throw also_an_input(path, input);
    }
  }
  for (const ReservedOutput& output : ledger->outputs) {
    if (output.path == path && output.is_input && *output.is_input) throw also_an_input(path, path);
  }
}

bool has_read(const std::string& path) {
  const std::optional<FileId> id = ledger ? id_of(path) : std::nullopt;
  if (!id) return false;
  const std::lock_guard lock(ledger->mutex);
  return ledger->reads.contains(*id);
}

std::size_t count_files_read() {
  if (!ledger) return 0;
  const std::lock_guard lock(ledger->mutex);
  return ledger->reads.size();
}

}  // namespace tsrun
