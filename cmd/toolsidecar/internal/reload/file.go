package reload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/filewatch"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/trust"
	"github.com/toolsidecar/toolsidecar/dyntools"
)

// file is the user's config or a project's, in three versions: as saved, as trusted, and as in force.
// The follower's lock guards all but the atomic fields, which calls and doors read.
type file struct {
	path    string
	project bool

	watch  *filewatch.Set
	status filewatch.Status
	// saved is what was last read from the disk. It is nil if that failed with savedFault, or if a
	// project's file has gone.
	saved      *config.Config
	savedFault error

	// record is nil unless a person has trusted the file, or it is guarded.
	record      *trust.Record
	recordFault error
	recordFiles []string
	recordMarks atomic.Pointer[[]filewatch.Mark] // It is nil until the record has been acted on.
	// spentMarks are those that the record had when the version in force took effect: see [file.spendYes].
	spentMarks []filewatch.Mark

	// inForce is nil for a project that gives no tools. applyFault says why it could not be replaced.
	inForce    *config.Config
	applyFault error
	// outdated says that a project was read for a user's config that has since been replaced.
	outdated bool
	// reload numbers the last change that was applied to it.
	reload int
	// faulty says that the person was last told of a fault.
	faulty bool
	// revoked is the digest of the content whose trust has been taken back, if any.
	revoked string
	// pins has the hash that each script must have. It is nil if the scripts need no trust.
	pins atomic.Pointer[map[string]string]

	// asked is what the question among its notices is about.
	asked   trust.Content
	notices atomic.Pointer[[]dyntools.ConfigNotice]
}

func (f *Follower) newFile(path string, project bool) *file {
	c := &file{path: path, project: project, watch: filewatch.New(quietTime)}
	if path != "" {
		c.recordFiles = f.options.Store.Files(path)
		c.watch.Follow([]string{path}, time.Now())
	}
	return c
}

// binding reports whether only trusted content may be in force.
func (c *file) binding() bool { return c.project || c.record != nil && c.record.Binding }

// trusted is empty if there is no record.
func (c *file) trusted() trust.Content {
	if c.record == nil {
		return trust.Content{}
	}
	return c.record.Content
}

func (c *file) gone() bool { return c.saved == nil && c.savedFault == nil && !c.status.Changed }

func (c *file) marks() (marks []filewatch.Mark) {
	for _, path := range c.recordFiles {
		marks = append(marks, filewatch.MarkOf(path))
	}
	return marks
}

func (c *file) recordChanged() bool {
	last := c.recordMarks.Load()
	return last == nil || !c.hasMarks(*last)
}

func (c *file) hasMarks(marks []filewatch.Mark) bool {
	return slices.EqualFunc(marks, c.marks(), filewatch.Mark.Same)
}

// spendYes is called when a version takes effect. A yes that is not binding was for one change, and counts
// no more. Otherwise an agent could bring back that content after the person has moved on from it.
func (c *file) spendYes() {
	c.spentMarks = c.marks()
	if !c.binding() {
		c.record = nil
	}
}

// updateLocked looks at a file and its record, and acts on what has changed.
func (f *Follower) updateLocked(ctx context.Context, c *file, now time.Time) {
	changed := c.recordChanged()
	if changed {
		marks := c.marks()
		defer c.recordMarks.Store(&marks) // Until then, calls wait for the lock.
		f.readRecordLocked(c)
	}
	before := c.status
	fresh, read := f.readSavedLocked(c, now)
	if changed || read || c.outdated || c.status != before {
		f.settleLocked(ctx, c, fresh)
	}
}

// readRecordLocked keeps the last record if the store cannot be read. From a store that an agent can write
// it takes only the revocation of a project's trust.
func (f *Follower) readRecordLocked(c *file) {
	if c.path == "" {
		return
	}
	record, err := f.options.Store.Get(c.path)
	c.recordFault = err
	switch {
	case err != nil:
	case c.project && record == nil:
		if c.record != nil {
			c.revoked = c.record.Digest()
		}
		c.record = nil
	case f.storeRoot != "":
	case !c.project && record != nil && !record.Binding && c.hasMarks(c.spentMarks):
	default:
		c.record = record
	}
}

// maxReads bounds the reads of one look. Each may find more files that must be whole.
const maxReads = 3

// readSavedLocked reads a file whose changes are complete. fresh is nil unless it was parsed just now.
func (f *Follower) readSavedLocked(c *file, now time.Time) (fresh *config.Config, read bool) {
	for range maxReads {
		c.status = c.watch.Look(now)
		due := c.status.Changed || c.outdated
		if !due || f.options.Watch && !c.status.Saved || read && !c.status.Changed {
			return fresh, read
		}
		c.watch.Take()
		if c.saved == nil || c.outdated && !read || !c.saved.IsSavedAt(c.path) {
			c.saved, c.savedFault = f.parseLocked(c)
			fresh = c.saved
		}
		c.watch.Follow(c.paths(), now)
		read = true
	}
	c.status = c.watch.Look(now)
	return fresh, read
}

func (f *Follower) parseLocked(c *file) (*config.Config, error) {
	switch {
	case c.project && isMissing(c.path):
		return nil, nil
	case c.project:
		return config.Read(config.Source{Path: c.path, User: f.user.inForce, Previous: c.inForce})
	}
	// A user's file that goes missing is a fault, unless there has never been one.
	return readSaved(c.path, f.options.Named == "" && c.inForce.Path == "", c.inForce)
}

// paths returns the files on which the saved version depends.
func (c *file) paths() []string {
	paths := append(config.FilesOf(c.savedFault), c.path)
	if c.saved == nil {
		return paths
	}
	paths = append(paths, pathsOf(c.saved.Files())...)
	if c.binding() {
		paths = append(paths, c.saved.ScriptPaths()...)
	}
	return paths
}

