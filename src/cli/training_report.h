#pragma once

#include <fstream>

#include "cli/progress.h"
#include "cli/train_arguments.h"
#include "tools/profile/curves.h"
#include "tools/train/trainer.h"

namespace tsrun::cli {

/// The progress bar, a line on standard output for each epoch, the curves and the metrics file.
class TrainingReport : public TrainingObserver {
 public:
  TrainingReport(const TrainArguments& options, const Console& console,
                 const TrainingPosition& start, std::int64_t rows, std::int64_t batch_size,
                 Curves& curves);

  /// Runs the trainer, and gives whether it came to its end.
  bool follow(Trainer& trainer);

  bool after_step(const TrainingPosition& position, std::optional<Loss> loss) override;
  void after_epoch(std::int64_t epoch, std::int64_t steps, const Metrics& training,
                   const Metrics& held_out) override;

 private:
  bool draws_metrics() const;
  void draw_metrics();
  Curve& curve(const std::string& name, const std::string& metric);
  void write_metrics(const std::string& line);

  const TrainArguments& options_;
  const Console& console_;
  Curves& curves_;
  TrainingPosition start_;
  double all_steps_;  ///< That this run will take.
  ProgressLine progress_;
  Stopwatch since_start_;
  Stopwatch since_epoch_;
  Stopwatch since_drawing_;
  std::ofstream metrics_;
};

}  // namespace tsrun::cli
