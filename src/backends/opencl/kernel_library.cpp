#include "backends/opencl/kernel_library.h"

#include <map>
#include <unordered_set>

namespace tsrun::opencl {

void KernelLibrary::add(std::span<const KernelSource* const> sources) {
  forget_oldest();
  std::unordered_set<std::string_view> seen;
  std::vector<const KernelSource*> missing;
  for (const KernelSource* source : sources) {
    if (!by_text_.contains(source->text) && seen.insert(source->text).second)
      missing.push_back(source);
  }
  missing = load(missing);
  if (!missing.empty()) compile(missing);
}

std::vector<const KernelSource*> KernelLibrary::load(std::span<const KernelSource* const> sources) {
  std::vector<const KernelSource*> missing;
  std::map<std::string, std::vector<const KernelSource*>> by_program;
  for (const KernelSource* source : sources) {
    const std::optional<std::string> program = cache_.program_with(*source);
    (program ? by_program[*program] : missing).push_back(source);
  }
  for (const auto& [name, found] : by_program) {
    const std::optional<std::string> binary = cache_.binary_of(name);
    if (Owned<cl_program> program = binary ? queue_.from_binary(*binary) : nullptr) {
      keep(std::move(program), found);
      counts_.loaded_kernels += std::ssize(found);
    } else {
      missing.insert(missing.end(), found.begin(), found.end());
    }
  }
  return missing;
}

void KernelLibrary::compile(const std::vector<const KernelSource*>& sources) {
  listener_(sources.size());
  const std::unique_ptr<Listener, void (*)(Listener*)> ending(&listener_,
                                                              [](Listener* tell) { (*tell)(0); });
  const std::vector<Sources> shares = helpers_.share(sources);
  std::vector<std::unique_ptr<ChildProcess>> helping;
  for (const Sources& share : std::span(shares).subspan(1))
    helping.push_back(helpers_.start(share));
  compile_here(shares[0]);
  for (std::size_t i = 0; i < helping.size(); ++i) {
    const std::string binary = helping[i]->succeeds() ? helping[i]->output() : "";
    if (Owned<cl_program> program = binary.empty() ? nullptr : queue_.from_binary(binary)) {
      cache_.store(shares[i + 1], binary);
      keep(std::move(program), shares[i + 1]);
      ++counts_.helpers;
    } else {
      compile_here(shares[i + 1]);
    }
  }
  ++counts_.builds;
  counts_.compiled_kernels += std::ssize(sources);
}

void KernelLibrary::compile_here(const Sources& sources) {
  Owned<cl_program> program = queue_.from_source(program_text(sources), newest_ptx(sources));
  if (const std::string binary = cache_.is_on() ? binary_of(program.get()) : ""; !binary.empty())
    cache_.store(sources, binary);
  keep(std::move(program), sources);
}

void KernelLibrary::keep(Owned<cl_program> program, std::span<const KernelSource* const> sources) {
  for (const KernelSource* source : sources) by_text_.emplace(source->text, program.get());
  programs_.push_back(std::move(program));
}

/// A process may run thousands of models. A launch keeps its own program alive.
void KernelLibrary::forget_oldest() {
  constexpr std::size_t most_programs = 128;
  for (; programs_.size() > most_programs; programs_.pop_front())
    std::erase_if(by_text_, [&](const auto& entry) { return entry.second == programs_[0].get(); });
}

}  // namespace tsrun::opencl
