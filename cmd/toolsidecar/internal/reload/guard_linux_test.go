package reload

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/trust"
	"github.com/toolsidecar/toolsidecar/dyntools"
)

const greeting = "tools.greet = { type = 'prompt', template = 'good morning' }\n"

// stepped is a follower that looks only when the test says so, by a clock of its own.
type stepped struct {
	*Follower
	t          *testing.T
	home, work string
	now        time.Time
	told       []dyntools.ConfigNotice
}

func openStepped(t *testing.T) *stepped {
	work, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	s := &stepped{t: t, home: t.TempDir(), work: work, now: time.Now()}
	path := s.home + "/config.toml"
	s.write(path, "")
	s.Follower, err = Load(Options{
		Path: path, Named: path, Watch: true, Store: trust.Beside(s.home + "/state.db"), Secrets: &dyntools.Secrets{},
		Command: func(string) string { return "trust" },
		Tell:    func(notice dyntools.ConfigNotice) { s.told = append(s.told, notice) },
	})
	check(t, err)
	options := s.Config().Options(config.Wiring{})
	s.rt, err = dyntools.Open(t.Context(), options)
	check(t, err)
	t.Cleanup(func() { check(t, s.rt.Close()) })
	return s
}

func (s *stepped) write(path, text string) {
	syscall.ForkLock.RLock() // A child that is just starting would hold the file open for writing.
	defer syscall.ForkLock.RUnlock()
	check(s.t, os.WriteFile(path+"~", []byte(text), 0o600))
	check(s.t, os.Rename(path+"~", path))
}

// settle looks until all that has been saved is read.
func (s *stepped) settle() {
	for range 4 {
		s.now = s.now.Add(time.Hour)
		s.look(s.t.Context(), s.now)
	}
}

// saveProject returns the notice that asks about it.
func (s *stepped) saveProject(text string) dyntools.ConfigNotice {
	s.write(s.work+"/"+config.ProjectFile, text)
	s.projectOf(s.work)
	s.settle()
	notices := s.Notices(s.work)
	if len(notices) != 1 || notices[0].Question == nil {
		s.t.Fatalf("the notices are %+v", notices)
	}
	return notices[0]
}

func TestSameContentIsAskedAboutOnce(t *testing.T) {
	s := openStepped(t)
	s.saveProject(greeting)
	s.saveProject(greeting)
	if len(s.told) != 1 {
		t.Errorf("the person was told %+v", s.told)
	}
}

func TestQuestionSaysThatASecretHidesPartOfIt(t *testing.T) {
	s := openStepped(t)
	s.options.Secrets.Add("good morning")
	body := s.saveProject(greeting).Question.Body
	if !strings.HasPrefix(body, "Part of this is hidden") || strings.Contains(body, "good morning") {
		t.Errorf("the question is:\n%s", body)
	}
}

func TestIncludeThatWaitsForAYesWaitsAtTheNextStartToo(t *testing.T) {
	s := openStepped(t)
	s.Guard([]string{s.work})
	s.write(s.work+"/team.toml", greeting)
	s.write(s.options.Path, "include = ['"+s.work+"/team.toml']")
	s.settle()
	next, err := Load(s.options)
	check(t, err)
	if names := next.Config().Names(); len(names) > 0 {
		t.Errorf("the next start has %q", names)
	}
}

func TestRevocationCountsEvenFromAWritableStore(t *testing.T) {
	s := openStepped(t)
	s.Guard([]string{s.home})
	notice := s.saveProject(greeting)
	check(t, s.Trust(notice.ID))
	_, err := s.options.Store.Remove(notice.File)
	check(t, err)
	s.settle()
	if s.project(notice.File).inForce != nil {
		t.Error("the project is still in force")
	}
}
