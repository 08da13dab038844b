package mcptools

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	maxName   = 128
	maxPrefix = 64
	// markLength is that of the "_" and the hash that end a mended name.
	markLength = 9
)

func checkName(name string) error {
	idle := func(context.Context, *dyntools.Call) (dyntools.Result, error) { return dyntools.Result{}, nil }
	return errors.Unwrap(dyntools.NewTool(name, "", json.RawMessage(`{"type":"object"}`), idle).Check())
}

func checkPrefix(prefix string) error {
	if prefix == "" || len(prefix) > maxPrefix {
		return fmt.Errorf("a server's name has 1 to %d characters", maxPrefix)
	}
	return checkName(prefix + "_tool")
}

// assignNames gives each of a server's tools a name that Codex takes. That is
// prefix_own where it can be. Otherwise it ends in a hash of own, so it depends on
// no other tool. Of names that code mode would make one, the plain one stays with
// the tool that had it before.
func assignNames(prefix string, owns []string, before map[string]string) map[string]string {
	rank := func(own string) int {
		if before[own] == prefix+"_"+own {
			return 0
		}
		return 1
	}
	names, taken := map[string]string{}, map[string]bool{}
	for _, own := range slices.SortedFunc(slices.Values(owns), func(a, b string) int { return cmp.Or(rank(a)-rank(b), strings.Compare(b, a)) }) {
		name, mended := prefix+"_"+own, mendName(prefix, own)
		if before[own] == mended || taken[protocol.ScriptName("", name)] || checkName(name) != nil {
			name = mended
		}
		names[own], taken[protocol.ScriptName("", name)] = name, true
	}
	return names
}

func mendName(prefix, own string) string {
	name := prefix + "_" + strings.Map(nameRune, own)
	sum := sha256.Sum256([]byte(own))
	return fmt.Sprintf("%.*s_%x", maxName-markLength, name, sum[:markLength/2])
}

// nameRune replaces what a name cannot hold.
func nameRune(r rune) rune {
	if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
		return r
	}
	return '_'
}
