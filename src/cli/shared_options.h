#pragma once

#include "cli/command.h"

// The options that several commands take.

namespace tsrun::cli {

/// It takes one value each time, so that it cannot swallow the model's name.
CLI::Option* add_repeatable(CLI::App& app, const std::string& names,
                            std::vector<std::string>& values, const std::string& kind,
                            const std::string& help);
/// The one argument that is no option.
void add_subject(CLI::App& app, Options& o, const std::string& name, const std::string& help);
void add_format(CLI::App& app, Options& o, const std::vector<std::string>& formats);
void add_feed_options(CLI::App& app, Options& o, const std::string& group = "Feeds");
/// For the commands that always make random feeds, and only accept the flag.
void add_implied_random_feeds(CLI::App& app, Options& o, const std::string& group);
/// With `several`, --device is repeatable, and goes there.
void add_device_options(CLI::App& app, Options& o, std::vector<std::string>* several = nullptr);
void add_checkpoint_options(CLI::App& app, Options& o, bool saves);
/// What describes one run, apart from its feeds.
void add_run_options(CLI::App& app, Options& o, const std::string& group);
void add_debugging_options(CLI::App& app, Options& o, bool can_break = true);
/// Those of a run, its feeds, its devices and its profile.
void add_evaluation_options(CLI::App& app, Options& o);
void add_limit_options(CLI::App& app, Options& o);

}  // namespace tsrun::cli
