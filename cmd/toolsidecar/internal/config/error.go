package config

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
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

// suggest says which of the known words was probably meant, or lists them.
func suggest(word string, known []string) string {
	if near, ok := closest(word, known); ok {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "choose from " + strings.Join(known, ", ")
}

func closest(word string, known []string) (near string, ok bool) {
	bare := strings.NewReplacer("_", "", "-", "")
	word = bare.Replace(strings.ToLower(word))
	least := min(len(word)/2, 2) + 1
	for _, candidate := range known {
		if distance := levenshtein.ComputeDistance(word, bare.Replace(strings.ToLower(candidate))); distance < least {
			near, least = candidate, distance
		}
	}
	return near, near != ""
}
