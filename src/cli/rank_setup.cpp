#include "cli/rank_setup.h"

#include "io/file.h"
#include "runtime/placement_log.h"
#include "tools/ranks/shared_input.h"

namespace tsrun::cli {
namespace {

/// For FILE, NAME=@FILE and NAME=@FILE:KEY.
bool feeds_from_standard_input(const std::string& argument) {
  const std::size_t equals = argument.find('=');
  if (equals == std::string::npos)
    return is_standard_input(argument.substr(argument.starts_with('@') ? 1 : 0));
  if (argument[equals + 1] != '@') return false;
  return is_standard_input(split(argument.substr(equals + 2), ':')[0]);
}

bool reads_standard_input_whole(const Options& options,
                                std::vector<std::vector<std::string>> lists) {
  lists.push_back(options.feeds);
  for (const std::vector<std::string>& feeds : lists) {
    if (std::ranges::any_of(feeds, feeds_from_standard_input)) return true;
  }
  return is_standard_input(options.arguments[0]) || is_standard_input(options.restore) ||
         std::ranges::any_of(options.feed_files, is_standard_input);
}

}  // namespace

bool follows(const Console& console) { return console.ranks != nullptr && !console.ranks->leads(); }

void adapt_to_rank(Options& options, const Console& console) {
  if (console.ranks == nullptr) return;
  if (options.threads == 0) options.threads = console.ranks->seat().threads;
  if (console.ranks->leads()) return;
  options.save.clear();
  options.dump.clear();
  options.profile = false;
  options.profile_files.clear();
  options.profile_order.clear();
}

void share_standard_input(const Options& options, std::vector<std::vector<std::string>> more_feeds,
                          const Console& console) {
  if (console.ranks != nullptr && reads_standard_input_whole(options, std::move(more_feeds)))
    copy_standard_input(*console.ranks);
}

void take_seat(const Console& console, Context& context, SessionOptions& settings) {
  if (console.ranks == nullptr) return;
  context.devices.set_turn(console.ranks->seat().on_host);
  settings.on_failed_device = [&console](const Error& error) {
    console.err_of_rank(cat("tsrun: warning: rank ", console.ranks->rank(), ": ",
                            printable(error.message()), "; the CPU takes over\n"));
  };
  if (!settings.on_new_plan) return;
  settings.on_new_plan = [&console](const Plan& plan) {
    std::string text;
    for (const std::string& line : split(placement_log(plan), '\n')) {
      if (!line.empty()) text += cat("rank ", console.ranks->rank(), ": ", line, "\n");
    }
    console.err_of_rank(text);
  };
}

}  // namespace tsrun::cli
