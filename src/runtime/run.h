#pragma once

#include "runtime/owned_initials.h"
#include "runtime/session.h"

namespace tsrun {

/// The inputs of one run, and what it has found out so far about its guards and sizes.
class Session::Run {
 public:
  Run(Session& session, const std::vector<Feed>& feeds)
      : types(session.types_of(feeds)),
        session_(session),
        feeds_(feeds),
        converted_(feeds.size()) {}

  Block operator()(const prim::Input& input, int device);

  /// Goes on under a signature. What it found under another is of no use there.
  void adopt(const Signature& signature, const Bindings& feed_sizes);
  /// Whether the guards of `lowered` hold. Those that it shares with others of its signature are
  /// computed once.
  bool passes(const Lowered& lowered);
  /// Computes the next guard. False if a check in its plan fails.
  bool add_guard(std::vector<Condition> size_guards, const std::shared_ptr<Plan>& plan);

  const Tensor& feed(std::size_t index);

  std::vector<FeedType> types;
  std::vector<ValueGuard> guards;
  Bindings sizes;
  /// In place of the step: one for each row.
  std::optional<Tensor> steps;
  /// Whether the plan that is fed may update variables in place.
  bool donates_variables = false;
  /// Whether a check in a guard's plan has failed. Then no lowering with symbols will serve.
  bool has_failed_check = false;
  /// Null until such a variable is needed.
  std::unique_ptr<OwnedInitials> owned_initials;

 private:
  Session& session_;
  const std::vector<Feed>& feeds_;
  std::vector<std::optional<Tensor>> converted_;
  const Signature* adopted_ = nullptr;
  std::optional<Signature> signature_;  ///< That of its guards.
  std::map<std::size_t, Stored> carried_;
};

}  // namespace tsrun
