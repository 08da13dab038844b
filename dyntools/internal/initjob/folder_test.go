package initjob_test

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/conformance/storetest"
	"github.com/toolsidecar/toolsidecar/dyntools/internal/initjob"
	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/persist/sqlite"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// process is a runner with a store of its own, on a file that others may share.
type process struct {
	*initjob.Runner
	t     *testing.T
	queue *persist.Queue
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "state.db") }

// launch starts a runner. Each of its sweeps calls probe before it asks whether a process is alive.
func launch(t *testing.T, path, agent string, probe func()) process {
	store, err := sqlite.Open(path, sqlite.Options{Agent: agent, LockTimeout: time.Minute})
	storetest.Check(t, err)
	p := process{t: t, queue: persist.NewQueue(store, time.Minute)}
	p.Runner = initjob.New(initjob.Options{
		Queue:    p.queue,
		Folders:  initjob.Folders{Base: path, Agent: agent, Processes: probed{store, probe}},
		Limit:    1,
		Patience: time.Minute,
		Clean:    strings.TrimSpace,
		Announce: func(_ protocol.InitJob, taken func()) { taken() },
	})
	t.Cleanup(func() { storetest.Check(t, errors.Join(p.Stop()(), p.queue.Close())) })
	return p
}

type probed struct {
	persist.Liveness
	probe func()
}

func (p probed) Alive(owner persist.Owner) (bool, error) {
	if p.probe != nil {
		p.probe()
	}
	return p.Liveness.Alive(owner)
}

// die gives up the store. The process's job goes on, so it leaves its scratch folder as a crash would.
func (p process) die() { storetest.Check(p.t, p.queue.Close()) }

// download starts a job for docs that runs until it is cancelled. It returns a file
// that the job has made in its scratch folder.
func (p process) download() string {
	p.t.Helper()
	made := make(chan string, 1)
	prepare := func(ctx context.Context, job initjob.Job) (string, error) {
		file := filepath.Join(job.Scratch, "download")
		err := os.WriteFile(file, nil, 0o600)
		made <- file
		<-ctx.Done()
		return "", cmp.Or(err, ctx.Err())
	}
	_, started, err := p.Start(protocol.InitParams{Tool: "docs"}, prepare)
	storetest.Check(p.t, err)
	storetest.Equal(p.t, started, true)
	file := <-made
	storetest.Equal(p.t, exists(file), true)
	return file
}

func (p process) docs() *persist.InitJob {
	p.t.Helper()
	job, err := p.Read("docs")
	storetest.Check(p.t, err)
	return job
}

// idle returns a channel that is closed once the runner has nothing left to do.
func (p process) idle() <-chan struct{} {
	done := make(chan struct{})
	p.WhenIdle(func() { close(done) })
	return done
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func TestScratchLastsAsLongAsItsOwner(t *testing.T) {
	path := newPath(t)
	owner := launch(t, path, "default", nil)
	download := owner.download()
	other := launch(t, path, "default", nil)
	<-other.idle()
	storetest.Equal(t, owner.docs().State, protocol.InitInProgress)
	storetest.Equal(t, other.docs().State, protocol.InitInProgress)
	storetest.Equal(t, exists(download), true)

	owner.die()
	job := other.docs()
	storetest.Equal(t, job.State, protocol.InitFailed)
	storetest.Equal(t, strings.Contains(*job.ErrorDetail, "interrupted"), true)
	storetest.Equal(t, exists(filepath.Dir(download)), false)
	other.download()
}

func TestScratchIsRemovedWhenItsJobEnds(t *testing.T) {
	p := launch(t, newPath(t), "default", nil)
	download := p.download()
	storetest.Check(t, p.Cancel("docs"))
	<-p.idle()
	storetest.Equal(t, exists(filepath.Dir(download)), false)
	storetest.Equal(t, p.docs().State, protocol.InitFailed)
}

func TestAnyAgentRemovesDeadScratch(t *testing.T) {
	path := newPath(t)
	owner := launch(t, path, "default", nil)
	download := owner.download()
	notes := filepath.Join(path+"-scratch", "notes.txt")
	storetest.Check(t, os.WriteFile(notes, nil, 0o600))
	owner.die()

	other := launch(t, path, "other", nil)
	<-other.idle()
	storetest.Equal(t, exists(download), false)
	storetest.Equal(t, exists(notes), true)
	storetest.Equal(t, other.docs(), nil)
}

func TestSlowSweepHoldsUpNoJobAndIsWaitedFor(t *testing.T) {
	path := newPath(t)
	dead := launch(t, path, "default", nil)
	left := dead.download()
	dead.die()

	slow := make(chan struct{})
	finishSweep := sync.OnceFunc(func() { close(slow) })
	defer finishSweep()
	p := launch(t, path, "default", func() { <-slow })
	idle := p.idle()
	select {
	case <-idle:
		t.Error("the sweep is said to have ended")
	default:
	}
	p.download()
	storetest.Check(t, p.Cancel("docs"))
	storetest.Equal(t, exists(left), true)
	finishSweep()
	<-idle
	storetest.Equal(t, exists(left), false)
}

func TestEachAgentAndToolHasAFolderOfItsOwn(t *testing.T) {
	dirs := map[string]bool{}
	for _, agent := range []string{"default", "other"} {
		for _, tool := range []string{"docs", "Docs"} {
			dir := initjob.Folders{Base: "state.db", Agent: agent}.Dir(tool)
			storetest.Equal(t, filepath.Dir(dir), "state.db-tools")
			dirs[strings.ToLower(dir)] = true // Some file systems ignore case.
		}
	}
	storetest.Equal(t, len(dirs), 4)
}
