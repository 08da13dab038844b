package mcptools

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	maxName   = 128
	maxPrefix = 64
	// hashSuffixLength is the length of the "_" and the hash that end a hashed name.
	hashSuffixLength = 9
)

func checkPrefix(prefix string) error {
	if prefix == "" || len(prefix) > maxPrefix {
		return fmt.Errorf("a server's name has 1 to %d characters", maxPrefix)
	}
	return protocol.CheckName(prefix + "_tool")
}

// assignNames maps a server's own names to names that Codex accepts. A tool is served as
// PREFIX_NAME if that is valid and free. Otherwise its name ends in a hash of its own name,
// and so does not depend on any other tool.
//
// Code mode turns some different names into the same one. In such a clash, the plain name
// stays with the tool that had it before.
func assignNames(prefix string, originals []string, before map[string]string) map[string]string {
	rank := func(own string) int {
		if before[own] == prefix+"_"+own {
			return 0
		}
		return 1
	}
	byPriority := func(a, b string) int { return cmp.Or(rank(a)-rank(b), strings.Compare(b, a)) }
	names := map[string]string{}
	taken := map[string]bool{} // by the name in code mode
	for _, own := range slices.SortedFunc(slices.Values(originals), byPriority) {
		name := prefix + "_" + own
		hashed := hashedName(prefix, own)
		if before[own] == hashed || taken[protocol.ScriptName("", name)] || protocol.CheckName(name) != nil {
			name = hashed
		}
		names[own] = name
		taken[protocol.ScriptName("", name)] = true
	}
	return names
}

func hashedName(prefix, own string) string {
	name := prefix + "_" + strings.Map(nameRune, own)
	sum := sha256.Sum256([]byte(own))
	return fmt.Sprintf("%.*s_%x", maxName-hashSuffixLength, name, sum[:hashSuffixLength/2])
}

// nameRune replaces a character that a tool's name cannot hold by an underscore.
func nameRune(r rune) rune {
	if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
		return r
	}
	return '_'
}
