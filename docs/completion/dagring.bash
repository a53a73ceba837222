# Bash completion for dagring(1).
# shellcheck shell=bash

# Usage: _dagring_keys PLAN SECTION [SUFFIX]
# The keys of a top-level map, where they are plain words in block style. Completion reads only the
# text: it must be quick, and work on a plan that is half written.
_dagring_keys() {
	awk -v section="$2" -v suffix="${3-}" '
		/^[^ #\r]/ { inside = index($0, section ":") == 1; next }
		inside && match($0, /^ +[^ #\r]/) {
			indent = indent ? indent : RLENGTH
			if (RLENGTH == indent && $1 ~ /^[A-Za-z0-9_.\/-]+:\r?$/) {
				sub(/:\r?$/, "", $1)
				print $1 suffix
			}
		}' <"$1"
}

_dagring() {
	local word=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} words='' plan='' pending='' i

	# Find the plan, and the option whose value is being typed. Bash makes "=" a word of its own.
	for ((i = 2; i < COMP_CWORD; i++)); do
		case ${COMP_WORDS[i]} in
		-j | --jobs | --timeout | --orphan-timeout | --grace | --journal-id) pending=value ;;
		--journal | --log-dir | --report | --dot | --timeline) pending=path ;;
		=) pending=${pending:-path} ;;
		-?*) pending= ;;
		*)
			[[ $pending || $plan || ${COMP_WORDS[i + 1]} == = ]] || plan=${COMP_WORDS[i]/#\~/$HOME}
			pending=
			;;
		esac
	done
	[[ $word != = ]] || word='' pending=${pending:-path}

	COMPREPLY=()
	if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
		words='run check list graph doctor help --help --version'
	elif [[ $pending == value ]]; then
		return
	elif [[ ! $pending && $word == -* ]]; then
		words='--help --version'
		[[ $command != run && $command != graph ]] || words+=' --only'
		[[ $command != run ]] || words+=' --jobs --dry-run --quiet --stop-on-error --timeout
			--orphan-timeout --grace --journal --journal-id --log-dir --report --dot --timeline'
	elif [[ $pending || (! $plan && $command != doctor) ]]; then
		compopt -o default 2>/dev/null
		return 0
	elif [[ -f $plan && ($command == run || $command == graph) ]]; then
		words=$(_dagring_keys "$plan" actions && _dagring_keys "$plan" params =)
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
	[[ ${COMPREPLY[*]} != *= ]] || compopt -o nospace 2>/dev/null
	return 0
}

complete -F _dagring dagring
