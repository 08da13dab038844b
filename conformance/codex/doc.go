// Package codex tests the built binary against the real Codex, with a scripted
// model on loopback. Run `npm ci` in conformance/peers first; without Codex, node
// or tmux the tests that need them skip, or fail if CI is true.
package codex
