# Completion of tsrun for bash. It does not need the package bash-completion.
# shellcheck shell=bash
#
# The functions _tsrun_offer_* add whole words that start with $current to COMPREPLY.

# @TABLES@

_tsrun_offer_nothing() { :; }

_tsrun_offer_words() {
  local word
  for word; do
    if [[ $word == "$current"* ]]; then COMPREPLY+=("$word"); fi
  done
}

_tsrun_offer_paths() {
  compopt -o filenames
  mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$1" -- "$current")
}
_tsrun_offer_files() { _tsrun_offer_paths -f; }
_tsrun_offer_folders() { _tsrun_offer_paths -d; }

# Readline would take the @ of NAME=@FILE for a part of the file's name, so this marks folders and
# escapes blanks by itself.
_tsrun_offer_data_files() {
  if [[ $current == *=@* ]]; then _tsrun_offer_feed_files; else _tsrun_offer_files; fi
}

_tsrun_offer_feed_files() {
  [[ $current == *=@* ]] || return 0
  local path
  while IFS= read -r path; do
    if [[ -d $path ]]; then
      path+=/
      compopt -o nospace
    fi
    [[ $is_quoted ]] || printf -v path %q "$path"
    COMPREPLY+=("${current%%=@*}=@$path")
  done < <(compgen -f -- "${current#*=@}")
}

_tsrun_offer_devices() {
  # shellcheck disable=SC2046 # A spec has no blanks.
  _tsrun_offer_words auto cpu gpu opencl $("${words[0]}" devices 2>/dev/null | awk 'NR > 1 {print $1}')
}

# Sets `words` to those up to the cursor. Bash also splits at = and :, which is undone here.
_tsrun_read_words() {
  local rest=${COMP_LINE:0:COMP_POINT} piece trimmed
  for piece in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
    trimmed=${rest#"${rest%%[![:space:]]*}"}
    if [[ ${#words[@]} == 0 || $trimmed != "$rest" ]]; then words+=(''); fi
    words[-1]+=${trimmed:0:${#piece}}
    rest=${trimmed:${#piece}}
  done
}

_tsrun_offer() {
  local command=run commands
  read -ra commands < <(_tsrun_commands)
  if [[ ${#words[@]} -gt 2 && " ${commands[*]} " == *" ${words[1]} "* ]]; then command=${words[1]}; fi

  if [[ ${#words[@]} == 3 && ${words[1]} == help ]]; then
    _tsrun_offer_words "${commands[@]}"
  elif _tsrun_offer_value "$command" "$previous"; then
    return
  elif [[ $current == -* ]]; then
    _tsrun_offer_options "$command"
    if [[ ${#words[@]} == 2 ]]; then _tsrun_offer_words --version; fi
  else
    _tsrun_offer_arguments "$command"
    if [[ ${#words[@]} == 2 ]]; then _tsrun_offer_words "${commands[@]}" help; fi
  fi
}

_tsrun() {
  local words=() current previous is_quoted=
  _tsrun_read_words
  previous=${words[-2]} current=${words[-1]}
  if [[ $current == --*=* ]]; then previous=${current%%=*} current=${current#*=}; fi
  if [[ $current == [\"\']* ]]; then is_quoted=yes current=${current:1}; fi
  COMPREPLY=()
  _tsrun_offer
  # Readline replaces only $2, the end of the word.
  COMPREPLY=("${COMPREPLY[@]#"${current%"$2"}"}")
}

complete -F _tsrun tsrun
