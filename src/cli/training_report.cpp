#include "cli/training_report.h"

#include <charconv>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <utility>

#include "cli/interruption.h"
#include "io/file.h"
#include "io/file_ledger.h"
#include "io/text/json_writer.h"
#include "tools/profile/reports.h"
#include "tools/ranks/ranks.h"

namespace tsrun::cli {
namespace {

std::string four_digits(double number) { return significant(number, 4); }

void add_metric(JsonObject& line, const std::string& key, double value) {
  if (std::isfinite(value)) {
    line.add(key, value);
  } else {
    line.add(key, std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
  }
}

/// The lines of a metrics file up to that epoch. Later ones are about to be made again.
std::string lines_until(const std::string& path, std::int64_t last_epoch) {
  constexpr std::string_view start = R"({"epoch": )";
  std::string kept;
  for (const std::string& line : split(read_file(path).view(), '\n')) {
    std::int64_t epoch = 0;
    if (line.starts_with(start))
      std::from_chars(line.data() + start.size(), line.data() + line.size(), epoch);
    if (!line.empty() && epoch <= last_epoch) kept += line + "\n";
  }
  return kept;
}

/// A signal reaches the ranks at different times, or only one. They must stop after the same step.
bool is_interrupted(Ranks* ranks) {
  if (ranks == nullptr) return Interruption::received() != 0;
  for (const std::string& signal : ranks->gather(cat(Interruption::received()))) {
    if (signal == "0") continue;
    Interruption::note(std::stoi(signal));
    return true;
  }
  return false;
}

}  // namespace

TrainingReport::TrainingReport(const TrainArguments& options, const Console& console,
                               const TrainingPosition& start, std::int64_t rows,
                               std::int64_t batch_size, Curves& curves)
    : options_(options),
      console_(console),
      curves_(curves),
      start_(start),
      all_steps_(static_cast<double>(options.epochs - start.epoch) *
                     static_cast<double>(divide_up(rows, batch_size)) -
                 static_cast<double>(divide_up(start.row, batch_size))),
      progress_(console) {
  if (options.most_steps > 0)
    all_steps_ = std::min(all_steps_, static_cast<double>(options.most_steps - start.steps));
}

bool TrainingReport::follow(Trainer& trainer) {
  bool is_complete = false;
  try {
    is_complete = trainer.run(*this);
  } catch (const Error&) {
    draw_metrics();  // They show how it went wrong.
    throw;
  }
  draw_metrics();
  return is_complete;
}

bool TrainingReport::draws_metrics() const { return has_extension(options_.metrics, {".html"}); }

void TrainingReport::draw_metrics() {
  if (!draws_metrics() || curves_.empty()) return;
  write_file(options_.metrics, {to_html(display_name(options_.arguments[0]), curves_)});
  since_drawing_ = {};
}

Curve& TrainingReport::curve(const std::string& name, const std::string& metric) {
  const auto found = std::ranges::find_if(
      curves_, [&](const Curve& one) { return one.name() == name && one.metric() == metric; });
  return found != curves_.end() ? *found : curves_.emplace_back(name, metric);
}

bool TrainingReport::after_step(const TrainingPosition& position, std::optional<Loss> loss) {
  if (loss) curve("batches", std::string(loss->name)).add(position.steps, loss->of_batch);
  if (progress_.is_due()) {
    const auto done = static_cast<double>(position.steps - start_.steps);
    const double rate = done / since_start_.milliseconds() * 1000;
    progress_.draw(
        cat("epoch ", std::min(position.epoch + 1, options_.epochs), "/", options_.epochs),
        done / all_steps_,
        cat(loss ? cat("loss ", four_digits(loss->so_far), "  ") : "",
            fixed(rate, rate < 100 ? 1 : 0), " steps/s  ", clock_time((all_steps_ - done) / rate),
            " left"));
  }
  return !is_interrupted(console_.ranks);
}

void TrainingReport::after_epoch(std::int64_t epoch, std::int64_t steps, const Metrics& training,
                                 const Metrics& held_out) {
  const double seconds = std::round(std::exchange(since_epoch_, {}).milliseconds() * 1000) / 1e6;
  JsonObject json;
  json.add("epoch", epoch).add("step", steps);
  std::string text = cat("epoch ", epoch, "/", options_.epochs);
  for (const Metrics* metrics : {&training, &held_out}) {
    for (const auto& [name, value] : *metrics) {
      const std::string key = metric_key(name, metrics == &held_out);
      add_metric(json, key, value);
      curve(metrics == &held_out ? "held out" : "training", name).add(steps, value);
      text += cat("  ", printable(key), " ", four_digits(value));
    }
  }
  const std::string line = json.add("seconds", seconds).text() + "\n";
  progress_.clear();
  const bool prints_json = options_.format == "json" || options_.metrics == "-";
  console_.out(prints_json ? line : cat(text, "  (", fixed(seconds, 2), " s)\n"));
  constexpr double milliseconds_between_drawings = 2000;
  if (since_drawing_.milliseconds() > milliseconds_between_drawings) draw_metrics();
  if (!options_.metrics.empty() && options_.metrics != "-" && !draws_metrics()) write_metrics(line);
}

/// The old file stays until there is a line to replace it with. Later lines are appended.
void TrainingReport::write_metrics(const std::string& line) {
  if (!metrics_.is_open()) {
    const InRole role(FileRole::Metrics);
    std::error_code ignored;
    const bool has_old = std::filesystem::is_regular_file(options_.metrics, ignored);
    if (has_old) {
      write_file(options_.metrics,
                 {start_.steps > 0 ? lines_until(options_.metrics, start_.epoch) : "", line});
    }
    metrics_.open(options_.metrics, std::ios::app);
    if (has_old) return;
  }
  if (metrics_ << line << std::flush) return;
  throw Error("cannot write: ", system_reason(errno))
      .in_file(options_.metrics)
      .as(Error::Kind::Runtime);
}

}  // namespace tsrun::cli
