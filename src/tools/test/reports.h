#pragma once

#include <span>

#include "tools/test/result.h"

namespace tsrun {

/// "3 passed, 1 failed", and the other counts that are not 0.
std::string summary_of(std::span<const CaseResult> results);

/// For people: a line, and after it the failures and the command.
std::string to_text(const CaseResult& result, bool names_device, bool colours);

std::string to_json(std::span<const CaseResult> results);

/// As Markdown or HTML, for a pull request.
void write_report(std::span<const CaseResult> results, const std::string& path);

/// See github_annotation().
std::string annotations_for(const CaseResult& result);

/// With a suite for each run of results from one file.
std::string to_junit(std::span<const CaseResult> results);

}  // namespace tsrun
