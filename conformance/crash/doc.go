// Package crash kills toolsidecar serve under load, and checks that nothing is
// lost and nothing runs twice. Its host also interrupts, forks and repeats calls on
// purpose. It follows jobs and programs across those kills, stops them in each way, and
// kills their workers too, where there is a /proc. It has tests only, and they need a Unix shell.
//
//	go test ./conformance/crash                  # a few dozen kills of each sort
//	go test ./conformance/crash -v -timeout 30m -kills 1000 -passes 3 -seed 2
//
// The seed fixes the host's dice but not the timing, so a fault is reported with
// all that was said about its thread. Kills at a commit come from a copy of the
// program that is patched with go build -overlay; the product has no hooks.
// Power loss is not tested: a killed process's writes stay in the page cache.
package crash
