#include "cli/instruments.h"

#include "cli/outputs.h"
#include "cli/rank_setup.h"
#include "cli/setup.h"
#include "core/current_error.h"
#include "io/file.h"
#include "tools/profile/reports.h"

namespace tsrun::cli {
namespace {

using Writer = std::string (*)(const Profile&);

Writer writer_for(const std::string& path) {
  const std::string name = lower_case(path);
  if (name.ends_with(".trace.json")) return to_trace;
  if (name.ends_with(".json")) return static_cast<Writer>(to_json);
  if (name.ends_with(".html")) return static_cast<Writer>(to_html);
  throw Error("a profile is written as .json, .trace.json or .html").in_file(path);
}

KernelOrder order_named(const std::string& name) {
  return name == "fastest"     ? KernelOrder::Fastest
         : name == "execution" ? KernelOrder::Execution
                               : KernelOrder::Slowest;
}

}  // namespace

Instruments::Instruments(const Options& options, const Console& console)
    : options_(options),
      console_(console),
      context_(device_options(options, console)),
      debugger_(
          {options.check_numerics, options.watched, options.breaks, options.dump},
          {console.err, [&console](const Error& error) { console.report(error); }, console.ask}) {
  if (context_.devices.options().profile) profiler_.emplace();
}

SessionOptions Instruments::session_options(const Graph& graph) {
  SessionOptions session = cli::session_options(options_, console_);
  session.profiler = profiler();
  session.inspection = debugger_.inspection_of(graph);
  return session;
}

int Instruments::run(const std::function<int()>& command) {
  for (const std::string& path : options_.profile_files) writer_for(path);
  if (!follows(console_)) reserve_outputs(options_);
  int code = exit_code::success;
  try {
    code = command();
    debugger_.warn_of_unmatched_patterns();
  } catch (const StoppedAtBreak&) {
    code = exit_code::success;
  } catch (const std::exception&) {
    try {
      debugger_.write_dump();
      if (profiler_ && current_error().kind() == Error::Kind::Runtime) report_profile();
    } catch (const std::exception&) {
      console_.report(current_error());
    }
    throw;
  }
  if (profiler_) report_profile();
  debugger_.write_dump();
  return code;
}

void Instruments::report_profile() {
  Profile profile = profile_of(*profiler_, context_, order_named(options_.profile_order));
  profile.title = display_name(options_.arguments[0]);
  profile.curves = curves;
  const Room room = options_.profile_all ? Room() : Room::on_terminal(console_.err_columns);
  if (options_.profile || options_.profile_files.empty()) console_.err(to_text(profile, room));
  for (const std::string& path : options_.profile_files)
    write_file(path, {writer_for(path)(profile)});
}

}  // namespace tsrun::cli
