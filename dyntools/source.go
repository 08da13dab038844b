package dyntools

import (
	"context"
	"sync"
)

// ConfigSource is where a runtime's tools come from, if that can change while the runtime lives,
// as a config file can. It is safe for concurrent use. Doors get it from [Runtime.ConfigSource].
type ConfigSource interface {
	// Follow keeps the runtime's tools up to date until ctx ends. It calls changed when its notices
	// have changed, with those that are new.
	Follow(ctx context.Context, changed func(added []ConfigNotice))
	// Notices returns what the person of a thread that works in a folder should know now.
	Notices(cwd string) []ConfigNotice
	// Serve is told of a thread's folder, at each use of the thread. It must be quick.
	Serve(cwd string)
	// Guard is told of the folders that a sandboxed agent can write.
	Guard(writableRoots []string)
	// Trust takes a person's yes to the question of a notice. It fails if that notice no longer stands.
	Trust(noticeID string) error
}

// ConfigNotice is something that a person should know about a config file.
type ConfigNotice struct {
	// ID is the same for as long as the notice stands.
	ID   string
	File string
	// Message stands on its own: it names the file, and says what to do.
	Message string
	// Reloaded says that nothing is wrong: the notice only tells that the file has taken effect.
	Reloaded bool
	// Question is nil unless the file waits for a person's trust.
	Question *TrustQuestion
}

// TrustQuestion is what a person must have seen before [ConfigSource.Trust] is called for them.
type TrustQuestion struct {
	Title, Body string
	// Command asks the same in a terminal.
	Command string
}

// ConfigSource returns [Options.ConfigSource], which may be nil.
func (rt *Runtime) ConfigSource() ConfigSource { return rt.options.ConfigSource }

// followConfig runs the config's source, if there is one, until stop is called.
func (rt *Runtime) followConfig(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	changed := func(added []ConfigNotice) {
		rt.Post(0, func() { rt.listeners.each(func(e *Events) { tell(e.ConfigNotices, added) }) })
	}
	var following sync.WaitGroup
	if source := rt.options.ConfigSource; source != nil {
		following.Go(func() { source.Follow(ctx, changed) })
	}
	return func() {
		cancel()
		following.Wait()
	}
}
