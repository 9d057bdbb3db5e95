#include "tools/batch/group.h"

namespace tsrun::batch {

Group::Group(const std::vector<Field>& fields) {
  for (const Field& field : fields) {
    form_.parts.push_back({field.input, field.value.type(), field.has_batch_axis});
    columns_.emplace_back(field.value.type());
  }
}

Group::Group(const RowRun& run, std::int64_t number) : numbers_{number}, run_rows_(run.rows) {
  for (const Field& field : run.fields) {
    form_.parts.push_back({field.input, field.value.type(), field.has_batch_axis});
    columns_.emplace_back(field.value.type(), run.elements[columns_.size()]);
  }
}

bool Group::takes(const std::vector<Field>& fields) const {
  return run_rows_ == 0 &&
         std::ranges::equal(form_.parts, fields, [](const Form::Part& part, const Field& field) {
           return part.input == field.input && part.has_batch_axis == field.has_batch_axis &&
                  part.type == field.value.type();
         });
}

std::size_t Group::add(const std::vector<Field>& fields, std::int64_t number) {
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < fields.size(); ++i) bytes += columns_[i].add(fields[i].value);
  numbers_.push_back(number);
  return bytes;
}

}  // namespace tsrun::batch
