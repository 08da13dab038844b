package protocol

import "strings"

// ScriptName is a tool's name in Codex's code mode, where two names may become
// one: what a JavaScript identifier cannot hold becomes _. The namespace may be
// empty.
func ScriptName(namespace, name string) string {
	if namespace != "" {
		name = namespace + "__" + name
	}
	if name != "" && name[0] >= '0' && name[0] <= '9' {
		name = "_" + name[1:]
	}
	return strings.ReplaceAll(name, "-", "_")
}
