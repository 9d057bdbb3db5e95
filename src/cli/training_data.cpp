#include "cli/training_data.h"

#include <filesystem>

#include "cli/file_feeds.h"
#include "frontend/analysis.h"

namespace tsrun::cli {
namespace {

/// Folders of partitioned tables have names such as year=2024, so a = alone does not tell.
bool names_whole_file(const std::string& argument) {
  std::error_code ignored;
  return argument.find('=') == std::string::npos || argument.starts_with('@') ||
         std::filesystem::exists(argument, ignored);
}

void leave_out(WantedInputs& inputs, const std::vector<Feed>& feeds) {
  for (const Feed& feed : feeds) {
    std::erase(inputs.required, feed.name);
    std::erase(inputs.optional, feed.name);
  }
}

class DataOpener {
 public:
  DataOpener(const Options& options, const Graph& graph, WantedInputs inputs, ColumnsByInput& taken)
      : options_(options), graph_(graph), inputs_(std::move(inputs)), taken_(taken) {}

  std::vector<DataColumn> open(FeedList list, const std::vector<std::string>& whole_files) {
    leave_out(inputs_, list.feeds);
    for (const Feed& feed : list.feeds) columns_.push_back({feed.name, StoredRows(feed.literal)});
    // Of several files, none has to have a certain input.
    if (whole_files.size() > 1) {
      std::ranges::move(std::exchange(inputs_.required, {}), std::back_inserter(inputs_.optional));
    }
    for (const std::string& path : whole_files) {
      const auto named = list.by_file.extract(real_path(path));
      open_file(path, named ? named.mapped() : std::vector<FileFeed>(), true);
    }
    for (const auto& [path, wanted] : list.by_file) open_file(wanted[0].path, wanted, false);
    return std::move(columns_);
  }

 private:
  void open_file(const std::string& path, std::vector<FileFeed> wanted, bool is_whole) {
    const DataFile file(path, options_.tables, DataFile::Size::Any);
    std::erase_if(wanted, [&](const FileFeed& feed) {
      const std::optional<Literal> whole = read_whole(file, feed, &graph_);
      if (whole) columns_[feed.place].rows = StoredRows(*whole);
      return whole.has_value();
    });
    if (wanted.empty() && !is_whole) return;
    const std::size_t before = columns_.size();
    file.is_table() ? open_table(file, wanted, is_whole) : open_tensors(file, wanted, is_whole);
    if (!is_whole || columns_.size() > before) return;
    throw Error("nothing in this file is named like an input that still needs data")
        .in_file(display_name(path))
        .hint("the model's inputs are ", join_some(input_names(&graph_)))
        .hint("to give one of them a part of the file, write NAME=@", path, ":KEY");
  }

  void add_column(const std::string& name, StoredRows rows, const std::string& path) {
    if (std::ranges::count(columns_, name, &DataColumn::name) > 0) {
      throw Error("an earlier file has the data for '", name, "' already")
          .in_file(display_name(path))
          .hint("the rows of several files are not joined; put them in one file");
    }
    columns_.push_back({name, std::move(rows)});
  }

  void open_table(const DataFile& file, std::vector<FileFeed> wanted, bool is_whole) {
    const std::size_t named = wanted.size();
    for (const auto* names : {&inputs_.required, &inputs_.optional}) {
      for (std::size_t i = 0; is_whole && i < names->size(); ++i)
        wanted.push_back({0, (*names)[i], file.path()});
    }
    std::vector<ColumnRequest> requests = requests_for(wanted, options_, &graph_, taken_);
    std::vector<RowSpool> spools(requests.size());
    for (std::size_t i = 0; i < requests.size(); ++i) {
      requests[i].is_optional = i >= named + inputs_.required.size();
      if (requests[i].dtype)
        requests[i].sink = [&spools, i](const Tensor& rows) { spools[i].add(rows); };
    }
    const std::vector<TableTensor> tensors = file.columns(requests, input_names(&graph_));
    for (std::size_t i = 0; i < requests.size(); ++i) {
      if (tensors[i].is_absent) continue;
      StoredRows rows = spools[i].empty() ? StoredRows(tensors[i].literal) : spools[i].finish();
      rows.reshape(fit_rows(rows.type().shape, requests[i].type));
      taken_.emplace(wanted[i].name, TakenColumns{requests[i].selection, tensors[i].headings});
      if (i >= named) {
        add_column(wanted[i].name, std::move(rows), file.path());
      } else {
        columns_[wanted[i].place].rows = std::move(rows);
      }
    }
  }

