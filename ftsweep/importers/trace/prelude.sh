# What bash runs before a traced script. It guards against accidents, and is no security boundary.
#
# Bash ends up in restricted mode with an empty PATH, so it can neither redirect output to a file
# nor start a program. Every program's name reaches command_not_found_handle, which passes the few
# that only read to tools.sh, and answers for the others with a marker. bash.py reads the trace.
# Our own names start with _ft_, by which it leaves their lines out.

shopt -s extglob
exec 9>&2 8>/dev/null >&8
_ft_script=$(<"$_ft_folder/script")
_ft_tools=$(<"$_ft_folder/tools.sh")
declare -A _ft_sourced
. "$_ft_folder/found.sh" # fills _ft_sourced, and makes a function of each program with a slash
hash -p "$BASH" _ft_bash

command_not_found_handle() { _ft_program "$@"; }
_ft_program() {
    local name=${1##*/} input
    shift
    case $name in
    awk | basename | bc | cat | cut | dirname | expr | grep | head | ls | paste | readlink | \
        realpath | rev | sed | seq | sort | tac | tail | tr | uniq | wc)
        (_ft_bash -pc "$_ft_tools" "$name" "$_ft_path" "$PWD" "$@")
        return
        ;;
    date) # its format goes into the marker, in a form that no expansion changes
        if [[ $# == 1 && $1 == +* ]]; then
            input=$1 name=date+
            while [[ $input ]]; do
                printf -v name '%s%02x' "$name" "'$input"
                input=${input:1}
            done
        fi
        ;;
    sbatch) # its script may come on standard input, which a record of its own passes on
        [[ $_ft_command$_ft_previous != *'<<'* && ! -p /dev/stdin ]] || ! _ft_reads_input "$@" || {
            IFS= read -rd '' input
            printf '\036input\037%s' "$input" >&9
        }
        ;;
    xargs | parallel) # which make commands of theirs
        if [[ $name$# == xargs0 ]]; then # alone, it only trims
            read -rd '' -a input
            printf '%s\n' "${input[*]}"
            return
        fi
        [[ " $* " == *' :::'* ]] || {
            IFS= read -rd '' input
            printf '\036input\037%s' "$input" >&9
        }
        ;;
    esac
    printf '@UNRUN@%s@\n' "${name//[^[:alnum:]._+-]/}"
}
_ft_reads_input() {
    local word
    for word; do
        [[ $word != --wrap* && ($word == -* || ! -f $PWD/$word && ! -f $word) ]] || return 1
    done
}

# A redirection's file, as script_text.py passes it: these tell of it, and give what bash is to open.
_ft_writes() {
    _ft_tell '>' "$1"
    printf 8
}
_ft_reads() {
    _ft_tell '<' "$1"
    [[ $1 == /* ]] || printf %s/ "$PWD"
    printf %s "$1"
}
_ft_tell() { printf '\036file\037%s\037%s\037%s' "$1" "$2" "$PWD" >&9; }

# Restricted mode has no cd, so only PWD follows the script, and the tools start there.
cd() { _ft_cd "$@"; }
pushd() { _ft_pushd "$@"; }
popd() { _ft_popd; }
pwd() { _ft_pwd; }
_ft_pwd() { printf '%s\n' "$PWD"; }
_ft_pushd() { _ft_folders+=("$PWD") && _ft_cd "$@"; }
_ft_popd() { _ft_cd "${_ft_folders[-1]}" && unset '_ft_folders[-1]'; }
_ft_cd() {
    while [[ ${1-} == -?* ]]; do shift; done
    local to=${1-$HOME}
    [[ $to != - ]] || to=$OLDPWD
    [[ $to == /* || $to == @UN* ]] || to=$PWD/$to
    [[ $to == *@UN* ]] || to=$(PWD=/ _ft_program realpath -ms -- "$to")
    OLDPWD=$PWD PWD=$to
}

source() { _ft_find "$1" && shift && builtin eval "$_ft_text"; builtin :; }
.() { source "$@"; }
_ft_find() {
    local path=$1
    [[ $path == /* ]] || path=$PWD/$path
    _ft_text=${_ft_sourced[$path]-}
}
exec() { "$@"; }

# Runs before each of the script's commands, which is skipped if this fails.
_ft_before() {
    builtin set +xeu # the script may have changed them
    _ft_prepare "$@"
    local status=$?
    builtin set -x
    return $status
}
_ft_prepare() {
    local name
    [[ ${FUNCNAME[2]-} != _ft_* && $BASH_COMMAND != _ft_* ]] || return 0
    ! read -rt 0 -u 9 || exit 1 # the reader of the trace has hung up
    wait # so that commands sent to the background are traced in order
    _ft_previous=$_ft_command _ft_command=$BASH_COMMAND
    _ft_exports=$(export -p)
    # An error in an assignment would make bash drop the whole loop around it.
    name=${BASH_COMMAND#@(export|local|readonly) } name=${name%%?(+)=*}
    if [[ $name == PATH && $BASH_COMMAND != *' '* || $BASH_COMMAND == PATH=\"*\" ]]; then
        eval "_ft_PATH=${BASH_COMMAND#*=}"
        printf '\036path\037%s' "$_ft_PATH" >&9
        return 1
    elif [[ $name == RANDOM ]]; then # seeding it must not make it a fixed number
        return 1
    elif [[ $BASH_COMMAND == *=*'$(('* && $name == +([[:word:]]) && $BASH_COMMAND == *'))'?(\") ]] &&
        ! (eval ": ${_ft_command#*=}") 2>&8; then
        printf -v "$name" '@UNSET@%s@' "$name"
        return 1
    fi
    return 0
}

unset RANDOM
RANDOM=@UNSET@RANDOM@
PATH=@UNSET@PATH@
readonly PATH SHELL ENV BASH_ENV # `set -r` does this only in a shell that was started without -c
hash -p "$BASH" _ft_bash # again, since setting PATH made bash forget it
PS4=$'\036''${FUNCNAME[0]-}'$'\037''$LINENO'$'\037''$#'$'\037''$PWD'$'\037''$BASH_COMMAND'$'\037''$_ft_exports'$'\037'
BASH_XTRACEFD=9
shopt -s extdebug
_ft_restrict() {
    trap wait EXIT
    trap '_ft_before "$@"' DEBUG
    enable -n cd pushd popd pwd source . exec hash history fc kill suspend trap ulimit umask enable
    set -r
}
_ft_restrict
