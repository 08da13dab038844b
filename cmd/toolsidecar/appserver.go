package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// checkStdio refuses an app-server command that would serve its clients somewhere
// else, where they would get no tools.
func checkStdio(command []string) error {
	const rule = "the proxy can add tools only to an app-server on stdin and stdout"
	words := appServerWords(command)
	for i, word := range words {
		flag, address, joined := strings.Cut(word, "=")
		if !joined && i+1 < len(words) {
			address = words[i+1]
		}
		if flag == "--listen" && address != "stdio://" {
			return fmt.Errorf("remove --listen %s: %s", address, rule)
		}
		if word == "daemon" {
			return fmt.Errorf("remove daemon: %s", rule)
		}
	}
	return nil
}

// appServerWords returns the arguments of app-server in a command. If no word of
// the command is app-server, it looks inside the words, as for sh -c "codex app-server".
func appServerWords(command []string) []string {
	isAppServer := func(word string) bool {
		name := strings.TrimSuffix(filepath.Base(word), ".exe")
		return name == "app-server" || name == "codex-app-server"
	}
	if !slices.ContainsFunc(command, isAppServer) {
		command = strings.FieldsFunc(strings.Join(command, " "), func(r rune) bool {
			return strings.ContainsRune(" \t\n;'\"", r)
		})
	}
	start := slices.IndexFunc(command, isAppServer)
	if start < 0 {
		return nil
	}
	return command[start+1:]
}
