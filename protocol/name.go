package protocol

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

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

const maxNameBytes = 128

const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

// CheckName refuses the names of tools that Codex refuses, or accepts and hides.
func CheckName(name string) error {
	switch script := ScriptName("", name); {
	case name == "" || strings.Trim(name, nameCharacters) != "":
		return errors.New("a name has only the characters a-z, A-Z, 0-9, _ and -")
	case len(name) > maxNameBytes:
		return fmt.Errorf("a name has at most %d characters", maxNameBytes)
	case script == "mcp" || strings.HasPrefix(script, "mcp__"):
		return errors.New("the names mcp and mcp__* are reserved by Codex")
	case takenByCodex(script):
		return errors.New("it would be hidden by Codex's own tool of that name")
	case strings.HasPrefix(script, Namespace+"__"),
		strings.HasPrefix(script, DeferredNamespace+"__"):
		return errors.New("in code mode it could hide a tool of the sidecar's namespaces")
	}
	return nil
}

// takenByCodex knows the names under which Codex 0.177 shows some model a tool of
// its own, with the default features. Those with a namespace clash in code mode.
func takenByCodex(name string) bool {
	return slices.Contains([]string{
		"exec", "wait", "exec_command", "shell_command", "write_stdin", "apply_patch", "view_image", "tool_search",
		"request_user_input", "request_user_input_async", "send_message_to_user_async", "list_agent_models",
		"list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource",
		"clock__curr_time", "message_user__request_user_input",
		"goals__create_goal", "goals__get_goal", "goals__update_goal",
		"multi_agent_v1__spawn_agent", "multi_agent_v1__send_input", "multi_agent_v1__wait_agent",
		"multi_agent_v1__resume_agent", "multi_agent_v1__close_agent",
	}, name)
}
