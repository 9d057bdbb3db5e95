#include "io/parquet/arrow/cells.h"

#include <arrow/array.h>
#include <arrow/array/builder_binary.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/exec.h>
#include <arrow/extension_type.h>
#include <arrow/util/base64.h>
#include <arrow/util/string.h>
#include <arrow/util/utf8.h>

#include <functional>
#include <nlohmann/json.hpp>
#include <sstream>

namespace tsrun::parquet {
namespace {

using arrow::Type;

bool is_list(const arrow::DataType& type) {
  return type.id() == Type::LIST || type.id() == Type::LARGE_LIST ||
         type.id() == Type::FIXED_SIZE_LIST;
}

bool is_uuid(const arrow::DataType& type) {
  return type.id() == Type::EXTENSION &&
         static_cast<const arrow::ExtensionType&>(type).extension_name() == "arrow.uuid";
}

/// Without the dictionary or the extension that wraps it.
TypePointer plain_type(const TypePointer& type) {
  if (type->id() == Type::DICTIONARY)
    return static_cast<const arrow::DictionaryType&>(*type).value_type();
  if (type->id() != Type::EXTENSION || is_uuid(*type)) return type;
  return static_cast<const arrow::ExtensionType&>(*type).storage_type();
}

Result<ArrayPointer> cast_to(const ArrayPointer& array, const TypePointer& type,
                             arrow::MemoryPool* pool) {
  if (array->type()->Equals(type)) return array;
  arrow::compute::ExecContext context(pool);
  return arrow::compute::Cast(*array, type, arrow::compute::CastOptions::Unsafe(), &context);
}

Result<ArrayPointer> unwrapped(const ArrayPointer& array, arrow::MemoryPool* pool) {
  const arrow::DataType& type = *array->type();
  if (type.id() == Type::EXTENSION && !is_uuid(type))
    return static_cast<const arrow::ExtensionArray&>(*array).storage();
  return cast_to(array, plain_type(array->type()), pool);
}

/// Calls `use` with the list array as its own class.
template <class Use>
auto with_lists(const arrow::Array& array, const Use& use) {
  if (array.type_id() == Type::LARGE_LIST)
    return use(static_cast<const arrow::LargeListArray&>(array));
  if (array.type_id() == Type::FIXED_SIZE_LIST)
    return use(static_cast<const arrow::FixedSizeListArray&>(array));
  return use(static_cast<const arrow::ListArray&>(array));
}

/// Appends the text of one cell.
using Speller = std::function<void(std::string& out, std::int64_t index)>;

std::string json_quoted(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string uuid_text(std::string_view bytes) {
  std::string text = arrow::internal::AsciiToLower(arrow::HexEncode(bytes));
  for (const std::size_t at : {8, 13, 18, 23}) text.insert(at, "-");
  return text;
}

Result<Speller> json_speller(const ArrayPointer& given, arrow::MemoryPool* pool);

/// Bytes that are no text become base64.
Result<Speller> scalar_speller(ArrayPointer array, arrow::MemoryPool* pool) {
  arrow::util::InitializeUTF8();
  const bool has_uuids = is_uuid(*array->type());
  if (has_uuids) array = static_cast<const arrow::ExtensionArray&>(*array).storage();
  const Type::type id = array->type_id();
  std::ostringstream written;
  if (id == Type::DURATION)
    written << ' ' << static_cast<const arrow::DurationType&>(*array->type()).unit();
  const std::string unit = written.str();
  const bool is_bytes = arrow::is_binary(id) || id == Type::FIXED_SIZE_BINARY;
  ARROW_ASSIGN_OR_RAISE(
      array, cast_to(array, is_bytes ? arrow::large_binary() : arrow::large_utf8(), pool));
  return Speller([=](std::string& out, std::int64_t index) {
    const std::string_view text =
        static_cast<const arrow::LargeBinaryArray&>(*array).GetView(index);
    if (has_uuids) {
      out += uuid_text(text);
    } else if (is_bytes && !arrow::util::ValidateUTF8(text)) {
      out += arrow::util::base64_encode(text);
    } else {
      out += text;
    }
    out += unit;
    if (arrow::is_floating(id) && text.find_first_of(".en") == std::string_view::npos) out += ".0";
  });
}

Result<Speller> struct_speller(const ArrayPointer& array, bool omits_nulls,
                               arrow::MemoryPool* pool) {
  std::vector<std::tuple<std::string, ArrayPointer, Speller>> fields;
  for (int i = 0; i < array->num_fields(); ++i) {
    const ArrayPointer field = static_cast<const arrow::StructArray&>(*array).field(i);
    ARROW_ASSIGN_OR_RAISE(Speller spell, json_speller(field, pool));
    fields.emplace_back(json_quoted(array->type()->field(i)->name()) + ": ", field,
                        std::move(spell));
  }
  return Speller([fields, omits_nulls](std::string& out, std::int64_t index) {
    const std::size_t start = (out += '{').size();
    for (const auto& [key, field, spell] : fields) {
      if (!omits_nulls || field->IsValid(index))
        spell((out += out.size() > start ? ", " : "") += key, index);
    }
    out += '}';
  });
}

/// The entries of a list or a map, between two brackets.
Speller items_speller(const ArrayPointer& array, const Speller& item, std::string_view brackets) {
  return [=](std::string& out, std::int64_t index) {
    out += brackets[0];
    with_lists(*array, [&](const auto& lists) {
      for (std::int64_t i = 0; i < lists.value_length(index); ++i)
        item(out += i > 0 ? ", " : "", lists.value_offset(index) + i);
    });
    out += brackets[1];
  };
}

Result<Speller> map_speller(const ArrayPointer& array, arrow::MemoryPool* pool) {
  const auto& maps = static_cast<const arrow::MapArray&>(*array);
  ARROW_ASSIGN_OR_RAISE(const Speller key, json_speller(maps.keys(), pool));
  ARROW_ASSIGN_OR_RAISE(const Speller value, json_speller(maps.items(), pool));
  const auto entry = [key, value](std::string& out, std::int64_t index) {
    std::string name;
    key(name, index);
    value(out += (name.starts_with('"') ? name : json_quoted(name)) + ": ", index);
  };
  return items_speller(array, entry, "{}");
}

/// For cells that are not null. Only what has parts is JSON.
Result<Speller> speller(const ArrayPointer& array, Form form, arrow::MemoryPool* pool) {
  if (array->type_id() == Type::STRUCT) return struct_speller(array, form == Form::Texts, pool);
  if (array->type_id() == Type::MAP) return map_speller(array, pool);
  if (!is_list(*array->type())) return scalar_speller(array, pool);
  const ArrayPointer items = with_lists(*array, [](const auto& lists) { return lists.values(); });
  ARROW_ASSIGN_OR_RAISE(const Speller item, json_speller(items, pool));
  return items_speller(array, item, "[]");
}

Result<Speller> json_speller(const ArrayPointer& given, arrow::MemoryPool* pool) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPointer array, unwrapped(given, pool));
  ARROW_ASSIGN_OR_RAISE(const Speller spell, speller(array, Form::Whole, pool));
  return Speller([array, spell, is_json = describe(array->type()).is_json](std::string& out,
                                                                           std::int64_t index) {
    std::string text = "null";
    if (array->IsValid(index)) spell(text = "", index);
    const bool is_non_finite = text.ends_with('n') || text.ends_with('f');
    out += array->IsNull(index) || (is_json && !is_non_finite) ? text : json_quoted(text);
  });
}

/// As large_binary or large_utf8.
Result<ArrayPointer> texts_of(const ArrayPointer& array, Form form, arrow::MemoryPool* pool) {
  const Type::type id = array->type_id();
  if (arrow::is_binary(id) && form != Form::Whole)
    return cast_to(array, arrow::large_binary(), pool);
  if (arrow::is_string(id) || arrow::is_integer(id))
    return cast_to(array, arrow::large_utf8(), pool);
  ARROW_ASSIGN_OR_RAISE(const Speller spell, speller(array, form, pool));
  arrow::LargeBinaryBuilder texts(pool);
  std::string text;
  for (std::int64_t i = 0; i < array->length(); ++i) {
    if (array->IsValid(i)) spell(text = "", i);
    ARROW_RETURN_NOT_OK(array->IsValid(i) ? texts.Append(text) : texts.AppendNull());
  }
  return texts.Finish();
}

TypePointer arrow_type_of(DType dtype) {
  switch (dtype) {
    case DType::Bool: return arrow::uint8();
    case DType::Int64: return arrow::int64();
    case DType::UInt64: return arrow::uint64();
    case DType::Float32: return arrow::float32();
    default: return arrow::float64();
  }
}

DType dtype_for(Type::type id) {
  if (id == Type::BOOL) return DType::Bool;
  if (arrow::is_integer(id)) return id == Type::UINT64 ? DType::UInt64 : DType::Int64;
  if (id == Type::DOUBLE || id == Type::NA || arrow::is_decimal(id)) return DType::Float64;
  return arrow::is_floating(id) ? DType::Float32 : DType::String;
}

}  // namespace

