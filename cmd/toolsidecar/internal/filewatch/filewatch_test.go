package filewatch

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

const quiet = time.Minute

// watched is a set of one file that has been read, with a clock that only the test moves.
type watched struct {
	*Set
	t    *testing.T
	path string
	now  time.Time
}

func watch(t *testing.T) *watched {
	w := &watched{Set: New(quiet), t: t, path: filepath.Join(t.TempDir(), "config.toml")}
	w.check(os.WriteFile(w.path, []byte("a = 1"), 0o600))
	w.now = time.Now()
	w.Follow([]string{w.path}, w.now)
	w.Take()
	w.want(0, Status{Saved: true})
	return w
}

func (w *watched) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *watched) want(after time.Duration, want Status) {
	w.t.Helper()
	w.now = w.now.Add(after)
	if got := w.Look(w.now); got != want {
		w.t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestEveryWayOfSavingIsSeenOnceItIsQuiet(t *testing.T) {
	for name, save := range map[string]func(w *watched){
		"in place": func(w *watched) { w.check(os.WriteFile(w.path, []byte("a = 22"), 0o600)) },
		"removed":  func(w *watched) { w.check(os.Remove(w.path)) },
		"replaced, with the same size and time": func(w *watched) {
			info, err := os.Stat(w.path)
			w.check(err)
			w.check(os.WriteFile(w.path+"~", []byte("a = 2"), 0o600))
			w.check(os.Chtimes(w.path+"~", info.ModTime(), info.ModTime()))
			w.check(os.Rename(w.path+"~", w.path))
		},
		"made a link": func(w *watched) {
			w.check(os.WriteFile(w.path+".real", []byte("a = 2"), 0o600))
			w.check(os.Remove(w.path))
			w.check(os.Symlink(w.path+".real", w.path))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := watch(t)
			save(w)
			w.want(time.Hour, Status{Changed: true})
			w.want(quiet-1, Status{Changed: true})
			w.want(1, Status{Changed: true, Saved: true})
			w.Take()
			w.want(0, Status{Saved: true})
		})
	}
}

func TestEachWriteStartsTheWaitAgain(t *testing.T) {
	w := watch(t)
	for _, text := range []string{"", "a", "a = 123"} {
		w.check(os.WriteFile(w.path, []byte(text), 0o600))
		w.want(quiet, Status{Changed: true})
	}
}

func TestFileThatIsOpenForWritingIsNotSaved(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can tell")
	}
	w := watch(t)
	writer, err := os.Create(w.path)
	w.check(err)
	w.want(0, Status{Changed: true})
	w.want(time.Hour, Status{Changed: true, Open: w.path})
	w.check(writer.Close())
	w.want(0, Status{Changed: true, Saved: true})
}

func TestNewPathGoesByItsOwnTime(t *testing.T) {
	w := watch(t)
	other := w.path + ".included"
	w.check(os.WriteFile(other, nil, 0o600))
	for age, saved := range map[time.Duration]bool{time.Hour: true, time.Second: false, -time.Hour: false} {
		w.check(os.Chtimes(other, w.now, w.now.Add(-age)))
		w.Follow([]string{w.path}, w.now)
		w.Follow([]string{w.path, other}, w.now)
		w.want(0, Status{Changed: true, Saved: saved})
		w.want(quiet, Status{Changed: true, Saved: true})
	}
}
