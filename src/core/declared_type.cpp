#include "core/declared_type.h"

#include "core/text.h"

namespace tsrun {

std::string DeclaredType::text() const {
  if (!shape) return cat(dtype);
  std::vector<std::string> sizes;
  for (const Dimension& axis : *shape) {
    sizes.push_back(axis.size ? cat(*axis.size) : axis.name.empty() ? "?" : axis.name);
  }
  return cat(dtype, "[", join(sizes), "]");
}

}  // namespace tsrun
