#pragma once

#include "io/text/json_writer.h"
#include "tools/diff/comparison.h"
#include "tools/report/page.h"

// The parts of the reports that only a comparison over rows has.

namespace tsrun {

/// What follows an output's type, with a line for its worst rows.
std::string likeness_text(const OutputDrift& output, const std::string& rows);
/// The first few, unless it `lists_all`.
std::string added_errors_text(const std::vector<AddedError>& errors, bool lists_all);

void add_likeness(JsonObject& object, const Likeness& likeness, const std::string& rows);
std::vector<JsonObject> added_errors_json(const std::vector<AddedError>& errors);

void add_rows_to(Page& page, const Comparison& comparison);

}  // namespace tsrun