// settleLocked puts the right version of a file in force, and says what is left to know.
func (f *Follower) settleLocked(ctx context.Context, c *file, fresh *config.Config) {
	if !c.project {
		f.guardLocked() // The saved version may include a file that an agent can write.
	}
	wanted, isKnown := f.wantedLocked(c)
	c.applyFault = nil
	pins := c.pins.Load()
	c.pinScripts() // A call may start under the new version before it is all applied.
	// A server whose script has been trusted anew must be started from it.
	newScripts := pins != nil && c.binding() && !maps.Equal(*pins, c.trusted().Scripts)
	if isKnown && (c.outdated || newScripts || !wanted.SameFiles(filesOf(c.inForce))) {
		c.applyFault = f.applyLocked(ctx, c, wanted, fresh)
	}
	if c.applyFault != nil && pins != nil {
		c.pins.Store(pins)
	}
	if c.applyFault != nil && c.outdated { // Its tools may hold connections that have been replaced.
		c.applyFault = errors.Join(c.applyFault, f.applyLocked(ctx, c, trust.Content{}, nil))
	}
	c.outdated = false
	if !c.status.Changed {
		wasFaulty := c.faulty
		c.faulty = c.savedFault != nil || c.applyFault != nil
		if wasFaulty && !c.faulty && c.saved != nil && filesOf(c.saved).SameFiles(filesOf(c.inForce)) {
			f.noteEffectLocked(c) // The mended file may be just what it was before.
		}
	}
	if c.project && c.gone() {
		f.projects.Delete(c.path)
	}
	if ctx.Err() == nil { // Otherwise the runtime is ending, and takes no more changes.
		f.publishLocked(c)
	}
}

// wantedLocked returns the files that should be in force. If isKnown is false, those stay that are.
func (f *Follower) wantedLocked(c *file) (wanted trust.Content, isKnown bool) {
	switch {
	case c.project && c.gone():
		return trust.Content{}, true
	case c.binding():
		return c.trusted(), true
	case c.saved == nil || c.status.Changed:
		return trust.Content{}, false
	}
	return filesOf(c.saved), !f.needsYesLocked(c)
}

// needsYesLocked reports whether the saved version of a config that is not binding is held back.
func (f *Follower) needsYesLocked(c *file) bool {
	saved := filesOf(c.saved)
	changed := saved.ChangedFiles(filesOf(c.inForce))
	exposed := f.folders.servedHolding(changed...) != "" || f.folders.rootHolding(changed...) != ""
	return exposed && (c.record == nil || !c.record.SameFiles(saved))
}

// applyLocked gives the runtime the tools of some files. fresh may be nil, or else saves parsing them again.
func (f *Follower) applyLocked(ctx context.Context, c *file, wanted trust.Content, fresh *config.Config) (err error) {
	if c.project && wanted.Files == nil {
		c.inForce = nil
		return f.rt.SetProject(ctx, dyntools.Project{Name: c.path})
	}
	cfg := fresh
	if cfg == nil || !wanted.SameFiles(filesOf(cfg)) {
		cfg, err = readCopy(wanted.Files, f.userOfLocked(c), c.inForce)
	}
	if err != nil {
		return err
	}
	f.guardScripts(c, cfg)
	if err := cfg.Apply(ctx, f.rt, f.wiring); err != nil {
		return err
	}
	isNews := !wanted.SameFiles(filesOf(c.inForce)) && (c.inForce != nil || c.notices.Load() != nil)
	c.inForce = cfg
	c.spendYes()
	if isNews {
		f.noteEffectLocked(c)
	}
	if !c.project {
		for _, project := range f.allProjects() {
			project.outdated = true
		}
	}
	return nil
}

// noteEffectLocked has the person told that a file has taken effect.
func (f *Follower) noteEffectLocked(c *file) {
	f.reloads++
	c.reload = f.reloads
}

// userOfLocked returns the config that a project adds to, and nil for the user's own.
func (f *Follower) userOfLocked(c *file) *config.Config {
	if c.project {
		return f.user.inForce
	}
	return nil
}

// pinScripts has calls go by the file's present record.
func (c *file) pinScripts() {
	if c.binding() {
		c.pins.Store(new(c.trusted().Scripts))
	} else {
		c.pins.Store(nil)
	}
}

// guardScripts has a version of a file run only trusted scripts, whenever the file is binding.
func (f *Follower) guardScripts(c *file, cfg *config.Config) {
	cfg.CheckScripts(f.scriptCheck(c, cfg))
	if c.binding() { // A trusted script that has been deleted must not give way to one in the call's folder.
		cfg.Pin(c.trusted().PresentScripts())
	}
}

// scriptCheck returns the check that comes before each run of a script that a file names.
func (f *Follower) scriptCheck(c *file, cfg *config.Config) config.ScriptCheck {
	return func(path string, hash func() string) error {
		pins := c.pins.Load()
		if pins == nil {
			return nil
		}
		const advice = "Only a person can allow it, with `%s`, so tell the user"
		switch trusted, named := (*pins)[path]; {
		case !named && c.project:
			return fmt.Errorf("the script %s is not among those that were trusted with %s", path, c.path)
		case !named && cfg.HasScript(path): // Such as a file that an interpreter prefers to the trusted one.
			return fmt.Errorf("the script %s was not there when the config was trusted. "+advice, path, f.commandFor(c))
		case named && trusted != hash():
			return fmt.Errorf("the script %s has changed since it was trusted. "+advice, path, f.commandFor(c))
		}
		return nil
	}
}
