#include "io/tokenizer/templates.h"

namespace tsrun::tokenizer {
namespace {

Template read_template(const Spec& pieces, const Spec& special_tokens) {
  Template read;
  for (const Spec& written : list_in(pieces)) {
    const bool is_sequence = written.contains("Sequence");
    const Spec& spec = written.at(is_sequence ? "Sequence" : "SpecialToken");
    const std::string& name = text_in(spec.at("id"));
    Template::Piece piece{.type_id = id_in(spec.at("type_id"))};
    if (is_sequence) {
      piece.sequence = name == "B" ? 1 : 0;
    } else {
      for (const Spec& id : list_in(special_tokens.at(name).at("ids")))
        piece.special.push_back(id_in(id));
    }
    read.pieces.push_back(std::move(piece));
  }
  return read;
}

Templates read_processing_step(const Spec& spec, const std::string& type) {
  if (type == "TemplateProcessing") {
    return {read_template(spec.at("single"), spec.at("special_tokens")),
            read_template(spec.at("pair"), spec.at("special_tokens"))};
  }
  if (type != "BertProcessing" && type != "RobertaProcessing") throw unsupported_part(type);
  const Template::Piece start{.special = {id_in(spec.at("cls").at(1))}};
  const Template::Piece end{.special = {id_in(spec.at("sep").at(1))}};
  const Template single{{start, {0}, end}};
  if (type == "RobertaProcessing") return {single, {{start, {0}, end, end, {1}, end}}};
  return {single, {{start, {0}, end, {1, {}, 1}, {{}, end.special, 1}}}};
}

}  // namespace

std::int64_t Template::count_special() const {
  std::int64_t count = 0;
  for (const Piece& piece : pieces) count += std::ssize(piece.special);
  return count;
}

Tokens Template::fill(const Sequences& sequences, bool adds_special) const {
  Tokens tokens;
  for (const Piece& piece : pieces) {
    if (!piece.sequence && !adds_special) continue;
    const std::vector<TokenId>& ids = piece.sequence ? sequences[*piece.sequence] : piece.special;
    tokens.ids.insert(tokens.ids.end(), ids.begin(), ids.end());
    tokens.type_ids.resize(tokens.ids.size(), piece.type_id);
  }
  return tokens;
}

Templates read_templates(const Spec& post_processor) {
  std::optional<Templates> templates;
  for_each_step(post_processor, "processors", [&](const Spec& step, const std::string& type) {
    if (type == "ByteLevel") return;  // It changes only the offsets of tokens.
    if (templates) throw Error("a second step that adds tokens is not supported");
    templates = read_processing_step(step, type);
  });
  return templates.value_or(Templates());
}

void truncate(Sequences& sequences, std::size_t most) {
  auto& [first, second] = sequences;
  if (first.size() + second.size() <= most) return;
  const bool first_is_longer = first.size() > second.size();
  std::vector<TokenId>& shorter = first_is_longer ? second : first;
  shorter.resize(std::min(shorter.size(), most / 2));
  (first_is_longer ? first : second).resize(most - shorter.size());
}

}  // namespace tsrun::tokenizer
