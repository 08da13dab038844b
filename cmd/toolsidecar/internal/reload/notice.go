package reload

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/trust"
	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Notices implements [dyntools.ConfigSource].
func (f *Follower) Notices(cwd string) []dyntools.ConfigNotice {
	notices := f.user.standingNotices()
	if project := f.project(f.projectOf(cwd)); project != nil {
		notices = append(notices, project.standingNotices()...)
	}
	return notices
}

// Faults returns what is wrong with the files as they are saved, whether or not those are trusted.
func (f *Follower) Faults() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	var faults []error
	for _, c := range append([]*file{f.user}, f.allProjects()...) {
		faults = append(faults, cmp.Or(c.savedFault, c.applyFault))
	}
	return errors.Join(faults...)
}

// standingNotices returns a slice that the caller may keep.
func (c *file) standingNotices() []dyntools.ConfigNotice {
	if notices := c.notices.Load(); notices != nil {
		return slices.Clone(*notices)
	}
	return nil
}

// standingQuestions returns the notice that asks for trust, if there is one.
func (c *file) standingQuestions() []dyntools.ConfigNotice {
	return slices.DeleteFunc(c.standingNotices(), func(n dyntools.ConfigNotice) bool { return !asks(n) })
}

// waitsForTrust is asked for each call, so it copies nothing.
func (c *file) waitsForTrust() bool {
	notices := c.notices.Load()
	return notices != nil && slices.ContainsFunc(*notices, asks)
}

func asks(notice dyntools.ConfigNotice) bool { return notice.Question != nil }

// publishLocked replaces a file's notices, and logs those that are new.
func (f *Follower) publishLocked(c *file) {
	before := c.standingNotices()
	notices := f.noticesLocked(c)
	c.notices.Store(&notices)
	for _, notice := range notices {
		if slices.ContainsFunc(before, func(old dyntools.ConfigNotice) bool { return old.ID == notice.ID }) {
			continue
		}
		f.added = append(f.added, notice)
		f.options.Tell(notice)
	}
	f.announce()
}

// announce has Follow report that the notices have changed.
func (f *Follower) announce() {
	select {
	case f.news <- struct{}{}:
	default:
	}
}

func (f *Follower) takeAdded() []dyntools.ConfigNotice {
	f.mu.Lock()
	defer f.mu.Unlock()
	added := f.added
	f.added = nil
	return added
}

// noticesLocked says nothing of a saved version that is about to be replaced.
func (f *Follower) noticesLocked(c *file) (notices []dyntools.ConfigNotice) {
	add := func(format string, args ...any) {
		notices = append(notices, f.notice(c, fmt.Sprintf(format, args...), ""))
	}
	if c.reload > 0 && c.inForce != nil {
		message := c.path + " has taken effect"
		if len(c.inForce.Files()) > 1 {
			message += ", with the files that it names"
		}
		reloaded := f.notice(c, message, strconv.Itoa(c.reload))
		reloaded.Reloaded = true
		notices = append(notices, reloaded)
	}
	if !c.project && c.inForce != f.started {
		if keys := c.inForce.NeedsRestart(f.started); len(keys) > 0 {
			const format = "%s: a change of %s needs a restart of toolsidecar; the rest is in force"
			message := fmt.Sprintf(format, c.path, strings.Join(keys, ", "))
			notices = append(notices, f.notice(c, message, strconv.Itoa(c.reload))) // Each reload says so again.
		}
	}
	if c.recordFault != nil {
		add("%v", c.recordFault)
	}
	switch {
	case c.status.Open != "":
		add("%s has changed, but is still open for writing; it is read once it is closed", c.status.Open)
	case c.status.Changed || c.gone():
	case c.savedFault != nil || c.applyFault != nil:
		add("%s has a fault, so the tools stay as they were:\n%v", c.path, cmp.Or(c.savedFault, c.applyFault))
	}
	if c.status.Changed && c.waitsForTrust() && !c.trusted().Same(c.asked) {
		// The question stands until the file has been read, or the same one would be put again after each touch.
		return append(notices, c.standingQuestions()...)
	}
	if question, waits := f.questionLocked(c); waits {
		c.asked = question.Content
		notices = append(notices, f.trustNoticeLocked(c, question))
	}
	return notices
}

// questionLocked returns the question about a saved version that waits for a yes.
func (f *Follower) questionLocked(c *file) (question trust.Question, waits bool) {
	if c.saved == nil || c.status.Changed || !c.binding() && !f.needsYesLocked(c) {
		return question, false
	}
	question = trust.QuestionAbout(c.path, c.saved, c.project)
	if !c.binding() {
		question.Before = filesOf(c.inForce)
		return question, true
	}
	question.Before = c.trusted()
	return question, c.record == nil || !c.record.Same(question.Content)
}

func (f *Follower) trustNoticeLocked(c *file, question trust.Question) dyntools.ConfigNotice {
	command := f.commandFor(c)
	message := heldBackMessage(c.path, command)
	switch {
	case c.record == nil && c.revoked == question.Content.Digest(): // The person has just said no to it.
		const format = "the trust in %s has been revoked, so its tools are left out. To trust it again, run `%s`"
		return f.notice(c, fmt.Sprintf(format, c.path, command), "")
	case c.project && c.record == nil:
		const format = "%s is not trusted, so its tools are left out. To see it and trust it, run `%s`"
		message = fmt.Sprintf(format, c.path, command)
	case question.Content.SameFiles(question.Before):
		const format = "a script that %s names has changed, so its tool fails. To trust it, run `%s`"
		message = fmt.Sprintf(format, c.path, command)
	}
	if f.storeRoot != "" {
		const ignored = ". That counts only after a restart, since an agent can write %s, which holds the state"
		message += fmt.Sprintf(ignored, f.storeRoot)
	}
	body := question.Body()
	if f.options.Secrets.Mask(body) != body { // An agent that opens a hand-off link can make any text a secret.
		const hidden = "Part of this is hidden, since it equals a secret. To see all of it, deny it and run `%s`.\n\n"
		body = fmt.Sprintf(hidden, command) + body
	}
	notice := f.notice(c, message, question.Content.Digest())
	notice.Question = &dyntools.TrustQuestion{
		Title:   f.clean(question.Title()),
		Body:    f.clean(body),
		Command: f.clean(command),
	}
	return notice
}

func heldBackMessage(path, command string) string {
	const format = "%s has changed where an agent could write it, so the last trusted version holds. " +
		"To see the change and trust it, run `%s`"
	return fmt.Sprintf(format, path, command)
}

// notice makes one whose id follows from its message and from what else tells it apart.
func (f *Follower) notice(c *file, message, version string) dyntools.ConfigNotice {
	sum := sha256.Sum256([]byte(version + "\n" + message))
	return dyntools.ConfigNotice{ID: hex.EncodeToString(sum[:16]), File: c.path, Message: f.clean(message)}
}

func (f *Follower) clean(text string) string { return protocol.Printable(f.options.Secrets.Mask(text)) }

func (f *Follower) commandFor(c *file) string { return f.options.Command(filepath.Dir(c.path)) }
