# SPDX-License-Identifier: GPL-2.0-or-later
# Completion for bash. Commands and options come from the --help of the iolat being completed.
# shellcheck shell=bash

_iolat() {
	local word=$2 previous=$3 line i commands=() options=()
	local -A value_of=()
	local command='^  iolat ([a-z]+)'
	local option='^ +(-[[:alpha:]], )?(--[a-z0-9-]+)( ([^ a-z][^ ]*))?'

	COMPREPLY=()
	for ((i = 1; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} == -- ]] || continue
		((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
		return 0
	done

	while IFS= read -r line && [[ $line != Examples:* ]]; do
		if [[ $line =~ $command ]]; then
			commands+=("${BASH_REMATCH[1]}")
		elif [[ $line =~ $option ]]; then
			options+=("${BASH_REMATCH[2]}")
			value_of[${BASH_REMATCH[2]}]=${BASH_REMATCH[4]}
			[[ ! ${BASH_REMATCH[1]} ]] || value_of[${BASH_REMATCH[1]%, }]=${BASH_REMATCH[4]}
		fi
	done < <("${1/#\~/$HOME}" --help 2>/dev/null)

	# Bash makes three words of --option=value.
	[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}

	local choices
	case $previous in
	--gen) choices="read write randread randwrite rw randrw" ;;
	--op) choices="read write discard flush other" ;;
	--output-format) choices="text json fio-json" ;;
	--fit) choices="scale wrap" ;;
	--to) choices=blktrace ;;
	*)
		case ${value_of[${previous:-none}]-} in
		FILE | DIR | PATH) return 0 ;;
		?*)
			compopt +o default 2>/dev/null
			return 0
			;;
		esac
		if [[ $word == -* ]]; then
			choices=${options[*]}
		elif ((COMP_CWORD == 1)); then
			choices=${commands[*]}
		fi
		;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "${choices-}" -- "$word")
}

# With no suggestion, bash offers file names.
complete -o default -F _iolat iolat
