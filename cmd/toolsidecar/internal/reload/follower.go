// Package reload keeps a runtime's tools in step with the user's config and with the files of the
// projects that its threads work in. It decides which content of each is in force: what is saved,
// or what a person has last trusted. docs/reload.md and docs/trust.md have the rules.
package reload

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/trust"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol/writable"
)

// Together these have a saved file take effect within a second.
const (
	pollInterval = 100 * time.Millisecond
	// quietTime is how long a file must be left alone, since some writers open it several times. It
	// ends between two polls, so that a poll which comes a little early costs no further one.
	quietTime = 450 * time.Millisecond
)

// Options say where the configs and their trust are.
type Options struct {
	// Path is the absolute path of the user's config. It is "" if there is no file to follow.
	Path string
	// Named is that config as a person has named it. If it is "", the built-in config stands in while there
	// is no file at Path.
	Named string
	// Watch is for a door. Any other command reads each file once.
	Watch bool
	Store trust.Store
	// AllowWritableStore has the store believed even where a sandboxed agent can write it.
	AllowWritableStore bool
	// Command returns the command with which a person trusts the files in a folder.
	Command func(folder string) string
	// Secrets are masked in notices and questions.
	Secrets *dyntools.Secrets
	// Tell gets each notice as it comes to stand. It must not block.
	Tell func(dyntools.ConfigNotice)
}

// Follower serves one runtime. It is that runtime's [dyntools.ConfigSource].
type Follower struct {
	options Options
	started *config.Config // It is the config with which the process began.
	wiring  config.Wiring
	user    *file
	folders *folders
	// projects holds a *file for each project's path.
	projects sync.Map
	// news has a value while Follow has changed notices to report.
	news chan struct{}

	// opening guards last, which follows the runtime that was opened last.
	opening sync.Mutex
	last    *Follower

	// mu is held while a file is read, judged or applied. A call takes it only if a trust record has changed.
	mu sync.Mutex
	rt *dyntools.Runtime
	// added are the notices that Follow has yet to report.
	added []dyntools.ConfigNotice
	// storeRoot is a folder that a sandboxed agent can write and that holds the store, or "".
	storeRoot string
	// reloads counts the changes that have been applied.
	reloads int
}

func newFollower(cfg *config.Config, record *trust.Record, options Options) *Follower {
	f := &Follower{options: options, started: cfg, folders: newFolders(), news: make(chan struct{}, 1)}
	f.user = f.newFile(options.Path, false)
	f.user.inForce = cfg
	f.user.saved = cfg
	f.user.record = record
	f.user.spendYes()
	f.user.pinScripts()
	f.guardScripts(f.user, cfg)
	return f
}

// Config returns the user's config as the process began with it.
func (f *Follower) Config() *config.Config { return f.started }

// Open opens a runtime with the user's tools, whose threads also get those of their projects. A further
// runtime goes on from what is in force in the last, so a change that is held back stays so.
func (f *Follower) Open(ctx context.Context, wiring config.Wiring) (*dyntools.Runtime, error) {
	f.opening.Lock()
	defer f.opening.Unlock()
	next := f
	if f.last != nil {
		var err error
		if next, err = f.last.successor(); err != nil {
			return nil, err
		}
	}
	f.last = next
	return next.open(ctx, wiring)
}

func (f *Follower) successor() (*Follower, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	cfg, err := readCopy(f.user.inForce.Files(), nil, nil)
	if err != nil {
		return nil, err
	}
	next := newFollower(cfg, f.user.record, f.options)
	next.started = f.started
	next.user.spentMarks = f.user.spentMarks
	next.folders = f.folders
	next.storeRoot = f.storeRoot
	return next, nil
}

func (f *Follower) open(ctx context.Context, wiring config.Wiring) (_ *dyntools.Runtime, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wiring = wiring
	options := f.user.inForce.Options(wiring)
	options.ProjectOf = f.projectOf
	if f.options.Watch {
		options.ConfigSource = f
	}
	f.rt, err = dyntools.Open(ctx, options)
	return f.rt, err
}

// Follow implements [dyntools.ConfigSource].
func (f *Follower) Follow(ctx context.Context, changed func(added []dyntools.ConfigNotice)) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			f.look(ctx, time.Now())
		case <-f.news:
			changed(f.takeAdded())
		}
	}
}

// look brings all files up to date.
func (f *Follower) look(ctx context.Context, now time.Time) {
	projects, moved := f.folders.lookAgain()
	for _, path := range projects {
		f.project(path)
	}
	if moved {
		f.announce()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.updateLocked(ctx, f.user, now)
	f.updateProjectsLocked(ctx, now)
}

func (f *Follower) updateProjectsLocked(ctx context.Context, now time.Time) {
	for _, project := range f.allProjects() {
		f.updateLocked(ctx, project, now)
	}
}

// projectOf is the runtime's [dyntools.Options.ProjectOf]. A yes, or its revocation, holds from the next call on.
func (f *Follower) projectOf(cwd string) string {
	path := f.folders.projectOf(cwd)
	if f.options.Watch && f.user.waitsForTrust() {
		f.catchUp(f.user)
	}
	project := f.project(path)
	if project == nil {
		return ""
	}
	f.catchUp(project)
	return path
}

// project returns nil for no path, and for a project's file that serves as the user's config.
func (f *Follower) project(path string) *file {
	if path == "" {
		return nil
	}
	if known, found := f.projects.Load(path); found {
		return known.(*file)
	}
	if writable.SameFile(path, f.options.Path) {
		return nil
	}
	known, _ := f.projects.LoadOrStore(path, f.newFile(path, true))
	return known.(*file)
}

func (f *Follower) allProjects() []*file {
	all := map[string]*file{}
	for path, project := range f.projects.Range {
		all[path.(string)] = project.(*file)
	}
	var sorted []*file
	for _, path := range slices.Sorted(maps.Keys(all)) {
		sorted = append(sorted, all[path])
	}
	return sorted
}

// catchUp acts on a change of a file's trust record, without waiting for the next look.
func (f *Follower) catchUp(c *file) {
	if c.recordChanged() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.updateLocked(context.Background(), c, time.Now())
	}
}
