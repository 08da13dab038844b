package kept

import (
	"io"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
)

func TestOnlyALongTextIsKept(t *testing.T) {
	for size, wantKept := range map[int]bool{0: false, Long: false, Long + 1: true} {
		place := newPlace(t, 1<<20)
		log := newTestLog(place)
		text := strings.Repeat("x", size)
		log.NewSource().Add([]byte(text))
		if kept := log.Finish(false, nil); (kept != nil) != wantKept {
			t.Errorf("%d bytes: got %+v", size, kept)
		}
		if !wantKept {
			text = ""
		}
		equal(t, stored(t, place), text)
	}
}

func TestSourcesNeverShareALine(t *testing.T) {
	place := newPlace(t, 1<<20)
	log := newTestLog(place)
	stdout := log.NewSource()
	stderr := log.NewSource()
	stdout.Add([]byte("one\nFA"))
	stderr.Add([]byte("warning\nhun"))
	stdout.Add([]byte("IL\nter2"))
	log.Finish(true, nil)
	equal(t, stored(t, place), "one\nwarning\nFAIL\nter2\nhun")
}

func TestStartAndEndStayWithinTheLimit(t *testing.T) {
	const limit = 32_000
	whole := numbered(30_000)
	for _, size := range []int{limit, limit + 1, len(whole)} {
		place := newPlace(t, limit)
		log := newTestLog(place)
		source := log.NewSource()
		for piece := range slices.Chunk([]byte(whole[:size]), 7001) {
			source.Add(piece)
			if now := openText(t, place).Stored(); now > limit {
				t.Fatalf("%d bytes are stored", now)
			}
		}
		kept := log.Finish(false, nil)
		got := stored(t, place)
		if kept.Size != int64(size) || (kept.Lost == "") != (size == limit) || (got == whole[:size]) != (size == limit) {
			t.Errorf("%d bytes: got %+v", size, kept)
		}
		if !strings.HasPrefix(got, whole[:limit/2]) || !strings.HasSuffix(got, whole[size-limit*3/8:size]) {
			t.Errorf("%d bytes: an end is missing", size)
		}
	}
}

func TestSharedLogIsReadAsItGrows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		place := newPlace(t, 1<<20)
		log := newTestLog(place)
		source := log.NewSource()
		source.Add([]byte("one\nWorking"))
		equal(t, stored(t, place), "")
		log.Share()
		equal(t, stored(t, place), "one\nWorking")
		source.Add([]byte("... done\nNext"))
		equal(t, stored(t, place), "one\nWorking... done\n")
		time.Sleep(unfinishedWait)
		synctest.Wait()
		equal(t, stored(t, place), "one\nWorking... done\nNext")
		log.Abandon()
		equal(t, stored(t, place), "one\nWorking... done\nNext")
	})
}

func TestResumedJobAddsToItsOutput(t *testing.T) {
	place := newPlace(t, 1<<20)
	var size int64
	for _, text := range []string{"first\n", "second\n"} {
		log := NewLog(place, persist.Output{ID: testID, Shared: true})
		log.Share()
		log.NewSource().Add([]byte(text))
		size = log.Finish(false, nil).Size
	}
	want := "first\n" + resumeMark + "second\n"
	if equal(t, stored(t, place), want); size != int64(len(want)) {
		t.Errorf("its size is %d", size)
	}
}

// smallDisk takes so many more bytes.
type smallDisk struct {
	persist.Outputs
	io.WriteCloser
	free int
}

func (d *smallDisk) AppendOutput(id string, start persist.OutputPlace) (_ io.WriteCloser, err error) {
	d.WriteCloser, err = d.Outputs.AppendOutput(id, start)
	return d, err
}

func (d *smallDisk) Write(p []byte) (int, error) {
	n, err := d.WriteCloser.Write(p[:min(len(p), d.free)])
	d.free -= n
	if n < len(p) {
		err = &fs.PathError{Op: "write", Path: "/private", Err: syscall.ENOSPC}
	}
	return n, err
}

