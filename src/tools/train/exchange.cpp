#include "tools/train/exchange.h"

#include "ir/algebra.h"

namespace tsrun {
namespace {

std::int64_t first_row_of(std::int64_t rank, const Ranks& ranks, std::int64_t rows) {
  return divide_up(rank * rows, ranks.count());
}

/// A host call that the other ranks take part in. It counts as an effect, so that no rank runs it
/// less often than another. `fill` gets the same tensor for the result each time.
Value emit_collective(ExchangeLog& log, std::string name, Value own, const TensorType& type,
                      std::function<void(const Tensor& own, Tensor& result)> fill) {
  const auto run = [&log, fill = std::move(fill),
                    result = Tensor(type)](const std::vector<Tensor>& inputs) {
    return log.exchange([&] {
      Tensor filled = result;
      fill(inputs[0], filled);
      return filled;
    });
  };
  return own.builder().emit(
      prim::Host{std::move(name), type, std::make_shared<prim::Host::Function>(run),
                 prim::Host::Effect::Other},
      {own});
}

}  // namespace

void ExchangeLog::begin_run(bool may_start_again) {
  is_recording_ = may_start_again;
  results_.clear();
  replayed_ = 0;
}

Tensor ExchangeLog::exchange(const std::function<Tensor()>& meet) {
  if (!is_recording_) return meet();
  if (replayed_ == results_.size()) results_.push_back(meet().clone());
  return results_[replayed_++];
}

Exchange::Exchange(Ranks& ranks, ExchangeLog& log, std::int64_t rows)
    : ranks_(ranks),
      log_(log),
      rows_(rows),
      first_(first_row_of(ranks.rank(), ranks, rows)),
      count_(first_row_of(ranks.rank() + 1, ranks, rows) - first_) {}

Dims Exchange::own_shape(Dims whole, Holding held) const {
  if (held.is_rows()) whole[held.axis] = whole[held.axis] / rows_ * count_;
  return whole;
}

Value Exchange::own_rows(Value whole, Holding wanted) const {
  Dims apart = whole.shape();
  const Dim rounds = apart[wanted.axis] / (rows_ * wanted.run);
  apart[wanted.axis] = apart[wanted.axis] / rounds;
  apart.insert(apart.begin() + wanted.axis, rounds);
  const Value own =
      slice_axis(reshape(whole, apart), wanted.axis + 1, first_ * wanted.run, count_ * wanted.run);
  return reshape(own, own_shape(whole.shape(), wanted));
}

Value Exchange::own_rows_of_feed(Value feed) const {
  const TensorType type{feed.dtype(), own_shape(feed.shape(), Holding::rows(0)).fixed()};
  const auto cut = [type, offset = feed.type().bytes().fixed() / rows_ *
                                   first_](const std::vector<Tensor>& inputs) {
    const std::shared_ptr<std::byte>& all = inputs[0].storage();
    return Tensor(type, {all, all.get() + offset});
  };
  return feed.builder().emit(
      prim::Host{"own_rows", type, std::make_shared<prim::Host::Function>(cut)}, {feed});
}

Value Exchange::whole(Value own, Holding held, const Shape& shape, std::int64_t occasion) const {
  if (held.is_rows()) {
    const std::int64_t pieces =
        element_count(part_of(shape, 0, held.axis + 1)) / (rows_ * held.run);
    return joined_from_all(own, shape, pieces, occasion);
  }
  if (held.reduction != Reduction::Sum || !can_add_up(own.dtype())) {
    const Value all = joined_from_all(own, joined({ranks_.count()}, shape), 1, occasion);
    return reduce(held.reduction, all, {0});
  }
  return emit_collective(log_, "all_reduce", own, own.type().fixed(),
                         [&ranks = ranks_, occasion](const Tensor& part, Tensor& total) {
                           ranks.add_up(occasion, part, total);
                         });
}

/// Each rank's elements are cut into that many equal pieces. The result has all the first pieces,
/// then all the second ones, and so on.
Value Exchange::joined_from_all(Value own, const Shape& shape, std::int64_t pieces,
                                std::int64_t occasion) const {
  const auto join_pieces = [&ranks = ranks_, pieces, occasion](const Tensor& part, Tensor& result) {
    const std::vector<std::string> all =
        ranks.gather_at(occasion, {reinterpret_cast<const char*>(part.data()), part.bytes()});
    char* next = reinterpret_cast<char*>(result.data());
    for (std::int64_t piece = 0; piece < pieces; ++piece) {
      for (const std::string& bytes : all) {
        const std::size_t size = bytes.size() / pieces;
        next += bytes.copy(next, size, piece * size);
      }
    }
  };
  return emit_collective(log_, "all_gather", own, {own.dtype(), shape}, join_pieces);
}

}  // namespace tsrun
