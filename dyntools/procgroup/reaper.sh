# The reaper kills the commands of a process that has died. It keeps a variable for
# each thing to kill. Its input sets and unsets them, and ends when that process does.
#
#   group_ID     a process group
#   leader_ID    a leader, with its session and its descendants
#   mark_NUMBER  every process that has this mark
trap '' INT TERM HUP
while read -r sign name; do
	case $sign in
	+) export "$name=" ;;
	-) unset "$name" ;;
	esac
done

# either joins its words as the alternatives of a pattern. With none, that matches no number.
either() {
	IFS='|'
	echo "(none${*:+|$*})"
}

# search_proc prints the processes that have a mark, or a known process as parent or as session.
search_proc() {
	known=$(either $leaders $found)
	marked=$(either $marks)
	for file in $(
		grep -lsE "^Max file locks +$marked " /proc/[0-9]*/limits
		grep -lsE "TOOLSIDECAR_START=$marked" /proc/[0-9]*/environ
		grep -lsE "\) . ([0-9]+ [0-9]+ )?$known [^)]*\$" /proc/[0-9]*/stat
	); do
		file=${file#/proc/}
		echo "${file%/*}"
	done
}

# search_ps prints the processes that have a known process as parent or as process group.
search_ps() {
	ps -A -o pid= -o ppid= -o pgid= | grep -E "^ *[0-9]+ +([0-9]+ +)?$(either $leaders $found)( |\$)" |
		while read -r pid _; do echo "$pid"; done
}

# sweep suspends all that it finds before it kills any. A suspended process forks
# no more, keeps its id, and still leads to its children.
sweep() {
	found=
	for _ in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20; do
		before=$found
		for pid in $($search); do
			case "$found " in
			*" $pid "*) ;;
			*) kill -s STOP "$pid" && found="$found $pid" ;;
			esac
		done
		[ "$found" = "$before" ] && break
	done
	for pid in $leaders; do kill -s KILL -- "-$pid"; done
	for pid in $found; do kill -s KILL "$pid"; done
}

leaders=
marks=
for variable in $(export -p); do
	name=${variable%%=*}
	case $variable in
	group_[0-9]*=*) kill -s KILL -- "-${name#group_}" ;;
	leader_[0-9]*=*) kill -s STOP -- "-${name#leader_}"; leaders="$leaders ${name#leader_}" ;;
	mark_[0-9]*=*) marks="$marks ${name#mark_}" ;;
	esac
done
[ -n "$marks" ] || exit 0

# A /proc of another namespace has other ids than ours.
search=search_ps
if [ -r /proc/self/limits ] && read -r self _ </proc/self/stat; then
	search=true
	[ "$self" = $$ ] && search=search_proc
fi
sweep

# A process shows no environment in the middle of an exec, so look for the marks once more.
sleep 1
leaders=
sweep
exit 0
