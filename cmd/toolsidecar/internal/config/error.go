package config

import (
	"fmt"
)

// Error is a fault in a config, or in a file that it names.
type Error struct {
	File string
	// Line counts from 1. It is 0 for a fault of the whole file.
	Line int
	// Key is the dotted key at fault, if there is one.
	Key   string
	Cause string
}

func (e *Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place += fmt.Sprintf(":%d", e.Line)
	}
	if e.Key != "" {
		place += ": " + e.Key
	}
	return place + ": " + e.Cause
}
