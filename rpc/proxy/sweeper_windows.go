package proxy

import "os"

// sweeper does nothing on Windows, where a relay that is killed leaves its
// folder behind.
type sweeper struct{}

func startSweeper(_, _ string) (*sweeper, error) { return &sweeper{}, nil }

func (*sweeper) watch(*os.Process) {}

func (*sweeper) close() {}
