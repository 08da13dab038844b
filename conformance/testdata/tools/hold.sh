#!/bin/sh
# Runs until a line comes through the FIFO NAME.gate. Children inherit the FIFO,
# so it has a reader for as long as any process of the call lives.
[ -p "$1.gate" ] || mkfifo "$1.gate"
exec 3<>"$1.gate"
if [ "$2" = stubborn ]; then
	trap '' TERM
	sleep 600 &
fi
echo "$1" >>effects
"$TOOLSIDECAR" progress holding
read -r _ <&3
printf 'released %s' "$1"
