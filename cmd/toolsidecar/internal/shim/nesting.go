package shim

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// DepthVariable counts the times that toolsidecar has started Codex on the way to a process.
const DepthVariable = "TOOLSIDECAR_CODEX_DEPTH"

// maxDepth is far more than agents that start agents need.
const maxDepth = 16

func depth() int {
	n, _ := strconv.Atoi(os.Getenv(DepthVariable)) // Anything but a number counts as none.
	return max(n, 0)
}

// Nested reports whether this process is, or comes from, a Codex that toolsidecar has started.
// A shim then adds no tools to an app-server, so that none is behind two proxies.
func Nested() bool { return depth() > 0 }

// Mark returns the environment for a Codex, in which [Nested] holds.
func Mark(env []string) []string {
	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		return strings.HasPrefix(entry, DepthVariable+"=")
	})
	return append(env, DepthVariable+"="+strconv.Itoa(depth()+1))
}

// checkDepth ends the loop that a script makes if it passes for Codex and starts a shim.
func checkDepth(codex string) error {
	if depth() >= maxDepth {
		return fmt.Errorf("%s leads back to toolsidecar: name the real Codex with --codex", codex)
	}
	return nil
}
