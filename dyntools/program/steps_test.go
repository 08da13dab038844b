package program

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

func stepOf(entries ...entry) (step []byte) {
	for _, e := range entries {
		step = appendEntry(step, e)
	}
	return step
}

func sealed(steps ...[]byte) (record [][]byte) {
	var end position
	for _, step := range steps {
		record = append(record, end.seal(slices.Clone(step)))
	}
	return record
}

func aSetup() entry {
	return entry{kind: setupEntry, data: []byte(`{"seed":7,"zone":"Asia/Tokyo","tools":[{"name":"a-b","alias":"a_b"}]}`)}
}
func aCall(n int) entry   { return entry{kind: callEntry, n: n, data: make([]byte, len(callDigest{}))} }
func aResult(n int) entry { return entry{kind: resultEntry, n: n, data: []byte(`"ok"`)} }

// The bytes are spelled out, since a later version must still read them.
func TestStoredSteps(t *testing.T) {
	digest := digestCall("a", []byte("{}"))
	h, err := readHistory(sealed(
		[]byte("\x01S\x00\x0a{\"seed\":7}T\x00\x02\x01\x02C\x01\x10"+
			"\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"),
		[]byte("\x01W\x00\x00R\x01\x02[]T\x00\x02\x03\x04C\x02\x10"+
			"\x6d\x8a\x39\xa2\x91\xdb\xa2\x79\xb0\x29\x9a\x38\xb5\x83\x5a\x23"),
	))
	if err != nil {
		t.Fatal(err)
	}
	calls := []recordedCall{{ended: true}, {digest: digest, after: 1}}
	if h.setup.Seed != 7 || !slices.Equal(h.calls, calls) || string(h.clock) != "\x01\x02\x03\x04" ||
		len(h.results) != 1 || string(h.results[0].Data) != "[]" || h.passed != 1 {
		t.Errorf("got %+v", h)
	}
}

func TestMalformedSteps(t *testing.T) {
	good := sealed(stepOf(aSetup(), aCall(1)), stepOf(aCall(2)), stepOf(aResult(2)), stepOf(aResult(1)))
	if _, err := readHistory(good); err != nil {
		t.Fatal(err)
	}
	changed := []byte(strings.Replace(string(good[2]), "ok", "no", 1))
	for name, steps := range map[string][][]byte{
		"empty":               {{}},
		"cut short":           {good[0][:len(good[0])-1]},
		"changed":             {good[0], good[1], changed},
		"one is missing":      {good[0], good[1], good[3]},
		"out of order":        {good[0], good[1], good[3], good[2]},
		"no setup":            sealed(stepOf(aCall(1))),
		"two setups":          sealed(stepOf(aSetup(), aSetup())),
		"a gap in the calls":  sealed(stepOf(aSetup(), aCall(2))),
		"a result of no call": sealed(stepOf(aSetup(), aCall(1), aResult(2))),
		"two results":         sealed(stepOf(aSetup(), aCall(1), aResult(1), aResult(1))),
		"no JSON":             sealed(stepOf(aSetup(), aCall(1), entry{kind: resultEntry, n: 1, data: []byte("{")})),
		"an unknown entry":    sealed(stepOf(aSetup(), entry{kind: '?'})),
		"an endless entry":    sealed(append(stepOf(aSetup()), "T\x00\xff\xff\xff\xff\x07"...)),
	} {
		_, err := readHistory(steps)
		if !errors.Is(err, dyntools.ErrUnknownOutcome) || !strings.Contains(err.Error(), "of its record is malformed") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if _, err := readHistory([][]byte{{9, 1, 2}}); err == nil || !strings.Contains(err.Error(), "has the format 9") {
		t.Errorf("got %v", err)
	}
}

// FuzzReadHistory seals its input, or hardly any would get past the checksum.
func FuzzReadHistory(f *testing.F) {
	f.Add(stepOf(aSetup(), aCall(1), aCall(2)), stepOf(aResult(2), entry{kind: waitEntry, n: 1}, aCall(3), aResult(1)))
	f.Add(stepOf(aSetup(), entry{kind: clockEntry, data: []byte{1, 2}}), stepOf(entry{kind: overflowEntry, n: 100}))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		_, _ = readHistory([][]byte{first, second})
		h, err := readHistory(sealed(first, second))
		if err != nil {
			if !errors.Is(err, dyntools.ErrUnknownOutcome) {
				t.Fatal(err)
			}
			return
		}
		// A replay gives each result once, and only after its call.
		r := &replay{history: h}
		given := map[int]bool{}
		for r.made < len(h.calls) {
			r.made++
			for _, result := range r.due() {
				if result.N < 1 || result.N > r.made || given[result.N] {
					t.Fatalf("result %d is given after call %d", result.N, r.made)
				}
				given[result.N] = true
			}
		}
		if len(given) != len(h.results) {
			t.Fatalf("%d of %d results were given", len(given), len(h.results))
		}
	})
}
