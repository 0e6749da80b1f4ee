# Bash completion for manycore. Commands and options come from its own help.
# shellcheck shell=bash

# _manycore_commands PROGRAM [GROUP]
_manycore_commands() {
    "$1" --help 2>/dev/null | sed -n "/^Commands:/,/^\$/s/^  ${2:+$2 }\([a-z]\+\).*/\1/p" | sort -u
}

# _manycore_options PROGRAM WORD...: a line an option, with the name of its value if it takes one.
_manycore_options() {
    "$@" --help 2>/dev/null | sed -n 's/^  \(-., \)\?\(--[a-z0-9-]\+\( [^ ]\+\)\?\).*/\2/p'
}

_manycore() {
    local program=${1/#\~/$HOME} current=$2 previous=$3 words='' options value
    local command=("${COMP_WORDS[1]}")
    [[ ${command[0]} != plugin ]] || command+=("${COMP_WORDS[2]}")

    if ((COMP_CWORD <= ${#command[@]})) && [[ $current != -* ]]; then
        words=$(_manycore_commands "$program" "${command[@]:0:COMP_CWORD-1}")
    elif [[ $current == -* || $previous == --* ]]; then
        ((COMP_CWORD > ${#command[@]})) || command=()
        options=$(_manycore_options "$program" "${command[@]}")
        value=$(awk -v option="$previous" '$1 == option { print $2 }' <<<"$options")
        if [[ $current == -* ]]; then
            words=$(cut -d ' ' -f 1 <<<"$options")
        elif [[ $value == *'|'* ]]; then
            words=${value//|/ }
        fi
    elif [[ ${command[*]} == 'plugin unload' || ${command[*]} == 'plugin list' ]]; then
        words=$("$program" plugin list 2>/dev/null |
            sed -n 's/^\([a-z0-9_]\+\) [^ ]*+[0-9a-f]*:.*/\1/p')
    fi
    # compgen would expand whatever else a plugin's help has put among the words.
    mapfile -t COMPREPLY < <(compgen -W "${words//[^[:alnum:][:space:]_.-]/}" -- "$current")
}

complete -o default -F _manycore manycore
