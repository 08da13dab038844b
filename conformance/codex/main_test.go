//go:build unix

package codex

import (
	"flag"
	"runtime"
	"strconv"
	"testing"
)

// These tests spend more time waiting than computing, so two of them run for each
// processor. A -parallel on the command line still wins, since m.Run parses that later.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
	m.Run()
}
