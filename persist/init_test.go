package persist

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// startInit starts a job for docs, and returns a file in its scratch folder.
func (p *process) startInit() string {
	p.t.Helper()
	if !get(p, func(tx *Tx) (bool, error) {
		_, started, err := tx.StartInit(protocol.InitParams{Tool: "docs"}, 1)
		return started, err
	}) {
		p.t.Fatal("the job did not start")
	}
	scratch, err := p.MakeScratch()
	check(p.t, err)
	download := filepath.Join(scratch, "download")
	check(p.t, os.WriteFile(download, nil, 0o600))
	return download
}

func (p *process) swept() <-chan struct{} {
	done := make(chan struct{})
	p.AfterSweep(func() { close(done) })
	return done
}

func readDocs(tx *Tx) (*InitJob, error) { return tx.InitJob("docs") }

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func TestInitJobLivesAsLongAsItsOwner(t *testing.T) {
	owner := launch(t, newPath(t))
	download := owner.startInit()
	job := get(owner, readDocs).InitJob
	job.State, job.StartedAt, job.Progress.DocumentsProcessed = protocol.InitInProgress, new(job.CreatedAt.Add(time.Second)), 7
	owner.do(func(tx *Tx) error { return tx.SaveInit(job) })

	other := launch(t, owner.path)
	other.later = 10 * retention
	get(other, (*Tx).Reconcile)
	if seen := get(other, readDocs); seen.State != protocol.InitInProgress || !exists(download) {
		t.Fatalf("a live owner's job is %+v; its download exists: %t", seen, exists(download))
	}

	owner.die()
	other.later = -time.Hour // the clock was set back
	get(other, (*Tx).Reconcile)
	<-other.swept()
	seen := get(other, readDocs)
	if seen.State != protocol.InitFailed || !strings.Contains(*seen.ErrorDetail, "interrupted") ||
		seen.Progress.DocumentsProcessed != 7 || seen.CompletedAt.Before(*seen.StartedAt) || exists(filepath.Dir(download)) {
		t.Fatalf("a dead owner's job is %+v; its download exists: %t", seen, exists(download))
	}
	other.startInit()
}

func TestAnyAgentRemovesDeadScratch(t *testing.T) {
	owner := launch(t, newPath(t))
	download := owner.startInit()
	owner.die()
	other := launch(t, owner.path, func(o *Options) { o.Agent = "other" })
	get(other, (*Tx).Reconcile)
	if <-other.swept(); exists(download) || get(other, readDocs) != nil {
		t.Fatal("the download is left, or the job is seen")
	}
}

func TestSlowSweepLeavesTheWriterFree(t *testing.T) {
	p, slow := launch(t, newPath(t)), make(chan error)
	for range 2 { // the folder is removed once, however often it is found
		p.do(func(*Tx) error {
			p.sweeper.begin("dead", func(string) error { return <-slow })
			return nil
		})
	}
	swept := p.swept()
	p.startInit()
	select {
	case <-swept:
		t.Error("the sweep is said to have ended")
	default:
	}
	slow <- nil
	<-swept
}

func TestMalformedInitJobIsReportedAndReplaced(t *testing.T) {
	p := launch(t, newPath(t))
	p.startInit()
	p.do(func(tx *Tx) error { return tx.write(`UPDATE init_jobs SET state = 'paused'`) })
	if _, err := tryGet(p, readDocs); err == nil || !strings.Contains(err.Error(), `its state is "paused"`) {
		t.Fatalf("got %v", err)
	}
	if jobs := get(p, (*Tx).InitJobs); len(jobs) != 0 || len(p.skipped) != 1 {
		t.Fatalf("listed %v, skipped %v", jobs, p.skipped)
	}
	p.successor().startInit()
}
