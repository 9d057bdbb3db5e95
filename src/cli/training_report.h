#pragma once

#include <fstream>

#include "cli/options.h"
#include "cli/progress.h"
#include "training/trainer.h"

namespace tsrun::cli {

/// The progress bar, a line on standard output for each epoch, and the metrics file.
class TrainingReport : public TrainingObserver {
 public:
  TrainingReport(const Options& options, const Console& console, const TrainingPosition& start,
                 std::int64_t rows, std::int64_t batch_size);

  bool after_step(const TrainingPosition& position, std::optional<double> loss) override;
  void after_epoch(std::int64_t epoch, std::int64_t steps, const Metrics& training,
                   const Metrics& held_out) override;

 private:
  void open_metrics();
  void write_metrics(const std::string& lines);

  const Options& options_;
  const Console& console_;
  TrainingPosition start_;
  double all_steps_;  ///< That this run will take.
  ProgressLine progress_;
  Stopwatch since_start_;
  Stopwatch since_epoch_;
  std::ofstream metrics_;
};

}  // namespace tsrun::cli
