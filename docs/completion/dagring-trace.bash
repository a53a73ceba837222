# Bash completion for dagring-trace.

_dagring_trace() {
	local word=${COMP_WORDS[COMP_CWORD]} words
	case ${COMP_WORDS[COMP_CWORD - 1]} in
	--timeline | --openmetrics)
		compopt -o filenames
		mapfile -t COMPREPLY < <(compgen -f -- "$word")
		return
		;;
	-p | --pid) words=$(cd /proc && echo [0-9]*) ;;
	-d | --duration | -i | --interval | -a | --action | -s | --slowest | --memory | --stuck) words= ;;
	*) words='--pid --duration --interval --action --slowest --json --timeline --openmetrics
		--stuck --memory --wait --verbose --help --version' ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -F _dagring_trace dagring-trace