  void open_tensors(const DataFile& file, const std::vector<FileFeed>& wanted, bool is_whole) {
    const bool wants_one = !is_whole && std::ranges::none_of(wanted, [](const FileFeed& feed) {
      return feed.key.has_value();
    });
    const StoredTensors members = file.members(wants_one);
    for (const FileFeed& feed : wanted)
      columns_[feed.place].rows = rows_of(member_for(members, feed, &graph_));
    if (is_whole) open_by_name(members, file.path());
  }

  void open_by_name(const StoredTensors& members, const std::string& path) {
    std::vector<std::string> keys;
    for (const StoredTensor& stored : members) keys.push_back(stored.key.value_or(bare_name(path)));
    const auto add_named = [&](const std::string& name) {
      const auto found = std::ranges::find(keys, name);
      if (found != keys.end()) add_column(name, rows_of(members[found - keys.begin()]), path);
      return found != keys.end();
    };
    for (const std::string& name : inputs_.required) {
      if (add_named(name)) continue;
      if (members.size() > 1 || inputs_.required.size() > 1) {
        throw Error("the file has no tensor for the input '", name, "'")
            .in_file(display_name(path))
            .hint(suggestion(name, keys, "it has"))
            .hint("to take one of another name, also give ", name, "=@", path, ":KEY");
      }
      add_column(name, rows_of(member_for(members, {0, name, path}, &graph_)), path);
    }
    std::ranges::for_each(inputs_.optional, add_named);
  }

  static StoredRows rows_of(const StoredTensor& stored) {
    return stored.open_rows ? stored.open_rows() : StoredRows(stored.load());
  }

  const Options& options_;
  const Graph& graph_;
  WantedInputs inputs_;
  ColumnsByInput& taken_;
  std::vector<DataColumn> columns_;
};

}  // namespace

WantedInputs inputs_to_train_on(const Graph& graph, NodeId step, const std::vector<Feed>& feeds) {
  const std::vector<bool> needed = find_needed_nodes(graph, {{step}});
  WantedInputs inputs;
  for (const NodeId id : graph.inputs()) {
    const auto* input = graph[id].as<Node::Input>();
    if (input == nullptr) continue;
    const bool is_required = needed[id] && input->fallback.kind == Operand::Kind::None;
    (is_required ? inputs.required : inputs.optional).push_back(graph[id].name);
  }
  leave_out(inputs, feeds);
  return inputs;
}

WantedInputs inputs_to_hold_out(WantedInputs training, const std::vector<DataColumn>& data,
                                const std::vector<Feed>& eval_feeds) {
  for (const DataColumn& column : data) {
    std::erase(training.optional, column.name);
    if (std::ranges::count(training.required, column.name) == 0)
      training.required.push_back(column.name);
  }
  leave_out(training, eval_feeds);
  return training;
}

std::vector<DataColumn> open_data(const std::vector<std::string>& arguments,
                                  std::string_view option, const Options& options,
                                  const Graph& graph, WantedInputs inputs, ColumnsByInput& taken) {
  std::vector<std::string> named;
  std::vector<std::string> whole_files;
  for (const std::string& argument : arguments) {
    if (names_whole_file(argument)) {
      whole_files.push_back(argument.substr(argument.starts_with('@') ? 1 : 0));
    } else {
      named.push_back(argument);
    }
  }
  return DataOpener(options, graph, std::move(inputs), taken)
      .open(list_feeds(named, option, &graph), whole_files);
}

}  // namespace tsrun::cli
