package program

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"math"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/toolsidecar/toolsidecar/dyntools/program/internal/wire"
)

// A program's record is a list of entries, which is stored in steps. A step is the format's
// version in one byte, some whole entries, and a CRC-32 of all that came before in any step.
// An entry is its kind in one byte, a number and the length of its data as varints, and the data.
const (
	stepVersion  = 1
	checksumSize = 4
)

type entryKind byte

const (
	// setupEntry is the first, and has a [setup] as JSON.
	setupEntry entryKind = 'S'
	// callEntry has a call's number, and its [callDigest].
	callEntry entryKind = 'C'
	// resultEntry has a call's number, and its JSON value. The program gets them in this order.
	resultEntry entryKind = 'R'
	// clockEntry has the next part of the log of the engine's clock.
	clockEntry entryKind = 'T'
	// waitEntry has how many results the program had read when it waited for another.
	waitEntry entryKind = 'W'
	// overflowEntry ends a record that is not whole. It has the limit that the record passed.
	overflowEntry entryKind = 'X'
)

type entry struct {
	kind entryKind
	n    int
	data []byte
}

// setup is what a program can see of its surroundings. It is the same in each of its runs.
type setup struct {
	Seed  uint64      `json:"seed"`
	Zone  string      `json:"zone"`
	Tools []wire.Tool `json:"tools"`
}

// callDigest stands for a call's tool and arguments.
type callDigest [16]byte

func digestCall(tool string, arguments []byte) callDigest {
	hash := sha256.New()
	_, _ = hash.Write(append([]byte(tool), 0))
	_, _ = hash.Write(arguments)
	return callDigest(hash.Sum(nil))
}

func appendEntry(step []byte, e entry) []byte {
	if len(step) == 0 {
		step = append(step, stepVersion)
	}
	step = append(step, byte(e.kind))
	step = binary.AppendUvarint(step, uint64(e.n))
	step = binary.AppendUvarint(step, uint64(len(e.data)))
	return append(step, e.data...)
}

// position is the end of a record.
type position struct {
	size     int
	checksum uint32
}

// seal ends a step with its checksum, and moves past it.
func (p *position) seal(step []byte) []byte {
	p.checksum = crc32.Update(p.checksum, crc32.IEEETable, step)
	p.size += len(step) + checksumSize
	return binary.BigEndian.AppendUint32(step, p.checksum)
}

// open returns the entries of a sealed step, and moves past it. It reports false for a step that
// is damaged, or does not belong here.
func (p *position) open(step []byte) (entries []byte, ok bool) {
	end := len(step) - checksumSize
	if end < 1 {
		return nil, false
	}
	p.checksum = crc32.Update(p.checksum, crc32.IEEETable, step[:end])
	p.size += len(step)
	return step[1:end], p.checksum == binary.BigEndian.Uint32(step[end:])
}

// cutEntry splits the first entry from the others.
func cutEntry(entries []byte) (e entry, rest []byte, ok bool) {
	e.kind = entryKind(entries[0])
	e.n, rest, ok = cutNumber(entries[1:])
	if !ok {
		return e, nil, false
	}
	length, rest, ok := cutNumber(rest)
	if !ok || length > len(rest) {
		return e, nil, false
	}
	e.data = rest[:length]
	return e, rest[length:], true
}

func cutNumber(data []byte) (number int, rest []byte, ok bool) {
	value, n := binary.Uvarint(data)
	if n <= 0 || value > math.MaxInt32 {
		return 0, nil, false
	}
	return int(value), data[n:], true
}

// history is what the earlier runs of a program have recorded.
type history struct {
	setup   *setup // It is nil if they recorded nothing.
	calls   []recordedCall
	results []wire.Message
	clock   []byte
	// passed is how many results the program is known to have got past: it did not end before
	// it had read that many.
	passed int
	end    position
}

type recordedCall struct {
	digest callDigest
	// after is how many results had come when the call was made. It depends on no later one.
	after int
	ended bool
}

// readHistory parses a program's steps. Its error is a [cannotGoOn].
func readHistory(steps [][]byte) (*history, error) {
	h := &history{}
	for i, step := range steps {
		if len(step) > 0 && step[0] != stepVersion {
			return nil, cannotGoOnf("its record has the format %d, which this version does not know", step[0])
		}
		entries, ok := h.end.open(step)
		for ok && len(entries) > 0 {
			var e entry
			e, entries, ok = cutEntry(entries)
			if ok && e.kind == overflowEntry {
				return nil, cannotGoOnf("its record was over the limit of %s", size(e.n))
			}
			ok = ok && h.add(e)
		}
		if !ok {
			return nil, cannotGoOnf("step %d of its record is malformed", i+1)
		}
	}
	return h, nil
}

// add reports false for an entry that cannot follow those before it.
func (h *history) add(e entry) bool {
	if h.setup == nil {
		h.setup = &setup{}
		return e.kind == setupEntry && jsonv2.Unmarshal(e.data, h.setup) == nil
	}
	switch e.kind {
	case callEntry:
		return h.addCall(e)
	case resultEntry:
		return h.addResult(e)
	case clockEntry:
		h.clock = append(h.clock, e.data...)
		return true
	case waitEntry:
		h.passed = e.n + 1
		return e.n <= len(h.results)
	default:
		return false
	}
}

func (h *history) addCall(e entry) bool {
	if e.n != len(h.calls)+1 || len(e.data) != len(callDigest{}) {
		return false
	}
	h.calls = append(h.calls, recordedCall{digest: callDigest(e.data), after: len(h.results)})
	return true
}

func (h *history) addResult(e entry) bool {
	if e.n < 1 || e.n > len(h.calls) || h.calls[e.n-1].ended || !json.Valid(e.data) {
		return false
	}
	h.calls[e.n-1].ended = true
	h.results = append(h.results, wire.Message{Kind: wire.Result, N: e.n, Data: e.data})
	return true
}