func TestFullDiskIsTold(t *testing.T) {
	cause := syscall.ENOSPC.Error()
	for free, want := range map[int]string{
		0:   "[This output of 20000 bytes is cut, and the rest was not kept: " + cause + ".]",
		500: "kept as out_test, but not all of it: the rest was not kept after 500 bytes (" + cause + ")",
	} {
		place := newPlace(t, 1<<20)
		place.Store = &smallDisk{Outputs: place.Store, free: free}
		log := newTestLog(place)
		log.NewSource().Add([]byte(strings.Repeat("x\n", 10_000)))
		contains(t, log.Finish(false, nil).Line(), want)
	}
}

func TestOutputWithNoRecordIsTakenBack(t *testing.T) {
	place := newPlace(t, 1<<20)
	must(t, place.Queue.Close())
	contains(t, newTestLog(place).Finish(true, []byte("text")).Line(), "the rest was not kept", "closed")
	equal(t, stored(t, place), "")
}

func TestEndBeginsWithAWholeLine(t *testing.T) {
	place := newPlace(t, 1<<20)
	newTestLog(place).Finish(true, []byte(numbered(5000)+"\x1b[31m10%\r99%\x1b[0m\r\n"))
	end, err := openText(t, place).End(25, unmasked)
	must(t, err)
	equal(t, end, "line 5000\n10%\n99%\n")
}

// countingDisk counts the parts that are opened for writing.
type countingDisk struct {
	persist.Outputs
	opened int
}

func (d *countingDisk) AppendOutput(id string, start persist.OutputPlace) (io.WriteCloser, error) {
	d.opened++
	return d.Outputs.AppendOutput(id, start)
}

func TestSmallLimitCostsFewFiles(t *testing.T) {
	whole := numbered(3000)
	for _, limit := range []int64{1, 2, 100, 1000} {
		place := newPlace(t, limit)
		disk := &countingDisk{Outputs: place.Store}
		place.Store = disk
		newTestLog(place).Finish(true, []byte(whole))
		if disk.opened > 10 {
			t.Errorf("a limit of %d took %d files", limit, disk.opened)
		}
		hasEndsOf(t, place, whole)
	}
}

// hasEndsOf requires that the output is the start and the end of a text, with one gap and true line numbers.
func hasEndsOf(t *testing.T, place Place, whole string) {
	t.Helper()
	start, rest, _ := strings.Cut(stored(t, place), "\n[... ")
	_, end, _ := strings.Cut(rest, " ...]\n")
	if start == "" || end == "" || !strings.HasPrefix(whole, start) || !strings.HasSuffix(whole, end) {
		t.Errorf("it begins with %.40q and ends with %.40q", start, end)
	}
	got, err := openText(t, place).endPlace()
	must(t, err)
	if want := (persist.OutputPlace{Bytes: int64(len(whole)), Newlines: countNewlines([]byte(whole))}); got != want {
		t.Errorf("it ends at %+v, want %+v", got, want)
	}
}

func TestAppendedLogKeepsItsSizeAndItsLines(t *testing.T) {
	const limit = 64_000
	for _, lines := range []int{1, 3000, 30_000} {
		place := newPlace(t, limit)
		log := newTestLog(place)
		log.NewSource().Add([]byte("unfinished"))
		other := NewLog(place, persist.Output{ID: "out_other"})
		other.NewSource().Add([]byte(numbered(lines)))
		log.Append(other)
		kept := log.Finish(true, nil)
		whole := "unfinished\n" + numbered(lines)
		if kept.Size != int64(len(whole)) || (kept.Lost == MiddleLost) != (len(whole) > limit) {
			t.Errorf("%d lines: got %+v", lines, kept)
		}
		if len(whole) > limit {
			hasEndsOf(t, place, whole)
		} else {
			equal(t, stored(t, place), whole)
		}
		other.Abandon()
	}
}
