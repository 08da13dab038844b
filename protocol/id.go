package protocol

import (
	"cmp"
	"strings"
)

// MaxIDBytes bounds ids and tool names, since fences remember them.
const MaxIDBytes = 1024

// CheckID returns an [InvalidInput] error that names the field unless id is
// non-empty, has no space around it and fits [MaxIDBytes].
func CheckID(field, id string) error {
	switch {
	case id == "":
		return Errorf(InvalidInput, "%s is missing or empty", field)
	case len(id) > MaxIDBytes:
		return Errorf(InvalidInput, "%s is longer than %d bytes", field, MaxIDBytes)
	case strings.TrimSpace(id) != id:
		return Errorf(InvalidInput, "%s %q has space around it", field, id)
	}
	return nil
}

func checkOptionalID(field, id string) error {
	if id == "" {
		return nil
	}
	return CheckID(field, id)
}

func checkTurn(threadID, turnID string) error {
	return cmp.Or(CheckID("threadId", threadID), CheckID("turnId", turnID))
}
