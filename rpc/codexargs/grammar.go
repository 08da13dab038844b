package codexargs

import (
	"math"
	"strings"
)

// This file holds what is known of Codex's commands and flags.

// commandsOf lists the commands that may follow one. Those that follow "" are Codex's own.
func commandsOf(command string) []string {
	switch command {
	case "":
		return strings.Fields(`agents app-server apply archive cloud completion debug delete doctor e exec
			exec-server execpolicy features fork git-credential help login logout mcp mcp-server migrate-nfs-db
			migrate-rollouts plugin queue remote-control responses-api-proxy resume review sandbox tcp-tunnel
			unarchive update`)
	case "exec":
		return []string{"resume", "fork", "review", "help"}
	case "app-server":
		return strings.Fields("daemon proxy generate-ts generate-json-schema generate-internal-json-schema help")
	}
	return nil
}

const (
	flagBypass       = "--dangerously-bypass-approvals-and-sandbox"
	flagBypassHooks  = "--dangerously-bypass-hook-trust"
	flagApproveForMe = "--approve-for-me"
)

// longName returns a flag's usual name, given a short one or an alias.
func longName(written string) string {
	long, known := map[string]string{
		"-a":                  "--ask-for-approval",
		"-C":                  "--cd",
		"-c":                  "--config",
		"-h":                  "--help",
		"-i":                  "--image",
		"-m":                  "--model",
		"-o":                  "--output-last-message",
		"-p":                  "--profile",
		"-s":                  "--sandbox",
		"-V":                  "--version",
		"--experimental-json": "--json",
		"--not-so-yolo":       flagApproveForMe,
		"--yolo":              flagBypass,
	}[written]
	if !known {
		return written
	}
	return long
}

// mostValues says how many words after a flag can be its values.
func mostValues(name, subcommand string) int {
	switch name {
	case "--image":
		if subcommand == "" { // It then takes a prompt that follows it for one more image.
			return math.MaxInt
		}
		return 1
	case "--add-dir", "--ask-for-approval", "--base", "--cd", "--color", "--commit", "--config",
		"--cyber-access-program", "--disable", "--enable", "--env", "--local-provider", "--model",
		"--output-last-message", "--output-schema", "--profile", "--remote", "--remote-auth-token-env",
		"--sandbox", "--thread-source", "--title":
		return 1
	}
	return 0
}

// use is what becomes of a flag of exec.
type use int

const (
	unknown use = iota
	// once and often are applied, and say how many times a command may have the flag.
	once
	often
	// resumeOnly is applied, and belongs to exec resume.
	resumeOnly
	// rootOnly is a flag of the terminal UI, which may stand before exec.
	rootOnly
)

func useOf(name string) use {
	switch name {
	case "--add-dir", "--config", "--disable", "--enable", "--image":
		return often
	case flagApproveForMe, flagBypass, flagBypassHooks, "--cd", "--color", "--cyber-access-program", "--ephemeral",
		"--json", "--model", "--output-last-message", "--output-schema", "--profile", "--sandbox",
		"--skip-git-repo-check", "--strict-config", "--thread-source":
		return once
	case "--all", "--last":
		return resumeOnly
	case "--ask-for-approval", "--no-alt-screen", "--no-daemon", "--search":
		return rootOnly
	}
	return unknown
}

// obstacle says why a flag of exec cannot be applied. It is "" for any other flag.
func obstacle(name string) string {
	switch name {
	case "--remote", "--remote-auth-token-env", "--cloud", "--env":
		return "the tools are served to an app-server that is started here"
	case "--ignore-user-config":
		return "an app-server always reads that config. Point CODEX_HOME to a folder that has none"
	case "--ignore-rules":
		return "an app-server always reads the rules"
	case "--oss", "--local-provider":
		return "an app-server does not prepare a local model. Name it with -c model_provider=PROVIDER and --model"
	case "--trust":
		return "it changes Codex's config for good. Trust the project in Codex's terminal UI or its config.toml"
	case "--worktree":
		return "an app-server makes no worktree. Make one with git, and name it with --cd"
	}
	return ""
}
