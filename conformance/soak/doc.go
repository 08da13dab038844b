// Package soak runs the binary for long, and at its limits under a cap on
// memory. It reads /proc, so it runs on Linux only. By default it is small:
//
//	go test ./conformance/soak -full -v -timeout 30m
//
// makes a million calls for each kind of host, and tries the slow limits too.
package soak
