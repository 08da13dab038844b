//go:build !linux

package main

import "os"

func executable() (string, error) { return os.Executable() }

func runningProgram(self string) string { return self }

func restoreName() {}
