#compdef tsrun

local -a _tsrun_commands
local _tsrun_program=$words[1]

# @TABLES@

_tsrun_offer_nothing() { return 1 }
_tsrun_offer_files() { _files }
_tsrun_offer_folders() { _files -/ }
_tsrun_offer_feed_files() { compset -P 1 '*=@' && _files }

_tsrun_offer_data_files() { _tsrun_offer_feed_files || _tsrun_offer_files }

_tsrun_offer_words() {
  local expl
  _wanted values expl value compadd -- "$@"
}

_tsrun_offer_devices() {
  _tsrun_offer_words auto cpu gpu opencl \
    $(_call_program devices $_tsrun_program devices | awk 'NR > 1 {print $1}')
}

if [[ $CURRENT == 3 && $words[2] == help ]]; then
  _describe command _tsrun_commands
elif ((CURRENT > 2 && ${_tsrun_commands[(I)${(b)words[2]}:*]})); then
  shift words
  ((CURRENT--))
  _tsrun_complete_command $words[1]
else
  local matches=$compstate[nmatches]
  if [[ $CURRENT == 2 && $PREFIX == -* ]]; then
    _tsrun_offer_words --version
  elif ((CURRENT == 2)); then
    _tsrun_commands+=('help:List the options of a command')
    _describe command _tsrun_commands
  fi
  _tsrun_complete_command run
  ((compstate[nmatches] > matches))
fi
