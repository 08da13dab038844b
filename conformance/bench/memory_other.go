//go:build !linux

package main

// peakMemory is measured on Linux only.
func peakMemory(int) (size int, ok bool) { return 0, false }
