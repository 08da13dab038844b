// Package conformance tests the built binary from outside, as a host sees it.
// README.md describes the scripts in testdata.
package conformance
