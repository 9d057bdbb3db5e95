# Completion of tsrun for fish.

function _tsrun_wants_command
    set -l words (commandline -opc)
    test (count $words) = 1; or test "$words[2..-1]" = help
end

# A line without a command means `run`.
function _tsrun_is_in --argument-names command
    set -l words (commandline -opc)
    contains -- "$words[2]" $_tsrun_commands help; or set words[2] run
    test $words[2] = $command
end

# The word at the cursor, without the option of --option=value.
function _tsrun_value
    commandline -ct | string replace -r -- '^--[^=]*=' ''
end

function _tsrun_offer_nothing
end

function _tsrun_offer_words
    printf '%s\n' $argv
end

# Fish completes files for a command that it knows nothing about.
function _tsrun_paths --argument-names start
    complete -C "_tsrun_unknown_command $start"
end

function _tsrun_offer_files
    _tsrun_paths (_tsrun_value)
end

function _tsrun_offer_folders
    _tsrun_offer_files | string match -e -r '/$'
end

function _tsrun_offer_feed_files
    set -l parts (_tsrun_value | string match -r -- '^([\'"]?)(.*?=@)(.*)'); or return
    printf '%s\n' $parts[3](_tsrun_paths "$parts[2]$parts[4]")
end

function _tsrun_offer_data_files
    if _tsrun_value | string match -q -- '*=@*'
        _tsrun_offer_feed_files
    else
        _tsrun_offer_files
    end
end

function _tsrun_offer_devices
    set -l program (commandline -opc)[1]
    _tsrun_offer_words auto cpu gpu opencl
    type -q $program; and $program devices 2>/dev/null | awk 'NR > 1 {print $1}'
end

complete -c tsrun -f
complete -c tsrun -n 'test (count (commandline -opc)) = 1' -l version -d 'Print the version'
complete -c tsrun -n 'test (count (commandline -opc)) = 1' -a help -d 'List the options of a command'

# @TABLES@
