// The rows of tensor files; declared in rows.h.

#include <sys/mman.h>
#include <unistd.h>

#include "io/file.h"
#include "io/tensors/tensor_text.h"
#include "tools/batch/column.h"
#include "tools/batch/rows.h"

namespace tsrun::batch {
namespace {

/// A tensor that is read from its first row to its last.
class Walk {
 public:
  explicit Walk(Literal whole) : whole_(std::move(whole)) {}

  /// Also gives back the pages before that row, which keeps a mapped file out of memory.
  Literal row(std::int64_t index) {
    constexpr std::ptrdiff_t step = 1 << 20;
    const Tensor row = row_of(whole_.tensor, index);
    std::byte* start = whole_.tensor.data() + released_;
    if (row.data() - start >= 2 * step && row.dtype() != DType::String) {
      const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
      start += (page - reinterpret_cast<std::uintptr_t>(start) % page) % page;
      const std::ptrdiff_t size = (row.data() - start) / step * step;
      madvise(start, size, MADV_DONTNEED);
      released_ = start + size - whole_.tensor.data();
    }
    return {row, whole_.has_dtype};
  }

 private:
  Literal whole_;
  std::ptrdiff_t released_ = 0;
};

KeptValue kept_value(const Tensor& tensor) {
  if (tensor.dtype() == DType::String && tensor.rank() == 0)
    return {std::string(tensor.string_at(0))};
  KeptValue value{.is_json = true};
  append_json_data(value.text, tensor);
  return value;
}

class TensorRows : public RowSource {
 public:
  TensorRows(const RowInputs& inputs, const SourceOptions& options,
             const std::vector<NamedLiteral>& tensors)
      : name_(display_name(options.path)) {
    std::vector<std::string> names(tensors.size());
    std::ranges::transform(tensors, names.begin(), &NamedLiteral::name);
    kept_names_ = kept_among(names, options);
    for (const std::string& name : kept_names_) {
      const auto found = std::ranges::find(tensors, name, &NamedLiteral::name);
      if (found == tensors.end()) {
        throw Error("there is no tensor '", name, "' to keep")
            .hint(suggestion(name, names, "the tensors are"));
      }
      kept_.push_back(walk(*found));
    }
    for (const RowInput& input : inputs.all()) {
      const bool is_picked = std::ranges::count(options.picks, &input, &Pick::input) > 0;
      const auto feeds = [&](const NamedLiteral& tensor) {
        return inputs.find(tensor.name) == &input &&
               (is_picked || input.is_required ||
                std::ranges::count(options.kept, tensor.name) == 0);
      };
      const auto found = std::find_if(tensors.rbegin(), tensors.rend(), feeds);
      if (found == tensors.rend()) continue;
      fed_.push_back(walk(*found));
      fields_.push_back({&input});
    }
    inputs.require_all(fields_, "tensor", names);
    if (first_name_.empty()) throw Error("no tensor is named like an input");
  }

  bool next() override { return ++line_ <= rows_; }

  void read(Row& row) override {
    row.kept.clear();
    row.fields.clear();
    for (Walk& kept : kept_) row.kept.push_back(kept_value(kept.row(line_ - 1).tensor));
    for (std::size_t i = 0; i < fed_.size(); ++i)
      row.fields.push_back(fit_value(*fields_[i].input, fed_[i].row(line_ - 1)));
  }

  const std::vector<std::string>& kept_names() const override { return kept_names_; }
  const std::string& name() const override { return name_; }
  std::int64_t line() const override { return line_; }
  bool is_ready() override { return true; }
  std::optional<double> progress() const override {
    return static_cast<double>(line_) / static_cast<double>(rows_ + 1);
  }

 private:
  Walk walk(const NamedLiteral& named) {
    const Shape& shape = named.literal.tensor.shape();
    if (shape.empty()) {
      throw Error("'", named.name, "' is a single value, and has no rows")
          .hint("a value that all rows share goes in --feed");
    }
    if (first_name_.empty()) {
      first_name_ = named.name;
      rows_ = shape[0];
    }
    if (shape[0] != rows_) {
      throw Error("'", named.name, "' has ", counted(shape[0], "row"), ", but '", first_name_,
                  "' has ", rows_);
    }
    return Walk(named.literal);
  }

  std::string name_;
  std::vector<std::string> kept_names_;
  std::vector<Walk> kept_;
  std::vector<Walk> fed_;
  std::vector<Field> fields_;  ///< For each that is fed, its input.
  std::string first_name_;
  std::int64_t rows_ = 0;
  std::int64_t line_ = 0;
};

}  // namespace

std::unique_ptr<RowSource> tensor_rows(const RowInputs& inputs, const SourceOptions& options,
                                       const std::vector<NamedLiteral>& tensors) {
  try {
    return std::make_unique<TensorRows>(inputs, options, tensors);
  } catch (Error& error) {
    error.in_file(display_name(options.path));
    throw;
  }
}

}  // namespace tsrun::batch
