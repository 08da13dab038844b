#!/bin/sh
first=$("$TOOLSIDECAR" ask "First?") || exit 1
second=$("$TOOLSIDECAR" ask "Second?") || exit 1
echo "$1" >>effects
printf '%s and %s' "$first" "$second"
