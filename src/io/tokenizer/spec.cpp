#include "io/tokenizer/spec.h"

#include "core/unicode.h"

namespace tsrun::tokenizer {

const Spec& entry_of(const Spec& spec, const char* key) {
  static const Spec absent;
  const auto found = spec.find(key);
  return found != spec.end() ? *found : absent;
}

const std::string& text_in(const Spec& spec) { return spec.get_ref<const std::string&>(); }

const Spec::array_t& list_in(const Spec& spec) { return spec.get_ref<const Spec::array_t&>(); }

std::size_t count_in(const Spec& spec) {
  if (!spec.is_number_unsigned()) throw Error("a count or an id must be a whole number from 0");
  return spec.get<std::size_t>();
}

TokenId id_in(const Spec& spec) {
  if (count_in(spec) >= most_ids)
    throw Error("the id ", count_in(spec), " is past the limit of ", most_ids, " tokens");
  return spec.get<TokenId>();
}

void for_each_step(const Spec& spec, const char* key,
                   const std::function<void(const Spec&, const std::string&)>& visit) {
  constexpr int most_steps = 64;
  std::vector<const Spec*> stack = {&spec};
  for (int steps = 0; !stack.empty(); ++steps) {
    if (steps == most_steps) throw Error("it has more steps than the limit of ", most_steps);
    const Spec& step = *stack.back();
    stack.pop_back();
    if (step.is_null()) continue;
    const std::string& type = text_in(step.at("type"));
    if (type != "Sequence") {
      visit(step, type);
      continue;
    }
    const Spec::array_t& inner = list_in(step.at(key));
    for (std::size_t i = inner.size(); i-- > 0;) stack.push_back(&inner[i]);
  }
}

Error unsupported_part(std::string_view name) {
  return Error("'", abridged(name), "' is not supported");
}

}  // namespace tsrun::tokenizer
