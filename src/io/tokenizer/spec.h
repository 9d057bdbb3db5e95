#pragma once

#include <functional>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "io/tokenizer/tokenizer.h"

// Reading the sections of a tokenizer.json.

namespace tsrun::tokenizer {

using Spec = nlohmann::json;

/// Tables are indexed by id.
inline constexpr std::size_t most_ids = std::size_t{1} << 22;

/// Null if it is absent.
const Spec& entry_of(const Spec& spec, const char* key);

template <class T>
T entry_or(const Spec& spec, const char* key, T fallback) {
  const Spec& entry = entry_of(spec, key);
  return entry.is_null() ? std::move(fallback) : entry.get<T>();
}

/// These throw unless it is of that kind.
const std::string& text_in(const Spec& spec);
const Spec::array_t& list_in(const Spec& spec);
std::size_t count_in(const Spec& spec);
TokenId id_in(const Spec& spec);

/// Visits a step and its type; or each step of a Sequence, which lists them under `key`; or nothing
/// for null.
void for_each_step(const Spec& spec, const char* key,
                   const std::function<void(const Spec& step, const std::string& type)>& visit);

Error unsupported_part(std::string_view name);

}  // namespace tsrun::tokenizer