ColumnInfo describe(const TypePointer& type) {
  TypePointer element = plain_type(type);
  int depth = 0;
  for (; is_list(*element); ++depth) element = plain_type(element->field(0)->type());
  const Type::type id = element->id();
  return {.dtype = dtype_for(id),
          .depth = depth,
          .is_json = depth > 0 || dtype_for(id) != DType::String || arrow::is_nested(id),
          .is_string = arrow::is_base_binary_like(id) || arrow::is_binary_view_like(id)};
}

Status HeldCells::read(ArrayPointer column, Form form, arrow::MemoryPool* pool) {
  ARROW_ASSIGN_OR_RAISE(column, unwrapped(column, pool));
  while (form != Form::Whole && is_list(*column->type())) {
    ARROW_ASSIGN_OR_RAISE(column, open_list(*column, pool));
  }
  const DType dtype = form == Form::Elements ? dtype_for(column->type_id()) : DType::String;
  ARROW_ASSIGN_OR_RAISE(elements_, dtype == DType::String
                                       ? texts_of(column, form, pool)
                                       : cast_to(column, arrow_type_of(dtype), pool));
  const arrow::ArrayData& data = *elements_->data();
  cells_ = {.dtype = dtype, .count = data.length, .nulls = nulls_of(*elements_), .levels = levels_};
  if (dtype == DType::String) {
    cells_.text_starts = data.GetValues<std::int64_t>(1);
    cells_.values = data.GetValues<char>(2, 0);
  } else {
    cells_.values = data.GetValues<char>(1, data.offset * data.type->byte_width());
  }
  return Status::OK();
}

const std::uint8_t* HeldCells::nulls_of(const arrow::Array& array) {
  if (array.null_count() == 0) return nullptr;
  std::vector<std::uint8_t>& flags = flags_.emplace_back(array.length());
  for (std::int64_t i = 0; i < array.length(); ++i) flags[i] = array.IsNull(i) ? 1 : 0;
  return flags.data();
}

/// Notes the level, and gives the items.
Result<ArrayPointer> HeldCells::open_list(const arrow::Array& lists, arrow::MemoryPool* pool) {
  std::vector<std::int64_t>& starts = starts_.emplace_back(1);
  const auto flatten = [&](const auto& own) {
    for (std::int64_t i = 0; i < own.length(); ++i)
      starts.push_back(starts.back() + (own.IsNull(i) ? 0 : own.value_length(i)));
    return own.Flatten(pool);
  };
  ARROW_ASSIGN_OR_RAISE(const ArrayPointer items, with_lists(lists, flatten));
  levels_.push_back({starts.data(), nulls_of(lists)});
  return unwrapped(items, pool);
}

}  // namespace tsrun::parquet
