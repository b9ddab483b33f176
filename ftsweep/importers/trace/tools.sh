# Runs one program that only reads, for a traced script: NAME is $0, then PATH, a folder, and its
# arguments. What could write or start another program, or rests on an unknown, gives a marker.

shopt -s extglob

tool=$0 PATH=$1 folder=$2
shift 2

unknown() {
    printf '%s\n' "${1:-@UNRUN@$tool@}"
    [[ $tool != grep ]] # a loop that waits for a match to go away must end
    exit
}
pass_on_marker() {
    [[ ! $1 =~ @UN(RUN|SET)@[^@]*@ ]] || unknown "${BASH_REMATCH[0]}"
}

pass_on_marker "$*"
cd -- "$folder" 2>/dev/null || unknown
files=0
for word; do
    case $tool:$word in
    sed:-+([nEre]) | awk:-[Fv]* | sort:-+([bdfghnrsuV]) | sort:-[kt]*) ;;
    sed:-* | awk:-* | sort:-* | tail:-*[fF]*) unknown ;;
    awk:*system* | awk:*print*'>'* | awk:*@*) unknown ;;
    awk:*'|'*) [[ ${word//'||'/} != *'|'* ]] || unknown ;;
    uniq:[!-]* | uniq:-) ((++files < 2)) || unknown ;; # a second file is its output
    esac
done
[[ $tool != sed ]] || set -- --sandbox "$@"

# Standard input is looked at only if the tool will read it: a loop around it may be reading too.
reads_input=
case $tool in
awk | bc | cat | cut | grep | head | paste | rev | sed | sort | tac | tail | tr | uniq | wc)
    [[ -p /dev/stdin && ($# == 0 || ! -f ${*: -1}) ]] && reads_input=yes
    ;;
esac
if [[ $reads_input ]]; then
    input=$(head -c 4000000; echo .)
    pass_on_marker "$input"
    output=$(printf %s "${input%.}" | "$tool" "$@" && echo .0 || echo ".$?")
else
    output=$("$tool" "$@" | head -c 4000000; echo ".${PIPESTATUS[0]}")
fi
status=${output##*.} output=${output%.*}
[[ $status == 0 || ($status == 1 && $tool == @(grep|expr)) ]] || unknown
printf %s "$output"
exit "$status"
