#pragma once

#include "io/text/json_writer.h"
#include "io/text/table.h"
#include "tools/profile/profile.h"

namespace tsrun {

/// The totals, and then tables for a terminal. In a limited room, repeated layers are folded and
/// long tables end in a line for the rest.
std::string to_text(const Profile& profile, Room room);

std::string to_json(const Profile& profile);
JsonObject json_of(const Profile& profile);
std::vector<JsonObject> json_of(const Curves& curves);

/// In Chrome's trace event format.
std::string to_trace(const Profile& profile);

/// Pages that need no other file.
std::string to_html(const Profile& profile);
std::string to_html(const std::string& title, const Curves& curves);

}  // namespace tsrun
