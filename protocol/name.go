package protocol

import "strings"

// ScriptName returns a tool's name in Codex's code mode. There a character that a
// JavaScript identifier cannot hold becomes _, so two tools can end up with the same
// name. The namespace may be empty.
func ScriptName(namespace, name string) string {
	if namespace != "" {
		name = namespace + "__" + name
	}
	if name != "" && name[0] >= '0' && name[0] <= '9' {
		name = "_" + name[1:]
	}
	return strings.ReplaceAll(name, "-", "_")
}
