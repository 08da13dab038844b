#!/bin/sh
# hold.sh NAME [QUESTION] runs until the file NAME.go appears, and then has its effect.
# It starts a child that would run for long, so that a test can see whether that is stopped too.
name=$1
sleep 120 >/dev/null 2>&1 &
child=$!
echo "started $name"
echo "$name" >> starts
echo "$$ $PPID $child" > "$name.tmp"
mv "$name.tmp" "$name.pids"
until [ -e "$name.go" ]; do
	[ -e "$name.pids" ] || exit 9 # The test has ended.
	if [ -e "$name.say" ]; then
		"$TOOLSIDECAR" progress "$(cat "$name.say")"
		rm "$name.say"
	fi
	sleep 0.05
done
kill $child
if [ -n "$2" ]; then
	answer=$("$TOOLSIDECAR" ask "$2") || exit 1
	echo "answered $answer"
fi
echo "$name" >> effects
cat "$name.go"
echo "done $name"
