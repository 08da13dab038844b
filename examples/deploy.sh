#!/bin/sh
# Put your own deploy here.
"$TOOLSIDECAR" progress "rolling out $1"
printf 'deployed %s' "$1"
