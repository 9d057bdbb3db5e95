#pragma once

#include "tools/test/campaign.h"
#include "tools/test/workers.h"

namespace tsrun {

/// Every `stride`th case of one file on one device, from `first` on.
struct Portion {
  using Message = Workers::Message;

  std::int64_t suite;
  std::int64_t device;
  std::int64_t first;
  std::int64_t stride;
  std::set<std::int64_t> done;  ///< By a worker that was then lost.

  /// Whether it speaks for the file as a whole.
  bool leads() const { return first == 0 && done.empty(); }

  Message pack() const {
    Message message = {cat(suite), cat(device), cat(first), cat(stride)};
    for (const std::int64_t index : done) message.push_back(cat(index));
    return message;
  }
  static Portion unpack(const Message& m) {
    Portion portion{std::stoll(m[0]), std::stoll(m[1]), std::stoll(m[2]), std::stoll(m[3])};
    for (std::size_t i = 4; i < m.size(); ++i) portion.done.insert(std::stoll(m[i]));
    return portion;
  }
};

/// What a worker does with a portion. The first part of each message says what the others are:
///     refusal  the error, for a device that is absent
///     suite    the model, and how many cases pass the filters
///     start    the case's index, name and selector, and whether it has been rewritten
///     later    nothing: the case starts again once it is rewritten
///     end      its log, and then three parts for each failure
Workers::Serve portion_server(const Campaign& campaign, int threads);

}  // namespace tsrun
