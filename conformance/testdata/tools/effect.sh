#!/bin/sh
echo "$1" >>effects
printf 'did %s' "$1"
