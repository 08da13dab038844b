package dyntools

import (
	"errors"
	"fmt"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
)

const maxNameBytes = 128

// checkName refuses the names that Codex refuses, or accepts and hides.
func checkName(name string) error {
	switch script := scriptName(name); {
	case name == "" || strings.ContainsFunc(name, notInName):
		return errors.New("a name has only the characters a-z, A-Z, 0-9, _ and -")
	case len(name) > maxNameBytes:
		return fmt.Errorf("a name has at most %d characters", maxNameBytes)
	case script == "mcp" || strings.HasPrefix(script, "mcp__"):
		return errors.New("the names mcp and mcp__* are reserved by Codex")
	case takenByCodex(script):
		return errors.New("it would be hidden by Codex's own tool of that name")
	case strings.HasPrefix(script, protocol.Namespace+"__") || strings.HasPrefix(script, protocol.DeferredNamespace+"__"):
		return errors.New("in code mode it could hide a tool of the sidecar's namespaces")
	}
	return nil
}

func notInName(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-", r)
}

// scriptName is a tool's name in code mode, where two names may become one.
func scriptName(name string) string { return strings.ReplaceAll(name, "-", "_") }

func takenByCodex(name string) bool {
	switch name {
	case "exec", "wait", "exec_command", "write_stdin", "apply_patch", "view_image", "request_user_input":
		return true
	}
	return false
}
